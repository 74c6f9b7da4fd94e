// A thread for each output, with two loads from global memory for each product.
__global__ void matmul(const float *a, const float *b, float *c, int m, int n, int k)
{
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= m * n) {
        return;
    }
    int i = at / n;
    int j = at % n;
    float sum = 0;
    for (int p = 0; p < k; p++) {
        sum += a[i * k + p] * b[p * n + j];
    }
    c[at] = sum;
}

extern "C" void solve(const float *a, const float *b, float *c, int m, int n, int k)
{
    matmul<<<(m * n + 255) / 256, 256>>>(a, b, c, m, n, k);
}
