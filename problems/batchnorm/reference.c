/* y = (x - mean) / sqrt(variance + eps) * gamma + beta, with each channel's mean and biased
 * variance over the whole batch. */
#include <math.h>

void solve(const float *x, const float *gamma, const float *beta, float *y, int batch, int channels,
           int area, float eps)
{
    int stride = channels * area;
    for (int c = 0; c < channels; c++, x += area, y += area) {
        double mean = 0;
        for (int b = 0; b < batch; b++) {
            for (int i = 0; i < area; i++) {
                mean += x[b * stride + i];
            }
        }
        mean /= batch * area;
        double squares = 0;
        for (int b = 0; b < batch; b++) {
            for (int i = 0; i < area; i++) {
                squares += (x[b * stride + i] - mean) * (x[b * stride + i] - mean);
            }
        }
        double scale = gamma[c] / sqrt(squares / (batch * area) + eps);
        for (int b = 0; b < batch; b++) {
            for (int i = 0; i < area; i++) {
                y[b * stride + i] = (float)((x[b * stride + i] - mean) * scale + beta[c]);
            }
        }
    }
}
