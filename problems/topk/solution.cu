// A warp for each row keeps the sorted list in registers: lane i holds the i-th largest. The warp
// reads 32 values at a time, and one vote finds the few that beat the k-th.
constexpr int WARPS = 4;

__global__ void topk(const float *__restrict__ x, float *__restrict__ values,
                     int *__restrict__ indices, int rows, int cols, int k)
{
    int row = blockIdx.x * WARPS + threadIdx.y;
    int lane = threadIdx.x;
    if (row >= rows) {
        return;
    }
    float kept = -INFINITY;
    int kept_column = -1; // the place is empty
    for (int start = 0; start < cols; start += 32) {
        bool inside = start + lane < cols;
        float value = inside ? x[row * cols + start + lane] : 0.0f;
        float threshold = __shfl_sync(~0u, kept, k - 1);
        unsigned entering = __ballot_sync(~0u, inside && (start + lane < k || value > threshold));
        for (; entering != 0; entering &= entering - 1) {
            int source = __ffs(entering) - 1;
            float newcomer = __shfl_sync(~0u, value, source);
            // It goes behind all that it does not beat, and the rest move up a lane.
            int place = __popc(__ballot_sync(~0u, kept_column >= 0 && !(newcomer > kept)));
            float previous = __shfl_up_sync(~0u, kept, 1);
            int previous_column = __shfl_up_sync(~0u, kept_column, 1);
            if (lane >= place) {
                kept = lane == place ? newcomer : previous;
                kept_column = lane == place ? start + source : previous_column;
            }
        }
    }
    if (lane < k) {
        values[row * k + lane] = kept;
        indices[row * k + lane] = kept_column;
    }
}

extern "C" void solve(const float *x, float *values, int *indices, int rows, int cols, int k)
{
    topk<<<(rows + WARPS - 1) / WARPS, dim3(32, WARPS)>>>(x, values, indices, rows, cols, k);
}
