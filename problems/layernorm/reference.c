/* y = (x - mean) / sqrt(variance + eps) * gamma + beta, with each row's mean and biased variance.
 */
#include <math.h>

void solve(const float *x, const float *gamma, const float *beta, float *y, int rows, int cols,
           float eps)
{
    for (int r = 0; r < rows; r++, x += cols, y += cols) {
        double mean = 0;
        for (int c = 0; c < cols; c++) {
            mean += x[c];
        }
        mean /= cols;
        double squares = 0;
        for (int c = 0; c < cols; c++) {
            squares += (x[c] - mean) * (x[c] - mean);
        }
        double scale = 1 / sqrt(squares / cols + eps);
        for (int c = 0; c < cols; c++) {
            y[c] = (float)((x[c] - mean) * scale * gamma[c] + beta[c]);
        }
    }
}
