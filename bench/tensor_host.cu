// usage: tensor_host KERNEL N REPEATS. Prints the least seconds for a launch, and the output's sum.
// Both kernels multiply an n by n matrix of halves with the transpose of another, as a library
// would: a block has 128 x 128 outputs, and fetches the next tiles while it multiplies these.
#include <cuda.h>
#include <cuda_fp16.h>

#include <chrono>
#include <cmath>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

constexpr int TILE = 128, DEPTH = 64, STAGES = 2;
constexpr int ROW_BYTES = DEPTH * sizeof(half), TILE_BYTES = TILE * ROW_BYTES;
constexpr int SHARED_BYTES = STAGES * 2 * TILE_BYTES;

extern __shared__ __align__(1024) char tiles[];

__device__ unsigned tile_of(int step, int which)
{
    return __cvta_generic_to_shared(tiles) + (step % STAGES * 2 + which) * TILE_BYTES;
}

// A chunk has 16 bytes, and is swizzled as TMA would leave it.
__device__ unsigned chunk_of(unsigned tile, int row, int chunk)
{
    return tile + row * ROW_BYTES + (chunk ^ row % 8) * 16;
}

// Four sums of a tile of 16 x 8, whose corner is given within the block.
__device__ void store(float *out, int n, int top, int left, const float *sums)
{
    int lane = threadIdx.x % 32;
    out +=
        (size_t)(blockIdx.y * TILE + top + lane / 4) * n + blockIdx.x * TILE + left + lane % 4 * 2;
    *(float2 *)out = {sums[0], sums[1]};
    *(float2 *)(out + 8 * n) = {sums[2], sums[3]};
}

__device__ void fetch(unsigned tile, const half *corner, int n)
{
#pragma unroll
    for (int top = 0; top < TILE; top += 32) {
        int row = top + threadIdx.x / 8, chunk = threadIdx.x % 8;
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(chunk_of(tile, row, chunk)),
                     "l"(corner + row * n + chunk * 8));
    }
}

// Of 16 rows and 16 elements along k.
__device__ void load(unsigned *held, unsigned tile, int top, int slice)
{
    int lane = threadIdx.x % 32;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(held[0]), "=r"(held[1]), "=r"(held[2]), "=r"(held[3])
                 : "r"(chunk_of(tile, top + lane % 16, 2 * slice + lane / 16)));
}

#define FOUR(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SIXTEEN(i) FOUR(i), FOUR(i + 4), FOUR(i + 8), FOUR(i + 12)

__device__ void multiply(float *sums, const unsigned *a, const unsigned *b)
{
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7},"
        " {%8, %9}, {%0, %1, %2, %3};"
        : FOUR(0)
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[2]));
}

// Eight warps, each with 32 x 64 outputs: cp.async, ldmatrix and mma.
__global__ void mma_gemm(const half *a, const half *b, float *out, int n)
{
    int top = threadIdx.x / 64 * 32, left = threadIdx.x / 32 % 2 * 64;
    float sums[16][4] = {};
    for (int step = -1; step < n / DEPTH; step++) {
        asm volatile("cp.async.wait_group 0;" ::: "memory");
        __syncthreads();
        if (int next = step + 1; next < n / DEPTH) {
            fetch(tile_of(next, 0), a + (size_t)blockIdx.y * TILE * n + next * DEPTH, n);
            fetch(tile_of(next, 1), b + (size_t)blockIdx.x * TILE * n + next * DEPTH, n);
            asm volatile("cp.async.commit_group;");
        }
        for (int slice = 0; step >= 0 && slice < DEPTH / 16; slice++) {
            unsigned rows[2][4], columns[4][4];
#pragma unroll
            for (int i = 0; i < 6; i++) {
                load(i < 2 ? rows[i] : columns[i - 2], tile_of(step, i >= 2),
                     i < 2 ? top + 16 * i : left + 16 * (i - 2), slice);
            }
#pragma unroll
            for (int i = 0; i < 16; i++) {
                multiply(sums[i], rows[i / 8], columns[i % 8 / 2] + i % 2);
            }
        }
    }
#pragma unroll
    for (int i = 0; i < 16; i++) {
        store(out, n, top + i / 8 * 16, left + i % 8 * 8, sums[i]);
    }
}

__device__ void wait_for_phase(unsigned barrier, int phase)
{
    asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1;"
                 " @!done bra again; }" ::"r"(barrier),
                 "r"(phase % 2)
                 : "memory");
}

__device__ void fetch(unsigned tile, const CUtensorMap *map, int column, int row, unsigned barrier)
{
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3}], [%4];" ::"r"(tile),
                 "l"(map), "r"(column), "r"(row), "r"(barrier)
                 : "memory");
}

__device__ uint64_t describe(unsigned address)
{
    return address >> 4 | uint64_t{8 * ROW_BYTES >> 4} << 32 | 1ULL << 62;
}

