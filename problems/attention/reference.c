/* y = softmax(q k^T / sqrt(32)) v, for each head. */
#include <math.h>

enum { DIM = 32 };

static void attend(const float *query, const float *k, const float *v, float *y, int keys)
{
    double scores[keys];
    double largest = -INFINITY;
    for (int j = 0; j < keys; j++) {
        double dot = 0;
        for (int d = 0; d < DIM; d++) {
            dot += (double)query[d] * k[j * DIM + d];
        }
        scores[j] = dot / sqrt(DIM);
        largest = scores[j] > largest ? scores[j] : largest;
    }
    double total = 0;
    double sums[DIM] = {0};
    for (int j = 0; j < keys; j++) {
        double weight = exp(scores[j] - largest);
        total += weight;
        for (int d = 0; d < DIM; d++) {
            sums[d] += weight * v[j * DIM + d];
        }
    }
    for (int d = 0; d < DIM; d++) {
        y[d] = (float)(sums[d] / total);
    }
}

void solve(const float *q, const float *k, const float *v, float *y, int heads, int queries,
           int keys)
{
    for (int row = 0; row < heads * queries; row++) {
        int head = row / queries * keys * DIM;
        attend(q + row * DIM, k + head, v + head, y + row * DIM, keys);
    }
}
