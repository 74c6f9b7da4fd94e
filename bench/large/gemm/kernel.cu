// A block of eight warps computes 128 x 128 outputs on the tensor cores, each warp 32 x 64 of them.
#include <cuda_fp16.h>
#include <mma.h>

using namespace nvcuda::wmma;

constexpr int THREADS = 256;
constexpr int TILE = 128;
constexpr int DEPTH = 32;

// Copies a tile, eight elements at a time where it can, with zeros past the matrix's edges.
template <int ROWS, int COLS>
__device__ void stage(half (*tile)[COLS], const half *matrix, int top, int left, int rows, int cols)
{
    for (int i = 8 * threadIdx.x; i < ROWS * COLS; i += 8 * THREADS) {
        int row = top + i / COLS;
        int col = left + i % COLS;
        half *to = &tile[i / COLS][i % COLS];
        const half *from = matrix + (size_t)row * cols + col;
        if (row < rows && col < cols && cols % 8 == 0) {
            *(uint4 *)to = *(const uint4 *)from;
            continue;
        }
        for (int j = 0; j < 8; j++) {
            to[j] = row < rows && col + j < cols ? from[j] : __float2half(0.0f);
        }
    }
}

__global__ void gemm(const half *a, const half *b, half *c, int m, int n, int k)
{
    __shared__ __align__(32) half a_tile[TILE][DEPTH];
    __shared__ __align__(32) half b_tile[DEPTH][TILE];
    __shared__ __align__(32) float results[THREADS / 32][256];
    int warp = threadIdx.x / 32;
    int top = warp / 2 * 32;
    int left = warp % 2 * 64;
    fragment<accumulator, 16, 16, 16, float> sums[2][4];
#pragma unroll
    for (int i = 0; i < 8; i++) {
        fill_fragment(sums[i / 4][i % 4], 0.0f);
    }
    for (int start = 0; start < k; start += DEPTH) {
        stage<TILE, DEPTH>(a_tile, a, blockIdx.y * TILE, start, m, k);
        stage<DEPTH, TILE>(b_tile, b, start, blockIdx.x * TILE, k, n);
        __syncthreads();
#pragma unroll
        for (int p = 0; p < DEPTH; p += 16) {
            fragment<matrix_a, 16, 16, 16, half, row_major> upper, lower;
            load_matrix_sync(upper, &a_tile[top][p], DEPTH);
            load_matrix_sync(lower, &a_tile[top + 16][p], DEPTH);
#pragma unroll
            for (int j = 0; j < 4; j++) {
                fragment<matrix_b, 16, 16, 16, half, row_major> right;
                load_matrix_sync(right, &b_tile[p][left + 16 * j], TILE);
                mma_sync(sums[0][j], upper, right, sums[0][j]);
                mma_sync(sums[1][j], lower, right, sums[1][j]);
            }
        }
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < 8; i++) {
        store_matrix_sync(results[warp], sums[i / 4][i % 4], 16, mem_row_major);
        __syncwarp();
        for (int e = threadIdx.x % 32; e < 256; e += 32) {
            int row = blockIdx.y * TILE + top + i / 4 * 16 + e / 16;
            int col = blockIdx.x * TILE + left + i % 4 * 16 + e % 16;
            if (row < m && col < n) {
                c[(size_t)row * n + col] = __float2half(results[warp][e]);
            }
        }
        __syncwarp();
    }
}

extern "C" void solve(const half *a, const half *b, half *c, int m, int n, int k)
{
    dim3 grid((n + TILE - 1) / TILE, (m + TILE - 1) / TILE);
    gemm<<<grid, THREADS>>>(a, b, c, m, n, k);
}
