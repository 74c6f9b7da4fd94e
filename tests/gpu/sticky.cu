/* At one size, an error that no later call in the same process recovers from. */
#include "double.cuh"

__global__ void fail()
{
    __trap();
}

extern "C" void solve(const float *x, float *y, int n)
{
    if (n == 1) {
        fail<<<1, 1>>>();
    }
    twice<<<BLOCKS, THREADS>>>(x, y, n);
}
