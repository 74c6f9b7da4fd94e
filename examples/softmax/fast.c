/* A rewrite for the CPU: each exponential is computed once, in float, and kept in y. */
#include <math.h>

void solve(const float *x, float *y, int rows, int cols)
{
    for (int row = 0; row < rows; row++, x += cols, y += cols) {
        float largest = -INFINITY;
        float sum = 0;
        for (int i = 0; i < cols; i++) {
            largest = x[i] > largest ? x[i] : largest;
        }
        for (int i = 0; i < cols; i++) {
            y[i] = expf(x[i] - largest);
            sum += y[i];
        }
        float scale = 1 / sum;
        for (int i = 0; i < cols; i++) {
            y[i] *= scale;
        }
    }
}
