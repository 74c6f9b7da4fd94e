/* y = silu(gate + bias) * up, where silu(v) = v / (1 + exp(-v)). */
#include <math.h>

void solve(const float *gate, const float *bias, const float *up, float *y, int rows, int cols)
{
    for (int r = 0; r < rows; r++) {
        for (int c = 0; c < cols; c++) {
            double v = (double)gate[r * cols + c] + bias[c];
            y[r * cols + c] = (float)(v / (1 + exp(-v)) * up[r * cols + c]);
        }
    }
}
