// A grid-stride loop.
constexpr int THREADS = 256;
constexpr int MOST_BLOCKS = 2048;

__global__ void saxpy(float alpha, const float *x, float *y, int n)
{
    size_t stride = gridDim.x * THREADS;
    size_t i = blockIdx.x * THREADS + threadIdx.x;
    for (; i < n; i += stride) {
        y[i] = alpha * x[i] + y[i];
    }
}

extern "C" void solve(float alpha, const float *x, float *y, int n)
{
    int blocks = min((n - 1) / THREADS + 1, MOST_BLOCKS);
    saxpy<<<blocks, THREADS>>>(alpha, x, y, n);
}
