// A thread for each row, which it reads three times.
__global__ void layernorm(const float *x, const float *gamma, const float *beta, float *y, int rows,
                          int cols, float eps)
{
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= rows) {
        return;
    }
    x += r * cols;
    y += r * cols;
    float mean = 0;
    for (int c = 0; c < cols; c++) {
        mean += x[c];
    }
    mean /= cols;
    float squares = 0;
    for (int c = 0; c < cols; c++) {
        squares += (x[c] - mean) * (x[c] - mean);
    }
    float scale = 1.0f / sqrtf(squares / cols + eps);
    for (int c = 0; c < cols; c++) {
        y[c] = (x[c] - mean) * scale * gamma[c] + beta[c];
    }
}

extern "C" void solve(const float *x, const float *gamma, const float *beta, float *y, int rows,
                      int cols, float eps)
{
    layernorm<<<(rows + 63) / 64, 64>>>(x, gamma, beta, y, rows, cols, eps);
}
