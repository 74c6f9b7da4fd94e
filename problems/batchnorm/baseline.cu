// A thread for each channel, which it reads three times.
__global__ void batchnorm(const float *x, const float *gamma, const float *beta, float *y,
                          int batch, int channels, int area, float eps)
{
    int c = blockIdx.x * blockDim.x + threadIdx.x;
    if (c >= channels) {
        return;
    }
    int stride = channels * area;
    x += c * area;
    y += c * area;
    float mean = 0;
    for (int b = 0; b < batch; b++) {
        for (int i = 0; i < area; i++) {
            mean += x[b * stride + i];
        }
    }
    mean /= batch * area;
    float squares = 0;
    for (int b = 0; b < batch; b++) {
        for (int i = 0; i < area; i++) {
            squares += (x[b * stride + i] - mean) * (x[b * stride + i] - mean);
        }
    }
    float scale = gamma[c] / sqrtf(squares / (batch * area) + eps);
    for (int b = 0; b < batch; b++) {
        for (int i = 0; i < area; i++) {
            y[b * stride + i] = (x[b * stride + i] - mean) * scale + beta[c];
        }
    }
}

extern "C" void solve(const float *x, const float *gamma, const float *beta, float *y, int batch,
                      int channels, int area, float eps)
{
    batchnorm<<<(channels + 63) / 64, 64>>>(x, gamma, beta, y, batch, channels, area, eps);
}
