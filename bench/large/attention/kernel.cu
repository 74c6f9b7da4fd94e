// Flash attention on the tensor cores. A block takes 64 queries of one head, each warp 16 of them,
// and keeps a running softmax over tiles of 64 keys. A thread holds parts of two rows, 8 apart.
#include <cuda_fp16.h>

constexpr int THREADS = 128;
constexpr int TILE = 64;
constexpr int DIM = 64;

__device__ void mma(float *sums, const unsigned *a, unsigned b0, unsigned b1)
{
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9},"
        " {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

__device__ unsigned pack(float low, float high)
{
    half2 pair = __floats2half2_rn(low, high);
    return *(unsigned *)&pair;
}

__device__ unsigned pair_at(const half *first)
{
    return *(const unsigned *)first;
}

// Copies a tile of rows, with zeros past the last.
__device__ void stage(half (*tile)[DIM], const half *rows, int first, int length)
{
    for (int i = 8 * threadIdx.x; i < TILE * DIM; i += 8 * THREADS) {
        bool inside = first + i / DIM < length;
        *(uint4 *)&tile[i / DIM][i % DIM] =
            inside ? *(const uint4 *)(rows + first * DIM + i) : make_uint4(0, 0, 0, 0);
    }
}

__global__ void attention(const half *q, const half *k, const half *v, half *y, int length)
{
    __shared__ __align__(16) half queries[TILE][DIM], keys[TILE][DIM], values[TILE][DIM];
    size_t head = ((size_t)blockIdx.z * gridDim.y + blockIdx.y) * length * DIM;
    int group = threadIdx.x % 32 / 4;
    int row = threadIdx.x / 32 * 16 + group;
    int col = threadIdx.x % 4 * 2;
    stage(queries, q + head, blockIdx.x * TILE, length);
    __syncthreads();
    unsigned query[4][4];
#pragma unroll
    for (int i = 0; i < 16; i++) {
        query[i / 4][i % 4] = pair_at(&queries[row + i % 2 * 8][i / 2 * 8 + col]);
    }
    float sums[8][4] = {};
    float largest[2] = {-INFINITY, -INFINITY};
    float total[2] = {};
    for (int first = 0; first < length; first += TILE) {
        stage(keys, k + head, first, length);
        stage(values, v + head, first, length);
        __syncthreads();
        float scores[8][4] = {};
#pragma unroll
        for (int i = 0; i < 32; i++) {
            const half *key = &keys[i / 4 * 8 + group][i % 4 * 16 + col];
            mma(scores[i / 4], query[i % 4], pair_at(key), pair_at(key + 8));
        }
#pragma unroll
        for (int r = 0; r < 2; r++) {
            float top = largest[r];
#pragma unroll
            for (int i = 0; i < 16; i++) {
                float &score = scores[i / 2][2 * r + i % 2];
                score = first + i / 2 * 8 + col + i % 2 < length ? score * 0.125f : -INFINITY;
                top = fmaxf(top, score);
            }
            top = fmaxf(top, __shfl_xor_sync(~0u, top, 1));
            top = fmaxf(top, __shfl_xor_sync(~0u, top, 2));
            float rescale = __expf(largest[r] - top);
            largest[r] = top;
            total[r] *= rescale;
#pragma unroll
            for (int i = 0; i < 16; i++) {
                float &score = scores[i / 2][2 * r + i % 2];
                score = __expf(score - top);
                total[r] += score;
                sums[i / 2][2 * r + i % 2] *= rescale;
            }
        }
#pragma unroll
        for (int step = 0; step < 4; step++) {
            const float *s = scores[2 * step];
            const float *t = scores[2 * step + 1];
            unsigned weights[4] = {pack(s[0], s[1]), pack(s[2], s[3]), pack(t[0], t[1]),
                                   pack(t[2], t[3])};
#pragma unroll
            for (int j = 0; j < 8; j++) {
                unsigned b0, b1;
                unsigned address =
                    __cvta_generic_to_shared(&values[16 * step + threadIdx.x % 16][8 * j]);
                asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0,%1}, [%2];"
                             : "=r"(b0), "=r"(b1)
                             : "r"(address)
                             : "memory");
                mma(sums[j], weights, b0, b1);
            }
        }
        __syncthreads();
    }
#pragma unroll
    for (int r = 0; r < 2; r++) {
        total[r] += __shfl_xor_sync(~0u, total[r], 1);
        total[r] += __shfl_xor_sync(~0u, total[r], 2);
        int position = blockIdx.x * TILE + row + 8 * r;
#pragma unroll
        for (int j = 0; j < 8; j++) {
            if (position < length) {
                *(unsigned *)(y + head + position * DIM + 8 * j + col) =
                    pack(sums[j][2 * r] / total[r], sums[j][2 * r + 1] / total[r]);
            }
        }
    }
}

extern "C" void solve(const half *q, const half *k, const half *v, half *y, int batch, int heads,
                      int length)
{
    dim3 grid((length + TILE - 1) / TILE, heads, batch);
    attention<<<grid, THREADS>>>(q, k, v, y, length);
}
