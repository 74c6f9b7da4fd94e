// A thread for each element: the loads coalesce, but the stores do not.
__global__ void transpose(const float *x, float *y, int rows, int cols)
{
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at < rows * cols) {
        y[at % cols * rows + at / cols] = x[at];
    }
}

extern "C" void solve(const float *x, float *y, int rows, int cols)
{
    transpose<<<(rows * cols + 255) / 256, 256>>>(x, y, rows, cols);
}
