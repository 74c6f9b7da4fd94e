// A thread for each row, so neighbouring threads read far apart.
__global__ void sum_rows(const float *x, float *y, int rows, int cols)
{
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r < rows) {
        float sum = 0;
        for (int c = 0; c < cols; c++) {
            sum += x[r * cols + c];
        }
        y[r] = sum;
    }
}

extern "C" void solve(const float *x, float *y, int rows, int cols)
{
    sum_rows<<<(rows + 63) / 64, 64>>>(x, y, rows, cols);
}
