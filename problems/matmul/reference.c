/* c = a b */

enum { MAX_N = 1024 };

void solve(const float *a, const float *b, float *c, int m, int n, int k)
{
    double sums[MAX_N];
    for (int i = 0; i < m; i++) {
        for (int j = 0; j < n; j++) {
            sums[j] = 0;
        }
        for (int p = 0; p < k; p++) {
            for (int j = 0; j < n; j++) {
                sums[j] += (double)a[i * k + p] * b[p * n + j];
            }
        }
        for (int j = 0; j < n; j++) {
            c[i * n + j] = (float)sums[j];
        }
    }
}
