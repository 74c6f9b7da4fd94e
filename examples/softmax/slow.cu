// The kernel that someone starts from: a thread for each row.
__global__ void softmax(const float *x, float *y, int rows, int cols)
{
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) {
        return;
    }
    x += (size_t)row * cols;
    y += (size_t)row * cols;
    float largest = -INFINITY;
    float sum = 0;
    for (int i = 0; i < cols; i++) {
        largest = fmaxf(largest, x[i]);
    }
    for (int i = 0; i < cols; i++) {
        sum += expf(x[i] - largest);
    }
    for (int i = 0; i < cols; i++) {
        y[i] = expf(x[i] - largest) / sum;
    }
}

extern "C" void solve(const float *x, float *y, int rows, int cols)
{
    softmax<<<(rows + 63) / 64, 64>>>(x, y, rows, cols);
}
