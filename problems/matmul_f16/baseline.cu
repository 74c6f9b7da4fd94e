// A thread for each output, and no tensor cores.
#include <cuda_fp16.h>

__global__ void matmul(const __half *a, const __half *b, __half *c, int m, int n, int k)
{
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= m * n) {
        return;
    }
    int i = at / n;
    int j = at % n;
    float sum = 0;
    for (int p = 0; p < k; p++) {
        sum += __half2float(a[i * k + p]) * __half2float(b[p * n + j]);
    }
    c[at] = __float2half(sum);
}

extern "C" void solve(const __half *a, const __half *b, __half *c, int m, int n, int k)
{
    matmul<<<(m * n + 255) / 256, 256>>>(a, b, c, m, n, k);
}
