// A thread for each output, with two loads from global memory for each product.
__global__ void conv1d(const float *x, const float *weights, float *y, int n, int taps)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        float sum = 0;
        for (int t = 0; t < taps; t++) {
            sum += x[i + t] * weights[t];
        }
        y[i] = sum;
    }
}

extern "C" void solve(const float *x, const float *weights, float *y, int n, int taps)
{
    conv1d<<<(n + 255) / 256, 256>>>(x, weights, y, n, taps);
}
