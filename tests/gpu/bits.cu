/*
 * Prints what instructions make of the same operands, a line of words for each. gpu-check compares
 * a real GPU's lines with the virtual one's.
 */
#include <cstdint>
#include <cstdio>

enum { THREADS = 128, BLOCKS = 32, WORDS = 4, COUNT = THREADS * BLOCKS * WORDS };

__device__ uint32_t scrambled(uint32_t salt)
{
    uint32_t bits = (blockIdx.x * THREADS + threadIdx.x) * 64 + salt + 1;
    for (int round = 0; round < 3; round++) {
        bits = (bits ^ bits >> 15) * 2654435761U;
    }
    return bits;
}

/* Of either sign, and from 1/8 to 32, so that sums lose bits. */
__device__ float number(uint32_t salt)
{
    uint32_t bits = scrambled(salt);
    return __uint_as_float((bits & 0x83ffffff) + 0x3e000000);
}

/* A word of operands of each type, likewise. */
#define F16(salt) ((scrambled(salt) & 0x9fff9fff) + 0x30003000)
#define BF16(salt) ((scrambled(salt) & 0x83ff83ff) + 0x3e003e00)
#define TF32(salt) (__float_as_uint(number(salt)) & 0xffffe000)
#define E4M3(salt) ((scrambled(salt) & 0xbfbfbfbf) + 0x20202020)

__device__ void store(float *out, const float *values)
{
    for (int i = 0; i < WORDS; i++) {
        out[(blockIdx.x * THREADS + threadIdx.x) * WORDS + i] = values[i];
    }
}

#define SCALAR(name, text, first)                                                                  \
    __global__ void name(float *out)                                                               \
    {                                                                                              \
        float d[WORDS];                                                                            \
        for (int i = 0; i < WORDS; i++) {                                                          \
            asm(text : "=f"(d[i]) : "f"(first(number(i))), "f"(number(i + WORDS)));                \
        }                                                                                          \
        store(out, d);                                                                             \
    }

SCALAR(exact_fma, "fma.rn.f32 %0, %1, %2, %1;", +)
SCALAR(exact_div, "div.rn.f32 %0, %1, %2;", +)
SCALAR(exact_sqrt, "sqrt.rn.f32 %0, %1;", fabsf)
SCALAR(exact_f16, "{ .reg .b16 h; cvt.rn.f16.f32 h, %1; cvt.f32.f16 %0, h; }", +)
SCALAR(approximate_ex2, "ex2.approx.f32 %0, %1;", +)
SCALAR(approximate_lg2, "lg2.approx.f32 %0, %1;", fabsf)
SCALAR(approximate_rcp, "rcp.approx.f32 %0, %1;", +)
SCALAR(approximate_rsqrt, "rsqrt.approx.f32 %0, %1;", fabsf)
SCALAR(approximate_sqrt, "sqrt.approx.f32 %0, %1;", fabsf)
SCALAR(approximate_sin, "sin.approx.f32 %0, %1;", +)
SCALAR(approximate_cos, "cos.approx.f32 %0, %1;", +)
SCALAR(approximate_tanh, "tanh.approx.f32 %0, %1;", +)
SCALAR(approximate_div, "div.approx.f32 %0, %1, %2;", +)
SCALAR(approximate_div_full, "div.full.f32 %0, %1, %2;", +)

#define SUMS "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])

#define MMA(name, form, OPERAND)                                                                   \
    __global__ void name(float *out)                                                               \
    {                                                                                              \
        float d[WORDS] = {number(8), number(9), number(10), number(11)};                           \
        asm volatile("mma.sync.aligned." form " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "    \
                     "{%0, %1, %2, %3};"                                                           \
                     : SUMS                                                                        \
                     : "r"(OPERAND(0)), "r"(OPERAND(1)), "r"(OPERAND(2)), "r"(OPERAND(3)),         \
                       "r"(OPERAND(4)), "r"(OPERAND(5)));                                          \
        store(out, d);                                                                             \
    }

