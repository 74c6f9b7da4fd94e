// A thread for each element.
__global__ void saxpy(float alpha, const float *x, float *y, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        y[i] += alpha * x[i];
    }
}

extern "C" void solve(float alpha, const float *x, float *y, int n)
{
    saxpy<<<(n + 255) / 256, 256>>>(alpha, x, y, n);
}
