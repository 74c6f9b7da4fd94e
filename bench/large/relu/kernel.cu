// One thread for each element.
#include <cstdint>

constexpr int THREADS = 256;

__global__ void relu(const float *x, float *y, int64_t n)
{
    int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        y[i] = x[i] < 0.0f ? 0.0f : x[i];
    }
}

extern "C" void solve(const float *x, float *y, int64_t n)
{
    int64_t blocks = (n + THREADS - 1) / THREADS;
    relu<<<blocks, THREADS>>>(x, y, n);
}
