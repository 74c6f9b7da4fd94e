/* y = alpha x + y */

void solve(float alpha, const float *x, float *y, int n)
{
    for (int i = 0; i < n; i++) {
        y[i] = (float)((double)alpha * x[i] + y[i]);
    }
}
