// A warp for each row. A row of up to 1024 stays in registers, so it is read once and needs one
// exponential for each element. A longer one is read twice, by the online method.
#include <float.h>

constexpr int WARPS = 4;

// Butterfly exchange: after five steps every lane holds the sum of all 32.
__device__ float warp_sum(float value)
{
    for (int distance = 16; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(~0u, value, distance);
    }
    return value;
}

__device__ float warp_max(float value)
{
    for (int distance = 16; distance > 0; distance /= 2) {
        value = fmaxf(value, __shfl_xor_sync(~0u, value, distance));
    }
    return value;
}

template <int PER_LANE>
__global__ void softmax_in_registers(const float *__restrict__ x, float *__restrict__ y, int rows,
                                     int cols)
{
    int row = blockIdx.x * WARPS + threadIdx.y;
    if (row >= rows) {
        return;
    }
    float values[PER_LANE];
    float largest = -INFINITY;
#pragma unroll
    for (int i = 0; i < PER_LANE; i++) {
        int column = 32 * i + threadIdx.x;
        values[i] = column < cols ? x[row * cols + column] : -INFINITY;
        largest = fmaxf(largest, values[i]);
    }
    largest = warp_max(largest);
    float sum = 0.0f;
#pragma unroll
    for (int i = 0; i < PER_LANE; i++) {
        values[i] = __expf(values[i] - largest);
        sum += values[i];
    }
    float scale = 1.0f / warp_sum(sum);
#pragma unroll
    for (int i = 0; i < PER_LANE; i++) {
        int column = 32 * i + threadIdx.x;
        if (column < cols) {
            y[row * cols + column] = values[i] * scale;
        }
    }
}

// The sum is kept relative to the largest value so far, and rescaled whenever that rises.
__global__ void softmax_online(const float *__restrict__ x, float *__restrict__ y, int rows,
                               int cols)
{
    int row = blockIdx.x * WARPS + threadIdx.y;
    if (row >= rows) {
        return;
    }
    x += row * cols;
    y += row * cols;
    float largest = -FLT_MAX; // finite, so that a masked -inf does not give inf - inf
    float sum = 0.0f;
    for (int column = threadIdx.x; column < cols; column += 32) {
        float raised = fmaxf(largest, x[column]);
        sum = sum * __expf(largest - raised) + __expf(x[column] - raised);
        largest = raised;
    }
    float row_largest = warp_max(largest);
    float scale = 1.0f / warp_sum(sum * __expf(largest - row_largest));
    for (int column = threadIdx.x; column < cols; column += 32) {
        y[column] = __expf(x[column] - row_largest) * scale;
    }
}

extern "C" void solve(const float *x, float *y, int rows, int cols)
{
    auto kernel = cols <= 128    ? softmax_in_registers<4>
                  : cols <= 1024 ? softmax_in_registers<32>
                                 : softmax_online;
    kernel<<<(rows + WARPS - 1) / WARPS, dim3(32, WARPS)>>>(x, y, rows, cols);
}
