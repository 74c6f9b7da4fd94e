// A thread for each row.
__global__ void rmsnorm(const float *x, const float *gamma, float *y, int rows, int cols, float eps)
{
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= rows) {
        return;
    }
    x += r * cols;
    y += r * cols;
    float squares = 0;
    for (int c = 0; c < cols; c++) {
        squares += x[c] * x[c];
    }
    float root = sqrtf(squares / cols + eps);
    for (int c = 0; c < cols; c++) {
        y[c] = x[c] / root * gamma[c];
    }
}

extern "C" void solve(const float *x, const float *gamma, float *y, int rows, int cols, float eps)
{
    rmsnorm<<<(rows + 63) / 64, 64>>>(x, gamma, y, rows, cols, eps);
}
