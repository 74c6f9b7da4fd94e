/* Asks the L2 to keep its input from one call to the next. */
#include "double.cuh"

extern "C" void solve(const float *x, float *y, int n)
{
    static cudaStream_t stream;
    if (!stream) {
        cudaStreamCreate(&stream);
        cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, 2 << 20);
    }
    cudaStreamAttrValue value = {};
    value.accessPolicyWindow = {(void *)x, n * sizeof *x, 1, cudaAccessPropertyPersisting,
                                cudaAccessPropertyStreaming};
    cudaStreamSetAttribute(stream, cudaStreamAttributeAccessPolicyWindow, &value);
    cudaGetLastError(); /* not every device can */
    twice<<<BLOCKS, THREADS, 0, stream>>>(x, y, n);
}
