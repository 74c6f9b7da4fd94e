// (1 + tanh(u)) / 2 is 1 / (1 + exp(-2u)), which takes two hardware instructions where tanhf takes
// many. Each thread moves a float4.
constexpr int THREADS = 256;

__device__ float activate(float value)
{
    float twice_u = value * (1.5957691216f + 0.0713548163f * value * value);
    return __fdividef(value, 1.0f + __expf(-twice_u));
}

__global__ void gelu(const float *__restrict__ x, float *__restrict__ y, int n)
{
    int first = (blockIdx.x * THREADS + threadIdx.x) * 4;
    if (first + 3 < n) {
        float4 v = *(const float4 *)(x + first);
        *(float4 *)(y + first) =
            make_float4(activate(v.x), activate(v.y), activate(v.z), activate(v.w));
        return;
    }
    for (int i = first; i < n; i++) {
        y[i] = activate(x[i]);
    }
}

extern "C" void solve(const float *x, float *y, int n)
{
    int per_block = 4 * THREADS;
    gelu<<<(n + per_block - 1) / per_block, THREADS>>>(x, y, n);
}
