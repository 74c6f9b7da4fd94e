// Memory is the limit, so each thread moves 16 bytes at a time. Buffers start on 256 bytes, which
// makes every fourth element a legal address for a float4.
constexpr int THREADS = 256;

// Unlike fmaxf, this keeps a NaN.
__device__ float rectify(float value)
{
    return value < 0.0f ? 0.0f : value;
}

__global__ void relu(const float *__restrict__ x, float *__restrict__ y, int n)
{
    int first = (blockIdx.x * THREADS + threadIdx.x) * 4;
    if (first + 4 <= n) {
        float4 v = *(const float4 *)(x + first);
        *(float4 *)(y + first) =
            make_float4(rectify(v.x), rectify(v.y), rectify(v.z), rectify(v.w));
    } else {
        // One thread is left with up to three elements.
        for (int i = first; i < n; i++) {
            y[i] = rectify(x[i]);
        }
    }
}

extern "C" void solve(const float *x, float *y, int n)
{
    int quads = (n + 3) / 4;
    relu<<<(quads + THREADS - 1) / THREADS, THREADS>>>(x, y, n);
}
