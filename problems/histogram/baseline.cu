// An atomic addition in global memory for each element.
__global__ void histogram(const int *x, int *counts, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        atomicAdd(&counts[x[i]], 1);
    }
}

extern "C" void solve(const int *x, int *counts, int n, int bins)
{
    histogram<<<(n + 255) / 256, 256>>>(x, counts, n);
}
