// A warp for each row, so that loads coalesce. Lanes then merge their (value, column) pairs by
// shuffles, and the lower column wins a tie.
constexpr int WARPS = 4;

__global__ void argmax(const float *__restrict__ x, int *__restrict__ indices, int rows, int cols)
{
    int row = blockIdx.x * WARPS + threadIdx.y;
    if (row >= rows) {
        return;
    }
    x += row * cols;
    float largest = -INFINITY;
    int best = 0;
#pragma unroll 4
    for (int column = threadIdx.x; column < cols; column += 32) {
        float value = x[column];
        if (value > largest) {
            largest = value;
            best = column;
        }
    }
    for (int distance = 16; distance > 0; distance /= 2) {
        float other = __shfl_down_sync(~0u, largest, distance);
        int other_best = __shfl_down_sync(~0u, best, distance);
        if (other > largest || (other == largest && other_best < best)) {
            largest = other;
            best = other_best;
        }
    }
    if (threadIdx.x == 0) {
        indices[row] = best;
    }
}

extern "C" void solve(const float *x, int *indices, int rows, int cols)
{
    argmax<<<(rows + WARPS - 1) / WARPS, dim3(32, WARPS)>>>(x, indices, rows, cols);
}
