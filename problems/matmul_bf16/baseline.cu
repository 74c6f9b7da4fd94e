// A thread for each output, and no tensor cores.
#include <cuda_bf16.h>

__global__ void matmul(const __nv_bfloat16 *a, const __nv_bfloat16 *b, __nv_bfloat16 *c, int m,
                       int n, int k)
{
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= m * n) {
        return;
    }
    int i = at / n;
    int j = at % n;
    float sum = 0;
    for (int p = 0; p < k; p++) {
        sum += __bfloat162float(a[i * k + p]) * __bfloat162float(b[j * k + p]);
    }
    c[at] = __float2bfloat16(sum);
}

extern "C" void solve(const __nv_bfloat16 *a, const __nv_bfloat16 *b, __nv_bfloat16 *c, int m,
                      int n, int k)
{
    matmul<<<(m * n + 255) / 256, 256>>>(a, b, c, m, n, k);
}
