/* y[i] = the sum over t of x[i + t] weights[t] */

void solve(const float *x, const float *weights, float *y, int n, int taps)
{
    for (int i = 0; i < n; i++) {
        double sum = 0;
        for (int t = 0; t < taps; t++) {
            sum += (double)x[i + t] * weights[t];
        }
        y[i] = (float)sum;
    }
}
