// A single block. Each thread sums its own stretch, adds up the stretches before it, and walks its
// stretch again.
__global__ void scan(const float *x, float *y, int n)
{
    __shared__ float totals[256];
    int length = (n + 255) / 256;
    int start = threadIdx.x * length;
    int end = min(start + length, n);
    float sum = 0;
    for (int i = start; i < end; i++) {
        sum += x[i];
    }
    totals[threadIdx.x] = sum;
    __syncthreads();
    sum = 0;
    for (int i = 0; i < threadIdx.x; i++) {
        sum += totals[i];
    }
    for (int i = start; i < end; i++) {
        sum += x[i];
        y[i] = sum;
    }
}

extern "C" void solve(const float *x, float *y, int n)
{
    scan<<<1, 256>>>(x, y, n);
}
