// mma, with each fragment filled as the PTX ISA lays it out, and through ldmatrix. Needs sm_90.
#include "matrix_check.cuh"

#define WIDE "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
#define NARROW "{%0, %1, %2, %3}, {%4, %5}, {%8}, {%0, %1, %2, %3};"
#define SMALL "{%0, %1}, {%4}, {%8}, {%0, %1};"

#define MMA(text, sum, operand)                                                                    \
    asm("mma.sync.aligned." text                                                                   \
        : "+" sum(c[0]), "+" sum(c[1]), "+" sum(c[2]), "+" sum(c[3])                               \
        : operand(a[0]), operand(a[1]), operand(a[2]), operand(a[3]), operand(b[0]),               \
          operand(b[1]))

template <class T> struct Registers {
    using Word = unsigned;
    static constexpr int RUN = 4 / sizeof(T);
    template <class Element> static __device__ Word fill(Element element)
    {
        return pack<T>(element);
    }
};

template <> struct Registers<double> {
    using Word = double;
    static constexpr int RUN = 1;
    template <class Element> static __device__ Word fill(Element element)
    {
        return element(0);
    }
};

template <int M, class T, class Sum, class Multiply>
__device__ void multiply_with(float *out, Multiply multiply)
{
    constexpr int RUN = Registers<T>::RUN;
    int group = threadIdx.x / 4, member = threadIdx.x % 4;
    typename Registers<T>::Word a[4], b[4];
    Sum c[4];
    for (int r = 0; r < 4; r++) {
        a[r] = Registers<T>::fill(
            [&](int i) { return a_at(group + r % 2 * 8, (member + r / 2 * 4) * RUN + i); });
        b[r] = Registers<T>::fill([&](int i) { return b_at((member + r * 4) * RUN + i, group); });
        c[r] = c_at(group + r / 2 * 8, member * 2 + r % 2);
    }
    multiply(a, b, c);
    for (int r = 0; r < M / 4; r++) {
        out[(group + r / 2 * 8) * 8 + member * 2 + r % 2] = c[r];
    }
}

#define KERNEL(name, M, T, Sum, statement)                                                         \
    __global__ void name(float *out)                                                               \
    {                                                                                              \
        multiply_with<M, T, Sum>(out, [](auto *a, auto *b, Sum *c) { statement; });                \
    }

KERNEL(f16_k16, 16, half, float, MMA("m16n8k16.row.col.f32.f16.f16.f32" WIDE, "f", "r"))
KERNEL(f16_k8, 16, half, float, MMA("m16n8k8.row.col.f32.f16.f16.f32" NARROW, "f", "r"))
KERNEL(bf16_k16, 16, nv_bfloat16, float, MMA("m16n8k16.row.col.f32.bf16.bf16.f32" WIDE, "f", "r"))
KERNEL(tf32_k8, 16, float, float, MMA("m16n8k8.row.col.f32.tf32.tf32.f32" WIDE, "f", "r"))
KERNEL(tf32_k4, 16, float, float, MMA("m16n8k4.row.col.f32.tf32.tf32.f32" NARROW, "f", "r"))
KERNEL(e4m3_k32, 16, __nv_fp8_e4m3, float, MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32" WIDE, "f", "r"))
KERNEL(e5m2_k32, 16, __nv_fp8_e5m2, float, MMA("m16n8k32.row.col.f32.e5m2.e5m2.f32" WIDE, "f", "r"))
KERNEL(s8_k32, 16, signed char, int, MMA("m16n8k32.row.col.s32.s8.s8.s32" WIDE, "r", "r"))
KERNEL(s8_k16, 16, signed char, int, MMA("m16n8k16.row.col.s32.s8.s8.s32" NARROW, "r", "r"))
KERNEL(s8_m8, 8, signed char, int, MMA("m8n8k16.row.col.s32.s8.s8.s32" SMALL, "r", "r"))
KERNEL(f64_k8, 16, double, double, MMA("m16n8k8.row.col.f64.f64.f64.f64" WIDE, "d", "d"))
KERNEL(f64_m8, 8, double, double, MMA("m8n8k4.row.col.f64.f64.f64.f64" SMALL, "d", "d"))

__device__ unsigned shared_address(const void *pointer)
{
    return (unsigned)__cvta_generic_to_shared(pointer);
}

// The result is transposed twice on its way out: by movmatrix, and back by stmatrix.
__global__ void through_shared_memory(float *out)
{
    __shared__ alignas(16) half left[16][16], right[16][8], sums[16][8];
    int lane = threadIdx.x;
    for (int i = lane; i < 256; i += 32) {
        left[i / 16][i % 16] = a_at(i / 16, i % 16);
        right[i % 128 / 8][i % 8] = b_at(i % 128 / 8, i % 8);
        sums[i % 128 / 8][i % 8] = c_at(i % 128 / 8, i % 8);
    }
    __syncwarp();
    unsigned a[4], b[2], c[2];
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
                 : "r"(shared_address(&left[lane % 16][lane / 16 * 8])));
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                 : "=r"(b[0]), "=r"(b[1])
                 : "r"(shared_address(right[lane % 16])));
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.b16 {%0, %1}, [%2];"
                 : "=r"(c[0]), "=r"(c[1])
                 : "l"(sums[lane % 16]));
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16"
                 " {%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%0, %1};"
                 "movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;"
                 "movmatrix.sync.aligned.m8n8.trans.b16 %1, %1;"
                 "stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%8], {%0, %1};"
                 : "+r"(c[0]), "+r"(c[1])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]),
                   "r"(shared_address(sums[lane % 16]))
                 : "memory");
    __syncwarp();
    for (int i = lane; i < 128; i += 32) {
        out[i] = sums[i / 8][i % 8];
    }
}

#define CHECK(kernel, m, k) check_product(#kernel, kernel, 32, m, 8, k)

int main()
{
    CHECK(f16_k16, 16, 16);
    CHECK(f16_k8, 16, 8);
    CHECK(bf16_k16, 16, 16);
    CHECK(tf32_k8, 16, 8);
    CHECK(tf32_k4, 16, 4);
    CHECK(e4m3_k32, 16, 32);
    CHECK(e5m2_k32, 16, 32);
    CHECK(s8_k32, 16, 32);
    CHECK(s8_k16, 16, 16);
    CHECK(s8_m8, 8, 16);
    CHECK(f64_k8, 16, 8);
    CHECK(f64_m8, 8, 4);
    CHECK(through_shared_memory, 16, 16);
}
