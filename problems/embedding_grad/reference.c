/* Row v of the table is the sum of the rows of grad whose index is v. */
#include <stdlib.h>

void solve(const float *grad, const int *idx, float *table, int tokens, int dim, int vocab)
{
    double *sums = calloc((size_t)vocab * dim, sizeof *sums);
    if (!sums) {
        abort();
    }
    for (int t = 0; t < tokens; t++) {
        for (int d = 0; d < dim; d++) {
            sums[idx[t] * dim + d] += grad[t * dim + d];
        }
    }
    for (int i = 0; i < vocab * dim; i++) {
        table[i] = (float)sums[i];
    }
    free(sums);
}
