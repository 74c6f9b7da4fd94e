// The matrices are small, so tiles are too: a block computes 32 x 32 of one product. A thread owns
// eight rows of one column; it reads a's values four at a time, as broadcasts to its whole warp.
constexpr int TILE = 32;
constexpr int OWNED = 8;

__global__ void batched_matmul(const float *__restrict__ a, const float *__restrict__ b,
                               float *__restrict__ c, int m, int n, int k)
{
    __shared__ __align__(16) float a_tile[TILE][TILE];
    __shared__ float b_tile[TILE][TILE];
    a += blockIdx.z * m * k;
    b += blockIdx.z * k * n;
    c += blockIdx.z * m * n;
    int lane = threadIdx.x;
    int first = threadIdx.y * OWNED;
    int top = blockIdx.y * TILE;
    int column = blockIdx.x * TILE + lane;
    float sums[OWNED] = {};
    for (int start = 0; start < k; start += TILE) {
        for (int row = first; row < first + OWNED; row++) {
            a_tile[row][lane] =
                top + row < m && start + lane < k ? a[(top + row) * k + start + lane] : 0.0f;
            b_tile[row][lane] =
                start + row < k && column < n ? b[(start + row) * n + column] : 0.0f;
        }
        __syncthreads();
        for (int p = 0; p < min(TILE, k - start); p += 4) {
            float4 down = {b_tile[p][lane], b_tile[p + 1][lane], b_tile[p + 2][lane],
                           b_tile[p + 3][lane]};
            for (int i = 0; i < OWNED; i++) {
                float4 across = *(const float4 *)&a_tile[first + i][p];
                sums[i] +=
                    across.x * down.x + across.y * down.y + across.z * down.z + across.w * down.w;
            }
        }
        __syncthreads(); // before the tiles are overwritten
    }
    for (int i = 0; i < OWNED; i++) {
        if (top + first + i < m && column < n) {
            c[(top + first + i) * n + column] = sums[i];
        }
    }
}

extern "C" void solve(const float *a, const float *b, float *c, int batch, int m, int n, int k)
{
    dim3 grid((n + TILE - 1) / TILE, (m + TILE - 1) / TILE, batch);
    batched_matmul<<<grid, dim3(TILE, TILE / OWNED)>>>(a, b, c, m, n, k);
}
