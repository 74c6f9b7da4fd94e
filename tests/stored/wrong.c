void solve(const float *x, float *y, int n)
{
    for (int i = 0; i < n; i++) {
        y[i] = x[i] > 0 ? 2 * x[i] : 0;
    }
}
