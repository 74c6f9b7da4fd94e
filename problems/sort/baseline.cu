// A thread for each element counts how many of its row come before it.
__device__ bool is_less(float a, float b)
{
    return a < b || (isnan(b) && !isnan(a));
}

__global__ void rank_sort(const float *x, float *y, int rows, int cols)
{
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= rows * cols) {
        return;
    }
    int start = at / cols * cols;
    float own = x[at];
    int rank = 0;
    for (int other = start; other < start + cols; other++) {
        rank += other < at ? !is_less(own, x[other]) : is_less(x[other], own);
    }
    y[start + rank] = own;
}

extern "C" void solve(const float *x, float *y, int rows, int cols)
{
    rank_sort<<<(rows * cols + 255) / 256, 256>>>(x, y, rows, cols);
}
