// A thread for each row.
__global__ void argmax(const float *x, int *indices, int rows, int cols)
{
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r < rows) {
        int best = 0;
        float largest = x[r * cols];
        for (int c = 1; c < cols; c++) {
            if (x[r * cols + c] > largest) {
                largest = x[r * cols + c];
                best = c;
            }
        }
        indices[r] = best;
    }
}

extern "C" void solve(const float *x, int *indices, int rows, int cols)
{
    argmax<<<(rows + 63) / 64, 64>>>(x, indices, rows, cols);
}
