// Tensor cores through the wmma API. A block of four warps computes a 32 x 32 tile of c, a 16 x 16
// fragment each. Operands pass through shared memory, where the edges are filled with zeros.
#include <mma.h>

using namespace nvcuda;

constexpr int TILE = 32;
constexpr int THREADS = 128;
constexpr int PITCH = TILE + 8; // the padding spreads a fragment's rows over the banks

// Each thread copies eight halves: at once, if the matrix's rows start on 16 bytes.
__device__ void stage(__half (*tile)[PITCH], const __half *matrix, int rows, int cols, int top,
                      int left)
{
    int row = threadIdx.x / 4;
    int column = threadIdx.x % 4 * 8;
    int at = (top + row) * cols + left + column;
    int available = top + row < rows ? cols - (left + column) : 0;
    if (cols % 8 == 0 && available > 0) {
        *(uint4 *)&tile[row][column] = *(const uint4 *)(matrix + at);
        return;
    }
    for (int i = 0; i < 8; i++) {
        tile[row][column + i] = i < available ? matrix[at + i] : __float2half(0.0f);
    }
}

__global__ void matmul(const __half *__restrict__ a, const __half *__restrict__ b,
                       __half *__restrict__ c, int m, int n, int k)
{
    __shared__ __align__(32) __half a_tile[TILE][PITCH];
    __shared__ __align__(32) __half b_tile[TILE][PITCH];
    __shared__ __align__(32) float c_tile[TILE][TILE];
    int top = blockIdx.y * TILE;
    int left = blockIdx.x * TILE;
    int warp = threadIdx.x / 32;
    int warp_row = warp / 2 * 16;
    int warp_column = warp % 2 * 16;
    wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> a_part;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::row_major> b_part;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums;
    wmma::fill_fragment(sums, 0.0f);
    for (int start = 0; start < k; start += TILE) {
        stage(a_tile, a, m, k, top, start);
        stage(b_tile, b, k, n, start, left);
        __syncthreads();
        for (int p = 0; p < TILE; p += 16) {
            wmma::load_matrix_sync(a_part, &a_tile[warp_row][p], PITCH);
            wmma::load_matrix_sync(b_part, &b_tile[p][warp_column], PITCH);
            wmma::mma_sync(sums, a_part, b_part, sums);
        }
        __syncthreads(); // before the tiles are overwritten
    }
    // Which lane holds which sum is not specified, so they too go through shared memory.
    wmma::store_matrix_sync(&c_tile[warp_row][warp_column], sums, TILE, wmma::mem_row_major);
    __syncthreads();
    int column = threadIdx.x % 32;
    for (int row = warp; row < TILE; row += THREADS / 32) {
        if (top + row < m && left + column < n) {
            c[(top + row) * n + left + column] = __float2half(c_tile[row][column]);
        }
    }
}

extern "C" void solve(const __half *a, const __half *b, __half *c, int m, int n, int k)
{
    dim3 grid((n + TILE - 1) / TILE, (m + TILE - 1) / TILE);
    matmul<<<grid, THREADS>>>(a, b, c, m, n, k);
}
