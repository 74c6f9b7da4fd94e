// A thread for each output, with two loads from global memory for each product.
__global__ void conv2d(const float *x, const float *weights, float *y, int channels, int filters,
                       int height, int width)
{
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= filters * height * width) {
        return;
    }
    weights += at / (height * width) * channels * 9;
    float sum = 0;
    for (int channel = 0; channel < channels; channel++) {
        for (int tap = 0; tap < 9; tap++) {
            int r = at / width % height + tap / 3 - 1;
            int c = at % width + tap % 3 - 1;
            if (r >= 0 && r < height && c >= 0 && c < width) {
                sum += x[(channel * height + r) * width + c] * weights[channel * 9 + tap];
            }
        }
    }
    y[at] = sum;
}

extern "C" void solve(const float *x, const float *weights, float *y, int channels, int filters,
                      int height, int width)
{
    conv2d<<<(filters * height * width + 255) / 256, 256>>>(x, weights, y, channels, filters,
                                                            height, width);
}
