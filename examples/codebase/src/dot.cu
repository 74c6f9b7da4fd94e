#include <tiny/reduce.cuh>
#include <tiny/tiny.h>

namespace tiny
{

// Each block is one warp, and leaves one partial sum.
__global__ void multiply(const float *x, const float *y, float *partial, int n)
{
    float sum = 0;
    for (int i = blockIdx.x * 32 + threadIdx.x; i < n; i += gridDim.x * 32) {
        sum += x[i] * y[i];
    }
    sum = group_sum<32>(sum);
    if (threadIdx.x == 0) {
        partial[blockIdx.x] = sum;
    }
}

__global__ void finish(const float *partial, float *result, int count)
{
    float sum = 0;
    for (int i = threadIdx.x; i < count; i += 32) {
        sum += partial[i];
    }
    sum = group_sum<32>(sum);
    if (threadIdx.x == 0) {
        *result = sum;
    }
}

void dot(const float *x, const float *y, float *result, float *workspace, int n,
         cudaStream_t stream)
{
    int blocks = min(blocks_for(n, 128), MAX_BLOCKS);
    multiply<<<blocks, 32, 0, stream>>>(x, y, workspace, n);
    finish<<<1, 32, 0, stream>>>(workspace, result, blocks);
}

} // namespace tiny
