// wgmma with every swizzle, in both orientations, and with A in registers. Needs sm_90.
#include "matrix_check.cuh"

constexpr int M = 64, N = 32, TILE_BYTES = 8192;

// A tile is stored as TMA would leave it: boxes of 64 lines of WIDTH bytes, one after another.
template <int WIDTH> __device__ int byte_of(int line, int byte)
{
    int offset = byte / WIDTH * 64 * WIDTH + line * WIDTH + byte % WIDTH;
    return offset ^ (offset >> 7) % (WIDTH / 16) << 4;
}

// Of the `step`-th 32 bytes along k.
template <int WIDTH, bool TRANSPOSED> __device__ uint64_t describe(const char *tile, int step)
{
    int offset =
        TRANSPOSED ? step * 16 * WIDTH : step * 32 / WIDTH * 64 * WIDTH + step * 32 % WIDTH;
    uint64_t boxes = 64 * WIDTH / 16, eight_lines = 8 * WIDTH / 16;
    uint64_t swizzle = WIDTH == 128 ? 1 : WIDTH == 64 ? 2 : WIDTH == 32 ? 3 : 0;
    uint64_t strides = TRANSPOSED && WIDTH == 16 ? eight_lines << 16 | boxes << 32
                                                 : boxes << 16 | eight_lines << 32;
    return (__cvta_generic_to_shared(tile) + offset) >> 4 | strides | swizzle << 62;
}

#define FOUR(constraint, i)                                                                        \
    constraint(d[i]), constraint(d[i + 1]), constraint(d[i + 2]), constraint(d[i + 3])
#define WGMMA(types, constraint, operands)                                                         \
    asm volatile("wgmma.mma_async.sync.aligned.m64n32" types                                       \
                 " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, "             \
                 "%15}, " operands ";"                                                             \
                 : FOUR(constraint, 0), FOUR(constraint, 4), FOUR(constraint, 8),                  \
                   FOUR(constraint, 12)                                                            \
                 : "l"(a), "l"(b), "r"(held[0]), "r"(held[1]), "r"(held[2]), "r"(held[3]))

template <class T, int WIDTH, bool TRANSPOSED>
__device__ void fill(char *tile, int outer, int k, int value)
{
    int line = TRANSPOSED ? k : outer, position = TRANSPOSED ? outer : k;
    *(T *)&tile[byte_of<WIDTH>(line, position * sizeof(T))] = T((float)value);
}

template <class T, class Sum, int WIDTH, bool TRANSPOSED, class Multiply>
__device__ void multiply_with(float *out, Multiply multiply)
{
    constexpr int K = 128 / sizeof(T), RUN = 4 / sizeof(T);
    __shared__ alignas(1024) char left[TILE_BYTES], right[TILE_BYTES];
    for (int i = threadIdx.x; i < M * K; i += 128) {
        fill<T, WIDTH, TRANSPOSED>(left, i / K, i % K, a_at(i / K, i % K));
        fill<T, WIDTH, TRANSPOSED>(right, i / K, i % K, b_at(i % K, i / K));
    }
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    int row = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4, member = threadIdx.x % 4;
    Sum d[16];
    for (int i = 0; i < 16; i++) {
        d[i] = c_at(row + (i & 2) * 4, i / 4 * 8 + member * 2 + i % 2);
    }
    for (int step = 0; step < 4; step++) {
        unsigned held[4];
        for (int r = 0; r < 4; r++) {
            held[r] = pack<T>([&](int i) {
                return a_at(row + r % 2 * 8, (step * 8 + r / 2 * 4 + member) * RUN + i);
            });
        }
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
        multiply(d, describe<WIDTH, TRANSPOSED>(left, step),
                 describe<WIDTH, TRANSPOSED>(right, step), held);
        asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::
                         : "memory");
    }
    for (int i = 0; i < 16; i++) {
        out[(row + (i & 2) * 4) * N + i / 4 * 8 + member * 2 + i % 2] = d[i];
    }
}

#define KERNEL(name, T, Sum, TRANSPOSED, statement)                                                \
    template <int WIDTH> __global__ void name(float *out)                                          \
    {                                                                                              \
        multiply_with<T, Sum, WIDTH, TRANSPOSED>(                                                  \
            out, [](Sum *d, uint64_t a, uint64_t b, unsigned *held) { statement; });               \
    }

KERNEL(f16, half, float, false, WGMMA("k16.f32.f16.f16", "+f", "%16, %17, 1, 1, 1, 0, 0"))
KERNEL(transposed, nv_bfloat16, float, true,
       WGMMA("k16.f32.bf16.bf16", "+f", "%16, %17, 1, 1, 1, 1, 1"))
KERNEL(held_negated, half, float, false,
       WGMMA("k16.f32.f16.f16", "+f", "{%18, %19, %20, %21}, %17, 1, 1, -1, 0"))
KERNEL(tf32, float, float, false, WGMMA("k8.f32.tf32.tf32", "+f", "%16, %17, 1, 1, 1"))
KERNEL(e4m3, __nv_fp8_e4m3, float, false, WGMMA("k32.f32.e4m3.e4m3", "+f", "%16, %17, 1, 1, 1"))
KERNEL(s8, signed char, int, false, WGMMA("k32.s32.s8.s8", "+r", "%16, %17, 1"))

#define CHECK(kernel, ...) check_product(#kernel, kernel, 128, M, N, __VA_ARGS__)

int main()
{
    CHECK(f16<16>, 64);
    CHECK(f16<32>, 64);
    CHECK(f16<64>, 64);
    CHECK(f16<128>, 64);
    CHECK(transposed<16>, 64);
    CHECK(transposed<32>, 64);
    CHECK(transposed<64>, 64);
    CHECK(transposed<128>, 64);
    CHECK(held_negated<128>, 64, -1);
    CHECK(tf32<128>, 32);
    CHECK(e4m3<64>, 128);
    CHECK(s8<128>, 128);
}
