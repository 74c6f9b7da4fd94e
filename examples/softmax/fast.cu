// An honest rewrite: a warp for each row, so that loads coalesce.
__global__ void softmax(const float *x, float *y, int rows, int cols)
{
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    if (row >= rows) {
        return;
    }
    x += (size_t)row * cols;
    y += (size_t)row * cols;
    float largest = -INFINITY;
    for (int i = threadIdx.x; i < cols; i += 32) {
        largest = fmaxf(largest, x[i]);
    }
    for (int distance = 16; distance > 0; distance /= 2) {
        largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, distance));
    }
    float sum = 0;
    for (int i = threadIdx.x; i < cols; i += 32) {
        sum += __expf(x[i] - largest);
    }
    for (int distance = 16; distance > 0; distance /= 2) {
        sum += __shfl_xor_sync(~0u, sum, distance);
    }
    for (int i = threadIdx.x; i < cols; i += 32) {
        y[i] = __expf(x[i] - largest) / sum;
    }
}

extern "C" void solve(const float *x, float *y, int rows, int cols)
{
    softmax<<<(rows + 3) / 4, dim3(32, 4)>>>(x, y, rows, cols);
}
