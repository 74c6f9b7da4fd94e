// wmma in every shape, type and layout.
#include "matrix_check.cuh"

#include <mma.h>
#include <type_traits>

using namespace nvcuda::wmma;

template <int M, int N, int K, class Operand, class Stored, class Sum, bool ByColumns>
__global__ void multiply(float *out)
{
    using Layout = std::conditional_t<ByColumns, col_major, row_major>;
    constexpr int STRIDE = 48;
    __shared__ alignas(32) Stored a[32 * STRIDE], b[32 * STRIDE];
    __shared__ alignas(32) Sum c[32 * STRIDE];
    auto at = [](int row, int column) {
        return ByColumns ? column * STRIDE + row : row * STRIDE + column;
    };
    for (int row = 0; row < 32; row++) {
        a[at(row, threadIdx.x)] = Stored((float)a_at(row, threadIdx.x));
        b[at(row, threadIdx.x)] = Stored((float)b_at(row, threadIdx.x));
        c[at(row, threadIdx.x)] = Sum((float)c_at(row, threadIdx.x));
    }
    __syncwarp();
    fragment<matrix_a, M, N, K, Operand, Layout> left;
    fragment<matrix_b, M, N, K, Operand, Layout> right;
    fragment<accumulator, M, N, K, Sum> sums;
    load_matrix_sync(left, a, STRIDE);
    load_matrix_sync(right, b, STRIDE);
    load_matrix_sync(sums, c, STRIDE, ByColumns ? mem_col_major : mem_row_major);
    mma_sync(sums, left, right, sums);
    store_matrix_sync(c, sums, STRIDE, ByColumns ? mem_col_major : mem_row_major);
    __syncwarp();
    for (int i = threadIdx.x; i < M * N; i += 32) {
        out[i] = (float)c[at(i / N, i % N)];
    }
}

// Fills and reads the fragments element by element, where an A100 keeps them.
__global__ void index_fragments(float *out)
{
    fragment<matrix_a, 16, 16, 16, half, row_major> left;
    fragment<matrix_b, 16, 16, 16, half, col_major> right;
    fragment<accumulator, 16, 16, 16, float> sums;
    int line = threadIdx.x / 4, pair = threadIdx.x % 4 * 2;
    for (int i = 0; i < 16; i++) {
        left.x[i] = a_at(line + (i & 2) * 4, pair + (i & 1) + (i & 4) * 2);
        right.x[i] = b_at(pair + (i & 1) + (i & 2) * 4, line + (i & 4) * 2);
        sums.x[i % 8] = c_at(line + (i & 2) * 4, pair + (i & 1) + (i & 4) * 2);
    }
    mma_sync(sums, left, right, sums);
    for (int i = 0; i < 8; i++) {
        out[(line + (i & 2) * 4) * 16 + pair + (i & 1) + (i & 4) * 2] = sums.x[i];
    }
}

template <int M, int N, int K, class Operand, class Stored, class Sum> void check(const char *name)
{
    check_product(name, multiply<M, N, K, Operand, Stored, Sum, false>, 32, M, N, K);
    check_product(name, multiply<M, N, K, Operand, Stored, Sum, true>, 32, M, N, K);
}

template <class Operand, class Sum> void check_shapes(const char *name)
{
    check<16, 16, 16, Operand, Operand, Sum>(name);
    check<32, 8, 16, Operand, Operand, Sum>(name);
    check<8, 32, 16, Operand, Operand, Sum>(name);
}

int main()
{
    check_shapes<half, float>("f16 into f32");
    check_shapes<half, half>("f16 into f16");
    check_shapes<nv_bfloat16, float>("bf16");
    check_shapes<signed char, int>("s8");
    check<16, 16, 8, precision::tf32, float, float>("tf32");
    check<8, 8, 4, double, double, double>("f64");
    check_product("indexed", index_fragments, 32, 16, 16, 16);
}
