// One thread for each element.
constexpr int WIDTH = 32;
constexpr int HEIGHT = 8;

__global__ void stencil(const float *x, float *y, int rows, int cols)
{
    int row = blockIdx.y * HEIGHT + threadIdx.y;
    int col = blockIdx.x * WIDTH + threadIdx.x;
    if (row >= rows || col >= cols) {
        return;
    }
    size_t i = (size_t)row * cols + col;
    float sum = x[i];
    sum += row > 0 ? x[i - cols] : 0.0f;
    sum += row + 1 < rows ? x[i + cols] : 0.0f;
    sum += col > 0 ? x[i - 1] : 0.0f;
    sum += col + 1 < cols ? x[i + 1] : 0.0f;
    y[i] = sum;
}

static void launch(const float *x, float *y, int rows, int cols)
{
    dim3 grid((cols + WIDTH - 1) / WIDTH, (rows + HEIGHT - 1) / HEIGHT);
    stencil<<<grid, dim3(WIDTH, HEIGHT)>>>(x, y, rows, cols);
}

extern "C" void solve(const float *x, float *y, int rows, int cols)
{
    launch(x, y, rows, cols);
}