__device__ void multiply(float *sums, uint64_t a, uint64_t b)
{
    asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {"
                 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17,"
                 "%18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33,"
                 "%34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49,"
                 "%50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63},"
                 " %64, %65, 1, 1, 1, 0, 0;"
                 : SIXTEEN(0), SIXTEEN(16), SIXTEEN(32), SIXTEEN(48)
                 : "l"(a), "l"(b));
}

// Two warpgroups, each with 64 x 128 outputs, and one more thread that fetches: TMA and wgmma.
__global__ void wgmma_gemm(const __grid_constant__ CUtensorMap a,
                           const __grid_constant__ CUtensorMap b, float *out, int n)
{
    __shared__ uint64_t barriers[2][STAGES];
    auto full = [&](int step) {
        return (unsigned)__cvta_generic_to_shared(&barriers[0][step % STAGES]);
    };
    auto empty = [&](int step) { return full(step) + (unsigned)sizeof barriers[0]; };
    if (threadIdx.x < STAGES) {
        asm volatile("mbarrier.init.shared.b64 [%0], 1; mbarrier.init.shared.b64 [%1], 2;"
                     " fence.proxy.async;" ::"r"(full(threadIdx.x)),
                     "r"(empty(threadIdx.x)));
    }
    __syncthreads();
    for (int step = 0; threadIdx.x == 256 && step < n / DEPTH; step++) {
        wait_for_phase(empty(step), step / STAGES + 1);
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(full(step)),
                     "n"(2 * TILE_BYTES));
        fetch(tile_of(step, 0), &a, step * DEPTH, blockIdx.y * TILE, full(step));
        fetch(tile_of(step, 1), &b, step * DEPTH, blockIdx.x * TILE, full(step));
    }
    if (threadIdx.x >= 256) {
        return;
    }
    float sums[64] = {};
    for (int step = 0; step < n / DEPTH; step++) {
        wait_for_phase(full(step), step / STAGES);
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
        for (int at = 0; at < ROW_BYTES; at += 32) {
            multiply(sums, describe(tile_of(step, 0) + threadIdx.x / 128 * 64 * ROW_BYTES + at),
                     describe(tile_of(step, 1) + at));
        }
        asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::
                         : "memory");
        if (threadIdx.x % 128 == 0) {
            asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(empty(step)) : "memory");
        }
    }
#pragma unroll
    for (int i = 0; i < 16; i++) {
        store(out, n, threadIdx.x / 32 * 16, i * 8, sums + 4 * i);
    }
}

static CUtensorMap map_of(half *matrix, int n)
{
    CUtensorMap map;
    cuuint64_t sizes[] = {(cuuint64_t)n, (cuuint64_t)n}, strides[] = {n * sizeof(half)};
    cuuint32_t box[] = {DEPTH, TILE}, steps[] = {1, 1};
    cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, matrix, sizes, strides, box,
                           steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                           CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return map;
}

// Checks one output in every row and column, and returns the sum of them all.
static double check(const std::vector<half> &inputs, const float *out, size_t n)
{
    std::vector<float> results(n * n);
    cudaMemcpy(results.data(), out, n * n * sizeof(float), cudaMemcpyDeviceToHost);
    for (size_t row = 0; row < n; row++) {
        size_t column = row * 37 % n;
        double expected = 0;
        for (size_t k = 0; k < n; k++) {
            expected += (float)inputs[row * n + k] * (float)inputs[(n + column) * n + k];
        }
        if (!(std::fabs(results[row * n + column] - expected) < 1e-5 * n)) {
            fprintf(stderr, "output %zu, %zu is wrong\n", row, column);
            exit(1);
        }
    }
    double sum = 0;
    for (float result : results) {
        sum += result;
    }
    return sum;
}

int main(int, char **arguments)
{
    size_t n = atoi(arguments[2]);
    std::vector<half> inputs(2 * n * n);
    std::mt19937 generator;
    std::normal_distribution<float> normal;
    for (half &input : inputs) {
        input = normal(generator);
    }
    half *a;
    float *out;
    cudaMalloc(&a, inputs.size() * sizeof(half));
    cudaMalloc(&out, n * n * sizeof(float));
    cudaMemcpy(a, inputs.data(), inputs.size() * sizeof(half), cudaMemcpyHostToDevice);
    cudaFuncSetAttribute(mma_gemm, cudaFuncAttributeMaxDynamicSharedMemorySize, SHARED_BYTES);
    cudaFuncSetAttribute(wgmma_gemm, cudaFuncAttributeMaxDynamicSharedMemorySize, SHARED_BYTES);
    half *b = a + n * n;
    dim3 grid(n / TILE, n / TILE);
    double least = 1e9;
    for (int repeat = 0; repeat < atoi(arguments[3]); repeat++) {
        auto start = std::chrono::steady_clock::now();
        if (arguments[1] == std::string("mma")) {
            mma_gemm<<<grid, 256, SHARED_BYTES>>>(a, b, out, n);
        } else {
            wgmma_gemm<<<grid, 288, SHARED_BYTES>>>(map_of(a, n), map_of(b, n), out, n);
        }
        cudaDeviceSynchronize();
        least = std::min(
            least, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    printf("%g %.9g\n", least, check(inputs, out, n));
}
