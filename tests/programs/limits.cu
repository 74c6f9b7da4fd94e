// What a GPU refuses: too many registers, large clusters, and more heap or stack than it has.
#include "check.cuh"

#include <cuda.h>

constexpr int LIVE = 96;

// All of `live` is needed at once, so it takes that many registers unless it is spilled.
__device__ __forceinline__ void keep_many(int *x, int rounds)
{
    int live[LIVE];
#pragma unroll
    for (int i = 0; i < LIVE; i++) {
        live[i] = x[i];
    }
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int i = 0; i < LIVE; i++) {
            live[i] = live[i] * round + live[(i + 1) % LIVE];
        }
    }
    x[LIVE + blockIdx.x * blockDim.x + threadIdx.x] = live[0];
}

__global__ void hungry(int *x, int rounds)
{
    keep_many(x, rounds);
}

__global__ void __launch_bounds__(1024) bounded(int *x, int rounds)
{
    keep_many(x, rounds);
}

__global__ void nothing()
{
}

// Every thread holds its memory only briefly, but on a GPU they do so together.
__global__ void borrow(size_t bytes, int times)
{
    for (int i = 0; i < times; i++) {
        volatile char *memory = (char *)malloc(bytes);
        memory[0] = 1;
        free((char *)memory);
    }
}

__global__ void borrow_when_free(size_t bytes)
{
    void *memory = nullptr;
    while (!(memory = malloc(bytes))) {
    }
    free(memory);
}

__device__ __noinline__ int descend(int depth, const int *above)
{
    int here[16];
    for (int i = 0; i < 16; i++) {
        here[i] = above[i] + 1;
    }
    return depth ? descend(depth - 1, here) + here[depth % 16] : 0;
}

__global__ void recurse(int *x, int depth)
{
    x[0] = descend(depth, x);
}

// Three warpgroups start with 168 registers each.
template <int CONSUMER> __global__ void __launch_bounds__(384, 1) share_out(int *x)
{
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x < 128) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(CONSUMER));
        x[blockIdx.x * blockDim.x + threadIdx.x] = 1;
    }
#endif
}

static void registers(char **arguments, int *x)
{
    cudaFuncAttributes many, few;
    OK(cudaFuncGetAttributes(&many, hungry));
    OK(cudaFuncGetAttributes(&few, bounded));
    EXPECT(few.numRegs <= 64 && few.maxThreadsPerBlock == 1024 && few.localSizeBytes > 0);
#ifdef CAPPED
    EXPECT(many.numRegs <= CAPPED);
    hungry<<<1, 1024>>>(x, 1);
#else
    int most = 16384 / ((many.numRegs + 7) / 8 * 256) * 128, blocks = 0, grid = 0, block = 0;
    EXPECT(many.numRegs > LIVE && many.maxThreadsPerBlock == most);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, hungry, 128, 0));
    OK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, hungry));
    EXPECT(blocks == most / 128 && block == most);
    hungry<<<1, most + asked(arguments, "registers")>>>(x, 1);
    bounded<<<1, 1024>>>(x, 1);
    if (asked(arguments, "cooperative")) {
        int rounds = 1;
        void *both[] = {&x, &rounds};
        EXPECT(cudaLaunchCooperativeKernel((void *)hungry, grid + 1, most, both) ==
               cudaErrorCooperativeLaunchTooLarge);
    }
#endif
}

static void launch_cluster(unsigned size)
{
    cudaLaunchAttribute cluster = {};
    cluster.id = cudaLaunchAttributeClusterDimension;
    cluster.val.clusterDim = {size, 1, 1};
    cudaLaunchConfig_t config = {size, 32, 0, 0, &cluster, 1};
    cudaLaunchKernelEx(&config, nothing);
}

static void hopper(char **arguments, int *x)
{
    launch_cluster(8);
    OK(cudaFuncSetAttribute(nothing, cudaFuncAttributeNonPortableClusterSizeAllowed,
                            !asked(arguments, "large-cluster")));
    launch_cluster(16);
    (asked(arguments, "setmaxnreg") ? share_out<240> : share_out<232>)<<<2, 384>>>(x);
}

static void heap(char **arguments)
{
    constexpr size_t MIB = 1 << 20;
    if (asked(arguments, "larger-heap")) {
        OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 * MIB));
        borrow<<<16, 1>>>(MIB, 1);
    }
    borrow<<<asked(arguments, "heap") ? 16 : 4, 1>>>(MIB, 20);
    borrow_when_free<<<16, 1>>>(4 * MIB);
    OK(cudaDeviceSynchronize());
    EXPECT(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 64 * MIB) == cudaErrorInvalidValue);
}

static void stack(char **arguments, int *x)
{
    recurse<<<1, 1>>>(x, 3);
    if (!asked(arguments, "stack")) {
        OK(cudaDeviceSetLimit(cudaLimitStackSize, 32 << 10));
    }
    recurse<<<1, 1>>>(x, 100);
}

static void load_text(const char *version, const char *target, const char *body)
{
    char ptx[256];
    CUmodule module;
    CUfunction function;
    snprintf(ptx, sizeof ptx, ".version %s\n.target %s\n.address_size 64\n.entry k {%s ret;}\n",
             version, target, body);
    cuModuleLoadData(&module, ptx);
    cuModuleGetFunction(&function, module, "k");
}

int main(int, char **arguments)
{
    cudaDeviceProp device;
    int *x = device_ints();
    OK(cudaGetDeviceProperties(&device, 0));
    OK(cudaMemset(x, 0, BYTES));
    registers(arguments, x);
    if (device.major >= 9 || asked(arguments, "cluster")) {
        hopper(arguments, x);
    }
    heap(arguments);
    stack(arguments, x);
    load_text(asked(arguments, "future") ? "99.0" : "7.8",
              asked(arguments, "target") ? "sm_90" : "sm_80",
              asked(arguments, "syntax") ? "add.s32 ,;" : "");
    OK(cudaDeviceSynchronize());
}
