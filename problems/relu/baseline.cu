// A thread for each element.
__global__ void relu(const float *x, float *y, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        y[i] = x[i] < 0 ? 0 : x[i];
    }
}

extern "C" void solve(const float *x, float *y, int n)
{
    relu<<<(n + 255) / 256, 256>>>(x, y, n);
}
