// A thread for each element, and the formula as it is printed.
__global__ void gelu(const float *x, float *y, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        float v = x[i];
        y[i] = 0.5f * v * (1.0f + tanhf(0.7978845608f * (v + 0.044715f * v * v * v)));
    }
}

extern "C" void solve(const float *x, float *y, int n)
{
    gelu<<<(n + 255) / 256, 256>>>(x, y, n);
}
