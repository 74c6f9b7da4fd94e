// Three passes: scan each tile, scan the tiles' totals, and add to each tile what came before it.
constexpr int THREADS = 1024;
constexpr int TILE = 64 * THREADS;

// The sums of `value` up to each thread, in shared memory.
__device__ const float *scan_block(float value)
{
    __shared__ float sums[THREADS];
    __syncthreads();
    sums[threadIdx.x] = value;
    __syncthreads();
    for (int distance = 1; distance < THREADS; distance *= 2) {
        value += threadIdx.x >= distance ? sums[threadIdx.x - distance] : 0.0f;
        __syncthreads();
        sums[threadIdx.x] = value;
        __syncthreads();
    }
    return sums;
}

__global__ void scan_tiles(const float *x, float *y, float *totals, int n)
{
    int start = blockIdx.x * TILE;
    int count = min(TILE, n - start);
    float before = 0.0f;
    for (int i = threadIdx.x; i - (int)threadIdx.x < count; i += THREADS) {
        const float *sums = scan_block(i < count ? x[start + i] : 0.0f);
        if (i < count) {
            y[start + i] = before + sums[threadIdx.x];
        }
        before += sums[THREADS - 1];
    }
    if (threadIdx.x == 0) {
        totals[blockIdx.x] = before;
    }
}

__global__ void scan_totals(float *totals, int tiles)
{
    float carry = 0.0f;
    for (int first = 0; first < tiles; first += THREADS) {
        int i = first + threadIdx.x;
        const float *sums = scan_block(i < tiles ? totals[i] : 0.0f);
        if (i < tiles) {
            totals[i] = carry + sums[threadIdx.x];
        }
        carry += sums[THREADS - 1];
    }
}

__global__ void add_totals(float *y, const float *totals, int n)
{
    size_t i = (size_t)blockIdx.x * THREADS + threadIdx.x;
    if (i >= TILE && i < n) {
        y[i] += totals[i / TILE - 1];
    }
}

static void scan(const float *x, float *y, int n)
{
    int tiles = (n - 1) / TILE + 1;
    float *totals;
    cudaMalloc(&totals, tiles * sizeof(float));
    scan_tiles<<<tiles, THREADS>>>(x, y, totals, n);
    scan_totals<<<1, THREADS>>>(totals, tiles);
    add_totals<<<(n - 1) / THREADS + 1, THREADS>>>(y, totals, n);
    cudaFree(totals);
}

extern "C" void solve(const float *x, float *y, int n)
{
    scan(x, y, n);
}
