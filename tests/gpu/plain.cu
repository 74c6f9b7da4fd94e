#include "double.cuh"

extern "C" void solve(const float *x, float *y, int n)
{
    twice<<<BLOCKS, THREADS>>>(x, y, n);
}
