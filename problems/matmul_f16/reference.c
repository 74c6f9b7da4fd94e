/* c = a b, rounded to f16 once. */
#include <stdlib.h>

void solve(const _Float16 *a, const _Float16 *b, _Float16 *c, int m, int n, int k)
{
    /* b is widened once, and a row of sums follows it. */
    double *wide = malloc(sizeof *wide * (k + 1) * n);
    if (!wide) {
        abort();
    }
    double *sums = wide + k * n;
    for (int i = 0; i < k * n; i++) {
        wide[i] = b[i];
    }
    for (int i = 0; i < m; i++) {
        for (int j = 0; j < n; j++) {
            sums[j] = 0;
        }
        for (int p = 0; p < k; p++) {
            double factor = a[i * k + p];
            for (int j = 0; j < n; j++) {
                sums[j] += factor * wide[p * n + j];
            }
        }
        for (int j = 0; j < n; j++) {
            c[i * n + j] = (_Float16)sums[j];
        }
    }
    free(wide);
}
