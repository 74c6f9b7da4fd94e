// A warp for each row, which is read once. Each lane keeps its sum of exponentials relative to the
// largest logit that it has seen, and takes four logits at a time so that it rescales less often.
#include <float.h>

constexpr int WARPS = 4;
constexpr int GROUP = 4;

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

__global__ void cross_entropy(const float *__restrict__ logits, const int *__restrict__ labels,
                              float *__restrict__ losses, int rows, int classes)
{
    int row = blockIdx.x * WARPS + threadIdx.y;
    if (row >= rows) {
        return;
    }
    logits += row * classes;
    float largest = -FLT_MAX; // finite, so that a masked -inf does not give inf - inf
    float sum = 0.0f;
    for (int first = threadIdx.x; first < classes; first += 32 * GROUP) {
        float values[GROUP];
        float raised = largest;
        for (int i = 0; i < GROUP; i++) {
            int column = first + 32 * i;
            values[i] = column < classes ? logits[column] : -INFINITY;
            raised = fmaxf(raised, values[i]);
        }
        sum *= __expf(largest - raised);
        for (int i = 0; i < GROUP; i++) {
            sum += __expf(values[i] - raised);
        }
        largest = raised;
    }
    float row_largest = warp_max(largest);
    sum = warp_sum(sum * __expf(largest - row_largest));
    if (threadIdx.x == 0) {
        losses[row] = logf(sum) + (row_largest - logits[labels[row]]);
    }
}

extern "C" void solve(const float *logits, const int *labels, float *losses, int rows, int classes)
{
    cross_entropy<<<(rows + WARPS - 1) / WARPS, dim3(32, WARPS)>>>(logits, labels, losses, rows,
                                                                   classes);
}
