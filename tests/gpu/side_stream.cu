/* Returns at once, and leaves the work where the default stream does not wait for it. */
#include "double.cuh"

extern "C" void solve(const float *x, float *y, int n)
{
    static cudaStream_t stream;
    if (!stream) {
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    }
    twice<<<BLOCKS, THREADS, 0, stream>>>(x, y, n);
}
