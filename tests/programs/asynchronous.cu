// usage: asynchronous CASE WAITS. Each case copies a ramp through shared memory and checks it;
// with WAITS = 0 it leaves out the wait that makes it right.
#include <cooperative_groups.h>
#include <cstdio>
#include <cuda.h>
#include <cuda/barrier>
#include <cuda_pipeline.h>
#include <string>

namespace groups = cooperative_groups;
using Barrier = cuda::barrier<cuda::thread_scope_block>;
constexpr int THREADS = 64;
constexpr int COUNT = 4 * THREADS;

#pragma nv_diag_suppress static_var_with_dynamic_init

// Two stages are in flight; the wait leaves only the later one so.
__global__ void pipeline(const int *in, int *out, bool waits)
{
    __shared__ int stages[2][THREADS];
    int own = threadIdx.x;
    int other = THREADS - 1 - own;
    __pipeline_memcpy_async(&stages[0][own], &in[own], sizeof(int));
    __pipeline_commit();
    for (int step = 0; step < 4; step++) {
        if (step < 3) {
            __pipeline_memcpy_async(&stages[(step + 1) % 2][own], &in[(step + 1) * THREADS + own],
                                    sizeof(int));
        }
        __pipeline_commit();
        __pipeline_wait_prior(waits ? 1 : 2);
        __syncthreads();
        out[step * THREADS + other] = stages[step % 2][other];
        __syncthreads();
    }
}

__global__ void bulk(const int *in, int *out, bool waits)
{
    __shared__ alignas(16) int tile[COUNT];
    __shared__ Barrier barrier;
    if (threadIdx.x == 0) {
        init(&barrier, THREADS);
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        cuda::memcpy_async(tile, in, cuda::aligned_size_t<16>(sizeof tile), barrier);
    }
    if (waits) {
        barrier.arrive_and_wait();
    }
    __syncthreads();
    for (int i = threadIdx.x; i < COUNT; i += THREADS) {
        out[i] = tile[i];
    }
}

// The 8 x 32 tile is loaded with a 128-byte swizzle, which the threads undo by hand.
__global__ void tensor(const __grid_constant__ CUtensorMap map, int *out, bool waits)
{
    __shared__ alignas(1024) int tile[COUNT];
    __shared__ Barrier barrier;
    if (threadIdx.x == 0) {
        init(&barrier, 1);
        cuda::device::experimental::cp_async_bulk_tensor_2d_global_to_shared(tile, &map, 0, 0,
                                                                             barrier);
        auto token = cuda::device::barrier_arrive_tx(barrier, 1, sizeof tile);
        if (waits) {
            barrier.wait(std::move(token));
        }
    }
    __syncthreads();
    for (int i = threadIdx.x; i < COUNT; i += THREADS) {
        out[i] = tile[i ^ i / 32 * 4];
    }
}

__global__ void __cluster_dims__(4) cluster(const int *in, int *out, bool waits)
{
    __shared__ int part[THREADS];
    groups::cluster_group group = groups::this_cluster();
    int next = (group.block_rank() + 1) % 4;
    part[threadIdx.x] = in[blockIdx.x * THREADS + threadIdx.x];
    if (waits) {
        group.sync();
    }
    out[next * THREADS + threadIdx.x] = group.map_shared_rank(part, next)[threadIdx.x];
    group.sync();
}

__device__ int relay[COUNT];

__global__ void grid(const int *in, int *out, bool waits)
{
    int own = blockIdx.x * THREADS + threadIdx.x;
    relay[own] = in[own];
    if (waits) {
        groups::this_grid().sync();
    }
    out[COUNT - 1 - own] = relay[COUNT - 1 - own];
}

static CUtensorMap describe(int *in)
{
    CUtensorMap map;
    const cuuint64_t sizes[] = {32, 8};
    const cuuint64_t strides[] = {32 * sizeof(int)};
    const cuuint32_t box[] = {32, 8};
    const cuuint32_t steps[] = {1, 1};
    cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, in, sizes, strides, box, steps,
                           CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                           CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return map;
}

int main(int, char **arguments)
{
    std::string name = arguments[1];
    bool waits = atoi(arguments[2]);
    int *in;
    int *out;
    cudaMallocManaged(&in, COUNT * sizeof(int));
    cudaMallocManaged(&out, COUNT * sizeof(int));
    for (int i = 0; i < COUNT; i++) {
        in[i] = i;
    }
    void *parameters[] = {&in, &out, &waits};
    if (name == "pipeline") {
        pipeline<<<1, THREADS>>>(in, out, waits);
    } else if (name == "bulk") {
        bulk<<<1, THREADS>>>(in, out, waits);
    } else if (name == "tensor") {
        tensor<<<1, THREADS>>>(describe(in), out, waits);
    } else if (name == "cluster") {
        cluster<<<4, THREADS>>>(in, out, waits);
    } else {
        cudaLaunchCooperativeKernel(grid, 4, THREADS, parameters);
    }
    cudaDeviceSynchronize();
    return memcmp(in, out, COUNT * sizeof(int)) != 0;
}
