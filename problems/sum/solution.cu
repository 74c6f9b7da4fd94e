// Two launches of one kernel: each block sums a tile, then one block sums the tiles' sums. Unlike
// atomicAdd, this adds in a fixed order, so every run gives the same bits.
constexpr int THREADS = 256;
constexpr int TILE = 4096;

// Enough for TILE * TILE elements.
__device__ __align__(16) float tile_sums[TILE];

// Butterfly exchange: after five steps every lane holds the sum of all 32.
__device__ float warp_sum(float value)
{
    for (int distance = 16; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(~0u, value, distance);
    }
    return value;
}

// Every thread gets the block's sum. Only one value for each warp goes through shared memory.
__device__ float block_sum(float value)
{
    __shared__ float of_warp[THREADS / 32];
    int lane = threadIdx.x % 32;
    value = warp_sum(value);
    if (lane == 0) {
        of_warp[threadIdx.x / 32] = value;
    }
    __syncthreads();
    return warp_sum(lane < THREADS / 32 ? of_warp[lane] : 0.0f);
}

__global__ void sum_tiles(const float *__restrict__ x, float *__restrict__ sums, int n)
{
    int start = blockIdx.x * TILE;
    int end = min(start + TILE, n);
    float sum = 0.0f;
    int i = start + 4 * threadIdx.x;
    for (; i + 4 <= end; i += 4 * THREADS) {
        float4 v = *(const float4 *)(x + i);
        sum += (v.x + v.y) + (v.z + v.w);
    }
    // At most one thread stops just short of the end.
    for (; i < end; i++) {
        sum += x[i];
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) {
        sums[blockIdx.x] = sum;
    }
}

extern "C" void solve(const float *x, float *total, int n)
{
    float *sums;
    cudaGetSymbolAddress((void **)&sums, tile_sums);
    int tiles = (n + TILE - 1) / TILE;
    sum_tiles<<<tiles, THREADS>>>(x, tiles == 1 ? total : sums, n);
    if (tiles > 1) {
        sum_tiles<<<1, THREADS>>>(sums, total, tiles);
    }
}
