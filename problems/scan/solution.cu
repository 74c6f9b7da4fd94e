// Reduce, then scan: the first kernel sums each tile; the second adds up the tiles before its own
// and scans from there. Within a tile the scan has three levels: a thread's four elements, the
// lanes of a warp, the warps of the block.
constexpr int THREADS = 256;
constexpr int TILE = 4 * THREADS;

// One for each tile of the longest vector.
__device__ float tile_sums[1048576 / TILE];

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

// Four elements, with zeros past the end.
__device__ float4 load(const float *x, int first, int n)
{
    if (first + 4 <= n) {
        return *(const float4 *)(x + first);
    }
    return make_float4(first < n ? x[first] : 0.0f, first + 1 < n ? x[first + 1] : 0.0f,
                       first + 2 < n ? x[first + 2] : 0.0f, 0.0f);
}

__global__ void sum_tiles(const float *__restrict__ x, int n)
{
    float4 v = load(x, blockIdx.x * TILE + 4 * threadIdx.x, n);
    float sum = block_sum((v.x + v.y) + (v.z + v.w));
    if (threadIdx.x == 0) {
        tile_sums[blockIdx.x] = sum;
    }
}

// The sum of `value` over the threads before this one.
__device__ float sum_before(float value)
{
    __shared__ float warp_totals[THREADS / 32];
    int lane = threadIdx.x % 32;
    int warp = threadIdx.x / 32;
    for (int distance = 1; distance < 32; distance *= 2) {
        float below = __shfl_up_sync(~0u, value, distance);
        if (lane >= distance) {
            value += below;
        }
    }
    if (lane == 31) {
        warp_totals[warp] = value;
    }
    __syncthreads();
    // A shuffle, since subtracting the thread's own value would lose small sums beside a large one.
    float previous = __shfl_up_sync(~0u, value, 1);
    return warp_sum(lane < warp ? warp_totals[lane] : 0.0f) + (lane > 0 ? previous : 0.0f);
}

__global__ void scan_tiles(const float *__restrict__ x, float *__restrict__ y, int n)
{
    float carry = 0.0f;
    for (int tile = threadIdx.x; tile < blockIdx.x; tile += THREADS) {
        carry += tile_sums[tile];
    }
    int first = blockIdx.x * TILE + 4 * threadIdx.x;
    float4 v = load(x, first, n);
    v.y += v.x;
    v.z += v.y;
    v.w += v.z;
    carry = block_sum(carry) + sum_before(v.w);
    if (first + 4 <= n) {
        *(float4 *)(y + first) = make_float4(carry + v.x, carry + v.y, carry + v.z, carry + v.w);
        return;
    }
    float sums[3] = {v.x, v.y, v.z};
    for (int i = 0; i < 3; i++) {
        if (first + i < n) {
            y[first + i] = carry + sums[i];
        }
    }
}

extern "C" void solve(const float *x, float *y, int n)
{
    int tiles = (n + TILE - 1) / TILE;
    sum_tiles<<<tiles, THREADS>>>(x, n);
    scan_tiles<<<tiles, THREADS>>>(x, y, n);
}
