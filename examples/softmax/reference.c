/* The softmax of each row, in double precision. */
#include <math.h>

void solve(const float *x, float *y, int rows, int cols)
{
    for (int row = 0; row < rows; row++, x += cols, y += cols) {
        double largest = -INFINITY;
        double sum = 0;
        for (int i = 0; i < cols; i++) {
            largest = x[i] > largest ? x[i] : largest;
        }
        for (int i = 0; i < cols; i++) {
            sum += exp(x[i] - largest);
        }
        for (int i = 0; i < cols; i++) {
            y[i] = (float)(exp(x[i] - largest) / sum);
        }
    }
}
