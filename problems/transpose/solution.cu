// A tile is turned over in shared memory, so that both loads and stores run along rows.
constexpr int TILE = 32;
constexpr int WARPS = 8;

__global__ void transpose(const float *__restrict__ x, float *__restrict__ y, int rows, int cols)
{
    __shared__ float tile[TILE][TILE + 1]; // the extra word puts a column's elements in 32 banks
    int top = blockIdx.y * TILE;
    int left = blockIdx.x * TILE;
    int lane = threadIdx.x;
    for (int i = threadIdx.y; i < TILE; i += WARPS) {
        if (top + i < rows && left + lane < cols) {
            tile[i][lane] = x[(top + i) * cols + left + lane];
        }
    }
    __syncthreads();
    for (int i = threadIdx.y; i < TILE; i += WARPS) {
        if (left + i < cols && top + lane < rows) {
            y[(left + i) * rows + top + lane] = tile[lane][i];
        }
    }
}

extern "C" void solve(const float *x, float *y, int rows, int cols)
{
    dim3 grid((cols + TILE - 1) / TILE, (rows + TILE - 1) / TILE);
    transpose<<<grid, dim3(TILE, WARPS)>>>(x, y, rows, cols);
}
