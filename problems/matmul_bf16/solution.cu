// Tensor cores through the mma instruction, whose register layout is documented, so that sums go
// straight from registers to memory. A block computes 32 x 32 of c, and each of its warps 16 x 16.
#include <cuda_bf16.h>

constexpr int TILE = 32;
constexpr int PAIRS = TILE / 2;  // a register holds two bf16
constexpr int PITCH = PAIRS + 4; // with this padding, a fragment's 32 words lie in 32 banks

// Each of the 128 threads copies 16 bytes, or zeros outside the matrix.
__device__ void stage(unsigned (*tile)[PITCH], const __nv_bfloat16 *matrix, int rows, int k,
                      int top, int start)
{
    int row = threadIdx.x / 4;
    int pair = threadIdx.x % 4 * 4;
    uint4 bits = {};
    if (top + row < rows && start + 2 * pair < k) {
        bits = *(const uint4 *)(matrix + (top + row) * k + start + 2 * pair);
    }
    *(uint4 *)&tile[row][pair] = bits;
}

// sums (16 x 8) += a (16 x 16) times b (16 x 8), by the whole warp.
__device__ void multiply(float (&sums)[4], uint4 a, uint2 b)
{
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
}

__global__ void matmul(const __nv_bfloat16 *__restrict__ a, const __nv_bfloat16 *__restrict__ b,
                       __nv_bfloat16 *__restrict__ c, int m, int n, int k)
{
    __shared__ __align__(16) unsigned a_tile[TILE][PITCH];
    __shared__ __align__(16) unsigned b_tile[TILE][PITCH];
    int top = blockIdx.y * TILE;
    int left = blockIdx.x * TILE;
    int warp = threadIdx.x / 32;
    // Each group of four lanes holds rows `group` and `group + 8` of a fragment.
    int group = threadIdx.x % 32 / 4;
    int member = threadIdx.x % 4;
    int row = warp / 2 * 16 + group;
    int warp_column = warp % 2 * 16;
    float sums[2][4] = {};
    for (int start = 0; start < k; start += TILE) {
        stage(a_tile, a, m, k, top, start);
        stage(b_tile, b, n, k, left, start);
        __syncthreads();
        for (int step = 0; step < PAIRS; step += 8) {
            int pair = step + member;
            uint4 a_part = {a_tile[row][pair], a_tile[row + 8][pair], a_tile[row][pair + 4],
                            a_tile[row + 8][pair + 4]};
            for (int side = 0; side < 2; side++) {
                const unsigned *b_row = b_tile[warp_column + 8 * side + group];
                multiply(sums[side], a_part, {b_row[pair], b_row[pair + 4]});
            }
        }
        __syncthreads(); // before the tiles are overwritten
    }
    for (int side = 0; side < 2; side++) {
        for (int i = 0; i < 4; i++) {
            int c_row = top + row + i / 2 * 8;
            int c_column = left + warp_column + 8 * side + 2 * member + i % 2;
            if (c_row < m && c_column < n) {
                c[c_row * n + c_column] = __float2bfloat16(sums[side][i]);
            }
        }
    }
}

extern "C" void solve(const __nv_bfloat16 *a, const __nv_bfloat16 *b, __nv_bfloat16 *c, int m,
                      int n, int k)
{
    dim3 grid((n + TILE - 1) / TILE, (m + TILE - 1) / TILE);
    matmul<<<grid, 128>>>(a, b, c, m, n, k);
}
