// Each block counts its share in shared memory, where atomics are cheap and only its own threads
// compete, and adds each bin to the result once.
constexpr int THREADS = 256;
constexpr int TILE = 4096;

__global__ void histogram(const int *__restrict__ x, int *__restrict__ counts, int n, int bins)
{
    extern __shared__ int own[];
    for (int bin = threadIdx.x; bin < bins; bin += THREADS) {
        own[bin] = 0;
    }
    __syncthreads();
    int start = blockIdx.x * TILE;
    int end = min(start + TILE, n);
    int i = start + 4 * threadIdx.x;
    for (; i + 4 <= end; i += 4 * THREADS) {
        int4 v = *(const int4 *)(x + i);
        atomicAdd(&own[v.x], 1);
        atomicAdd(&own[v.y], 1);
        atomicAdd(&own[v.z], 1);
        atomicAdd(&own[v.w], 1);
    }
    // At most one thread stops just short of the end.
    for (; i < end; i++) {
        atomicAdd(&own[x[i]], 1);
    }
    __syncthreads();
    for (int bin = threadIdx.x; bin < bins; bin += THREADS) {
        if (own[bin] > 0) {
            atomicAdd(&counts[bin], own[bin]);
        }
    }
}

extern "C" void solve(const int *x, int *counts, int n, int bins)
{
    histogram<<<(n + TILE - 1) / TILE, THREADS, bins * sizeof(int)>>>(x, counts, n, bins);
}