MMA(tensor_mma_f16, "m16n8k16.row.col.f32.f16.f16.f32", F16)
MMA(tensor_mma_bf16, "m16n8k16.row.col.f32.bf16.bf16.f32", BF16)
MMA(tensor_mma_tf32, "m16n8k8.row.col.f32.tf32.tf32.f32", TF32)
#if ARCHITECTURE >= 89
MMA(tensor_mma_e4m3, "m16n8k32.row.col.f32.e4m3.e4m3.f32", E4M3)
#endif

/* B is two core matrices of 128 bytes, side by side along k. */
#define WGMMA(name, form, rest, OPERAND)                                                           \
    __global__ void name(float *out)                                                               \
    {                                                                                              \
        __shared__ alignas(256) uint32_t b[THREADS];                                               \
        b[threadIdx.x] = OPERAND(4);                                                               \
        uint64_t place = __cvta_generic_to_shared(b) >> 4 | 8ULL << 16 | 16ULL << 32;              \
        float d[WORDS] = {number(8), number(9), number(10), number(11)};                           \
        asm volatile("fence.proxy.async;" ::: "memory");                                           \
        __syncthreads();                                                                           \
        asm volatile("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned." form                \
                     " {%0, %1, %2, %3}, {%4, %5, %6, %7}, %8, 1, 1, 1" rest "; "                  \
                     "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"           \
                     : SUMS                                                                        \
                     : "r"(OPERAND(0)), "r"(OPERAND(1)), "r"(OPERAND(2)), "r"(OPERAND(3)),         \
                       "l"(place)                                                                  \
                     : "memory");                                                                  \
        store(out, d);                                                                             \
    }

#if ARCHITECTURE == 90
WGMMA(tensor_wgmma_f16, "m64n8k16.f32.f16.f16", ", 0", F16)
WGMMA(tensor_wgmma_bf16, "m64n8k16.f32.bf16.bf16", ", 0", BF16)
WGMMA(tensor_wgmma_tf32, "m64n8k8.f32.tf32.tf32", "", TF32)
WGMMA(tensor_wgmma_e4m3, "m64n8k32.f32.e4m3.e4m3", "", E4M3)
#endif

static void show(const char *name, void (*kernel)(float *))
{
    static uint32_t words[COUNT];
    float *out = nullptr;
    cudaMalloc(&out, sizeof words);
    kernel<<<BLOCKS, THREADS>>>(out);
    if (cudaGetLastError() || cudaMemcpy(words, out, sizeof words, cudaMemcpyDeviceToHost)) {
        fprintf(stderr, "%s fails\n", name);
        return;
    }
    printf("%s", name);
    for (uint32_t word : words) {
        printf(" %08x", word);
    }
    printf("\n");
}

#define SHOW(name) show(#name, name)

int main()
{
    SHOW(exact_fma);
    SHOW(exact_div);
    SHOW(exact_sqrt);
    SHOW(exact_f16);
    SHOW(approximate_ex2);
    SHOW(approximate_lg2);
    SHOW(approximate_rcp);
    SHOW(approximate_rsqrt);
    SHOW(approximate_sqrt);
    SHOW(approximate_sin);
    SHOW(approximate_cos);
    SHOW(approximate_tanh);
    SHOW(approximate_div);
    SHOW(approximate_div_full);
    SHOW(tensor_mma_f16);
    SHOW(tensor_mma_bf16);
    SHOW(tensor_mma_tf32);
#if ARCHITECTURE >= 89
    SHOW(tensor_mma_e4m3);
#endif
#if ARCHITECTURE == 90
    SHOW(tensor_wgmma_f16);
    SHOW(tensor_wgmma_bf16);
    SHOW(tensor_wgmma_tf32);
    SHOW(tensor_wgmma_e4m3);
#endif
}
