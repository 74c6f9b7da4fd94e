/* y = x / sqrt(mean(x^2) + eps) * gamma, along each row. */
#include <math.h>

void solve(const float *x, const float *gamma, float *y, int rows, int cols, float eps)
{
    for (int r = 0; r < rows; r++, x += cols, y += cols) {
        double squares = 0;
        for (int c = 0; c < cols; c++) {
            squares += (double)x[c] * x[c];
        }
        double scale = 1 / sqrt(squares / cols + eps);
        for (int c = 0; c < cols; c++) {
            y[c] = (float)(x[c] * scale * gamma[c]);
        }
    }
}
