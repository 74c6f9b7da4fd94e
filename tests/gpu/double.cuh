/* So few threads that the time is that of memory's latency, and shows whether the L2 is cold. */
enum { BLOCKS = 8, THREADS = 128 };

__global__ void twice(const float *x, float *y, int n)
{
    for (int i = blockIdx.x * THREADS + threadIdx.x; i < n; i += BLOCKS * THREADS) {
        y[i] = 2 * x[i];
    }
}
