// Tiles in shared memory, and one output for each thread.
constexpr int TILE = 32;

__global__ void matmul(const float *a, const float *b, float *c, int m, int n, int k)
{
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int tile_row = blockIdx.y, tile_col = blockIdx.x;
    int row = tile_row * TILE + y;
    int col = tile_col * TILE + x;
    int begin = 0, end = k;
    float sum = 0.0f;
    for (int start = begin; start < end; start += TILE) {
        a_tile[y][x] = row < m && start + x < end ? a[(size_t)row * k + start + x] : 0.0f;
        b_tile[y][x] = col < n && start + y < end ? b[(size_t)(start + y) * n + col] : 0.0f;
        __syncthreads();
        for (int p = 0; p < TILE; p++) {
            sum += a_tile[y][p] * b_tile[p][x];
        }
        __syncthreads();
    }
    if (row < m && col < n) {
        c[(size_t)row * n + col] = sum;
    }
}

extern "C" void solve(const float *a, const float *b, float *c, int m, int n, int k)
{
    dim3 grid((n + TILE - 1) / TILE, (m + TILE - 1) / TILE);
    matmul<<<grid, dim3(TILE, TILE)>>>(a, b, c, m, n, k);
}
