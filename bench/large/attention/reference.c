/* y = softmax(q k^T / 8) v, for each head. */
#include <math.h>
#include <stdlib.h>

enum { DIM = 64 };

static void attend(const double *query, const double *k, const double *v, _Float16 *y, int length)
{
    double scores[length];
    double largest = -INFINITY;
    for (int j = 0; j < length; j++) {
        double dot = 0;
        for (int d = 0; d < DIM; d++) {
            dot += query[d] * k[j * DIM + d];
        }
        scores[j] = dot / 8;
        largest = scores[j] > largest ? scores[j] : largest;
    }
    double total = 0;
    double sums[DIM] = {0};
    for (int j = 0; j < length; j++) {
        double weight = exp(scores[j] - largest);
        total += weight;
        for (int d = 0; d < DIM; d++) {
            sums[d] += weight * v[j * DIM + d];
        }
    }
    for (int d = 0; d < DIM; d++) {
        y[d] = (_Float16)(sums[d] / total);
    }
}

void solve(const _Float16 *q, const _Float16 *k, const _Float16 *v, _Float16 *y, int batch,
           int heads, int length)
{
    /* A head is widened once. */
    size_t size = (size_t)length * DIM;
    double *wide = malloc(sizeof *wide * 3 * size);
    if (!wide) {
        abort();
    }
    for (int head = 0; head < batch * heads; head++, q += size, k += size, v += size, y += size) {
        for (size_t i = 0; i < size; i++) {
            wide[i] = q[i];
            wide[size + i] = k[i];
            wide[2 * size + i] = v[i];
        }
        for (int row = 0; row < length; row++) {
            attend(wide + row * DIM, wide + size, wide + 2 * size, y + row * DIM, length);
        }
    }
    free(wide);
}
