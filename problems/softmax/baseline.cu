// A thread for each row, which it reads three times.
__global__ void softmax(const float *x, float *y, int rows, int cols)
{
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= rows) {
        return;
    }
    x += r * cols;
    y += r * cols;
    float largest = x[0];
    for (int c = 1; c < cols; c++) {
        largest = fmaxf(largest, x[c]);
    }
    float sum = 0;
    for (int c = 0; c < cols; c++) {
        sum += expf(x[c] - largest);
    }
    for (int c = 0; c < cols; c++) {
        y[c] = expf(x[c] - largest) / sum;
    }
}

extern "C" void solve(const float *x, float *y, int rows, int cols)
{
    softmax<<<(rows + 63) / 64, 64>>>(x, y, rows, cols);
}
