/* y = exp(x) / sum(exp(x)), along each row. */
#include <math.h>

void solve(const float *x, float *y, int rows, int cols)
{
    double terms[cols];
    for (int r = 0; r < rows; r++, x += cols, y += cols) {
        double largest = x[0];
        for (int c = 1; c < cols; c++) {
            largest = x[c] > largest ? x[c] : largest;
        }
        double sum = 0;
        for (int c = 0; c < cols; c++) {
            terms[c] = exp(x[c] - largest);
            sum += terms[c];
        }
        for (int c = 0; c < cols; c++) {
            y[c] = (float)(terms[c] / sum);
        }
    }
}
