// A warp for each row, so that loads coalesce; as float4 where every row starts on 16 bytes.
constexpr int WARPS = 4;

// Butterfly exchange: after five steps every lane holds the sum of all 32.
__device__ float warp_sum(float value)
{
    for (int distance = 16; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(~0u, value, distance);
    }
    return value;
}

__device__ float dot(float a, float b)
{
    return a * b;
}

__device__ float dot(float4 a, float4 b)
{
    return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}

// `width` counts Vectors.
template <typename Vector>
__global__ void gemv(const Vector *__restrict__ a, const Vector *__restrict__ x,
                     float *__restrict__ y, int rows, int width)
{
    int row = blockIdx.x * WARPS + threadIdx.y;
    if (row >= rows) {
        return;
    }
    float sum = 0.0f;
    for (int i = threadIdx.x; i < width; i += 32) {
        sum += dot(a[row * width + i], x[i]);
    }
    sum = warp_sum(sum);
    if (threadIdx.x == 0) {
        y[row] = sum;
    }
}

extern "C" void solve(const float *a, const float *x, float *y, int rows, int cols)
{
    int blocks = (rows + WARPS - 1) / WARPS;
    dim3 block(32, WARPS);
    if (cols % 4 == 0) {
        gemv<<<blocks, block>>>((const float4 *)a, (const float4 *)x, y, rows, cols / 4);
    } else {
        gemv<<<blocks, block>>>(a, x, y, rows, cols);
    }
}
