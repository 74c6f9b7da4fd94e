// A float4 for each thread. The last n % 4 elements go to the first threads of the grid.
constexpr int THREADS = 256;

__global__ void saxpy(float alpha, const float *__restrict__ x, float *__restrict__ y, int n)
{
    int thread = blockIdx.x * THREADS + threadIdx.x;
    int quads = n / 4;
    if (thread < quads) {
        float4 from = ((const float4 *)x)[thread];
        float4 to = ((float4 *)y)[thread];
        to.x += alpha * from.x;
        to.y += alpha * from.y;
        to.z += alpha * from.z;
        to.w += alpha * from.w;
        ((float4 *)y)[thread] = to;
    }
    int tail = 4 * quads + thread;
    if (tail < n) {
        y[tail] += alpha * x[tail];
    }
}

extern "C" void solve(float alpha, const float *x, float *y, int n)
{
    saxpy<<<(n + 4 * THREADS - 1) / (4 * THREADS), THREADS>>>(alpha, x, y, n);
}
