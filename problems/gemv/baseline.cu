// A thread for each row, so neighbouring threads read far apart.
__global__ void gemv(const float *a, const float *x, float *y, int rows, int cols)
{
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r < rows) {
        float sum = 0;
        for (int c = 0; c < cols; c++) {
            sum += a[r * cols + c] * x[c];
        }
        y[r] = sum;
    }
}

extern "C" void solve(const float *a, const float *x, float *y, int rows, int cols)
{
    gemv<<<(rows + 63) / 64, 64>>>(a, x, y, rows, cols);
}
