// A warp for each row. A row may start anywhere, so up to three elements are peeled off its front
// to reach a 16-byte boundary; the middle is read as float4, and up to three are left at the back.
constexpr int WARPS = 4;

// Butterfly exchange: after five steps every lane holds the sum of all 32.
__device__ float warp_sum(float value)
{
    for (int distance = 16; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(~0u, value, distance);
    }
    return value;
}

__global__ void sum_rows(const float *__restrict__ x, float *__restrict__ y, int rows, int cols)
{
    int row = blockIdx.x * WARPS + threadIdx.y;
    int lane = threadIdx.x;
    if (row >= rows) {
        return;
    }
    int start = row * cols;
    int front = min(-start & 3, cols);
    int quads = (cols - front) / 4;
    float sum = lane < front ? x[start + lane] : 0.0f;
    const float4 *middle = (const float4 *)(x + start + front);
    for (int i = lane; i < quads; i += 32) {
        float4 v = middle[i];
        sum += (v.x + v.y) + (v.z + v.w);
    }
    int back = front + 4 * quads + lane;
    if (back < cols) {
        sum += x[start + back];
    }
    sum = warp_sum(sum);
    if (lane == 0) {
        y[row] = sum;
    }
}

extern "C" void solve(const float *x, float *y, int rows, int cols)
{
    sum_rows<<<(rows + WARPS - 1) / WARPS, dim3(32, WARPS)>>>(x, y, rows, cols);
}
