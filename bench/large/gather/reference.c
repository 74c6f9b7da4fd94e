/* y[t] = table[idx[t]] */
#include <stddef.h>

void solve(const float *table, const int *idx, float *y, int tokens, int vocab, int dim)
{
    for (size_t t = 0; t < (size_t)tokens; t++) {
        for (int d = 0; d < dim; d++) {
            y[t * dim + d] = table[(size_t)idx[t] * dim + d];
        }
    }
}
