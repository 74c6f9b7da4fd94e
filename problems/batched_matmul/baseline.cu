// A thread for each output, with two loads from global memory for each product.
__global__ void batched_matmul(const float *a, const float *b, float *c, int batch, int m, int n,
                               int k)
{
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= batch * m * n) {
        return;
    }
    a += at / n * k;
    b += at / (m * n) * k * n + at % n;
    float sum = 0;
    for (int p = 0; p < k; p++) {
        sum += a[p] * b[p * n];
    }
    c[at] = sum;
}

extern "C" void solve(const float *a, const float *b, float *c, int batch, int m, int n, int k)
{
    batched_matmul<<<(batch * m * n + 255) / 256, 256>>>(a, b, c, batch, m, n, k);
}
