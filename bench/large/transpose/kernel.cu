// Through a tile in shared memory.
constexpr int TILE = 32;

__global__ void transpose(const float *x, float *y, int rows, int cols)
{
    __shared__ float tile[TILE][TILE + 1];
    int top = blockIdx.y * TILE;
    int left = blockIdx.x * TILE;
    for (int i = threadIdx.y; i < TILE; i += blockDim.y) {
        int row = top + i;
        int col = left + threadIdx.x;
        if (row < rows && col < cols) {
            tile[i][threadIdx.x] = x[(size_t)row * cols + col];
        }
    }
    __syncthreads();
    for (int i = threadIdx.y; i < TILE; i += blockDim.y) {
        int row = top + threadIdx.x;
        int col = left + i;
        if (row < rows && col < cols) {
            y[(size_t)col * rows + row] = tile[threadIdx.x][i];
        }
    }
}

extern "C" void solve(const float *x, float *y, int rows, int cols)
{
    dim3 grid((cols + TILE - 1) / TILE, (rows + TILE - 1) / TILE);
    transpose<<<grid, dim3(TILE, 8)>>>(x, y, rows, cols);
}
