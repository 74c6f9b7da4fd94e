// A single block, whose first thread adds up what the others found.
__global__ void sum(const float *x, float *total, int n)
{
    __shared__ float parts[256];
    float part = 0;
    for (int i = threadIdx.x; i < n; i += 256) {
        part += x[i];
    }
    parts[threadIdx.x] = part;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int i = 1; i < 256; i++) {
            part += parts[i];
        }
        *total = part;
    }
}

extern "C" void solve(const float *x, float *total, int n)
{
    sum<<<1, 256>>>(x, total, n);
}
