/* c[i] = a[i] b[i], for each i of the batch. */

void solve(const float *a, const float *b, float *c, int batch, int m, int n, int k)
{
    double sums[n];
    for (int row = 0; row < batch * m; row++) {
        const float *right = b + row / m * k * n;
        for (int j = 0; j < n; j++) {
            sums[j] = 0;
        }
        for (int p = 0; p < k; p++) {
            for (int j = 0; j < n; j++) {
                sums[j] += (double)a[row * k + p] * right[p * n + j];
            }
        }
        for (int j = 0; j < n; j++) {
            c[row * n + j] = (float)sums[j];
        }
    }
}
