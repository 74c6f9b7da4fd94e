// Each block sums a tile, and then one block sums the tiles' sums.
constexpr int THREADS = 1024;
constexpr int TILE = 64 * THREADS;

__device__ void store_sum(float value, float *result)
{
    __shared__ float values[THREADS];
    values[threadIdx.x] = value;
    __syncthreads();
    for (int width = THREADS / 2; width > 0; width /= 2) {
        if (threadIdx.x < width) {
            values[threadIdx.x] += values[threadIdx.x + width];
        }
        __syncthreads();
    }
    if (threadIdx.x == 0) {
        *result = values[0];
    }
}

__global__ void sum_tiles(const float *x, float *partials, int n)
{
    int start = blockIdx.x * TILE;
    int count = min(TILE, n - start);
    float sum = 0.0f;
    for (int i = threadIdx.x; i < count; i += THREADS) {
        sum += x[start + i];
    }
    store_sum(sum, partials + blockIdx.x);
}

__global__ void sum_partials(const float *partials, float *total, int tiles)
{
    float sum = 0.0f;
    for (int i = threadIdx.x; i < tiles; i += THREADS) {
        sum += partials[i];
    }
    store_sum(sum, total);
}

extern "C" void solve(const float *x, float *total, int n)
{
    int tiles = (n - 1) / TILE + 1;
    float *partials;
    cudaMalloc(&partials, tiles * sizeof(float));
    sum_tiles<<<tiles, THREADS>>>(x, partials, n);
    sum_partials<<<1, THREADS>>>(partials, total, tiles);
    cudaFree(partials);
}
