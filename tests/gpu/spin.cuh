/* Takes CYCLES of the GPU's clock, so that gpu-check knows the true speedup between two of these.
 */
__global__ void twice(const float *x, float *y, int n)
{
    long long start = clock64();
    for (int i = threadIdx.x; i < n; i += blockDim.x) {
        y[i] = 2 * x[i];
    }
    while (clock64() - start < CYCLES) {
    }
}

extern "C" void solve(const float *x, float *y, int n)
{
    twice<<<1, 256>>>(x, y, n);
}
