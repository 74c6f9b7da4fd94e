// CuTe in C++, from CUTLASS's headers. Each block reverses one row in shared memory.
#include <cute/tensor.hpp>

constexpr int COLS = 128;

__global__ void mirror(const float *x, float *y, int rows)
{
    using namespace cute;
    __shared__ float memory[COLS];
    auto layout = make_layout(make_shape(rows, Int<COLS>{}), LayoutRight{});
    auto row = make_tensor(make_gmem_ptr(x), layout)(blockIdx.x, _);
    auto held = make_tensor(make_smem_ptr(memory), Int<COLS>{});
    auto threads = make_layout(Int<COLS>{});
    copy(local_partition(row, threads, threadIdx.x), local_partition(held, threads, threadIdx.x));
    __syncthreads();
    y[blockIdx.x * COLS + threadIdx.x] = 2 * held(COLS - 1 - threadIdx.x);
}

extern "C" void solve(const float *x, float *y, int rows)
{
    mirror<<<rows, COLS>>>(x, y, rows);
}
