#include "check.cuh"

__constant__ int factors[2] = {3, 5};
__device__ int total = 1;
__managed__ int shared_total;

__global__ void apply_factors()
{
    shared_total = total *= factors[0] * factors[1];
}

static void symbols()
{
    int seven = 7, result = 0;
    size_t size = 0;
    OK(cudaMemcpyToSymbol(factors, &seven, sizeof seven, sizeof(int)));
    apply_factors<<<1, 1>>>();
    OK(cudaMemcpyFromSymbol(&result, total, sizeof result));
    OK(cudaGetSymbolSize(&size, factors));
    EXPECT(result == 21 && shared_total == 21 && size == sizeof factors);
}

static cudaMemoryType type_of(const void *pointer)
{
    cudaPointerAttributes attributes;
    OK(cudaPointerGetAttributes(&attributes, pointer));
    return attributes.type;
}

static cudaError_t prefetch(const void *pointer)
{
#if CUDART_VERSION >= 13000
    return cudaMemPrefetchAsync(pointer, BYTES, cudaMemLocation{cudaMemLocationTypeDevice, 0}, 0);
#else
    return cudaMemPrefetchAsync(pointer, BYTES, 0);
#endif
}

static void pinned_and_managed()
{
    int *pinned, *mapped, *managed;
    OK(cudaHostAlloc(&pinned, BYTES, cudaHostAllocMapped));
    OK(cudaHostGetDevicePointer(&mapped, pinned, 0));
    OK(cudaMallocManaged(&managed, BYTES));
    for (int i = 0; i < COUNT; i++) {
        pinned[i] = i;
        managed[i] = -i;
    }
    OK(prefetch(managed));
    add<<<BLOCKS, THREADS>>>(managed, mapped);
    EXPECT(all_equal(managed, 0) && managed[COUNT - 1] == 0);
    EXPECT(type_of(pinned) == cudaMemoryTypeHost && type_of(managed) == cudaMemoryTypeManaged);
    EXPECT(type_of(device_ints()) == cudaMemoryTypeDevice &&
           type_of(&pinned) == cudaMemoryTypeUnregistered);
    EXPECT(prefetch(device_ints()) == cudaErrorInvalidValue);
}

static void boxes()
{
    char host[3][4][8] = {}, corner[2][2][4];
    host[2][2][7] = 1;
    cudaPitchedPtr box;
    cudaExtent whole = make_cudaExtent(8, 4, 3);
    OK(cudaMalloc3D(&box, whole));
    cudaMemcpy3DParms in = {};
    in.srcPtr = make_cudaPitchedPtr(host, 8, 8, 4);
    in.dstPtr = box;
    in.extent = whole;
    in.kind = cudaMemcpyHostToDevice;
    OK(cudaMemcpy3D(&in));
    OK(cudaMemset3D(box, 2, make_cudaExtent(5, 2, 2)));
    cudaMemcpy3DParms out = {};
    out.srcPtr = box;
    out.srcPos = make_cudaPos(4, 1, 1);
    out.dstPtr = make_cudaPitchedPtr(corner, 4, 4, 2);
    out.extent = make_cudaExtent(4, 2, 2);
    out.kind = cudaMemcpyDeviceToHost;
    OK(cudaMemcpy3D(&out));
    const char expected[2][2][4] = {{{2}, {}}, {{}, {0, 0, 0, 1}}};
    EXPECT(memcmp(corner, expected, sizeof corner) == 0);
    EXPECT(cudaMemcpy2D(box.ptr, box.pitch, host, 4, 8, 2, cudaMemcpyDefault) ==
           cudaErrorInvalidPitchValue);
}

static void pools()
{
    cudaMemPool_t pool;
    unsigned long long threshold = 1 << 20, found = 0;
    int *x;
    OK(cudaDeviceGetDefaultMemPool(&pool, 0));
    OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
    OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &found));
    OK(cudaMallocFromPoolAsync(&x, BYTES, pool, 0));
    set<<<BLOCKS, THREADS>>>(x, 4);
    EXPECT(found == threshold && all_equal(x, 4));
    OK(cudaFreeAsync(x, 0));
}

static void reset(bool uses_old_memory)
{
    int *x = device_ints();
    size_t before, after, all, stack;
    OK(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
    OK(cudaDeviceGetLimit(&stack, cudaLimitStackSize));
    OK(cudaMemGetInfo(&before, &all));
    OK(cudaDeviceReset());
    OK(cudaMemGetInfo(&after, &all));
    EXPECT(stack == 4096 && after >= before + BYTES);
    x = uses_old_memory ? x : device_ints();
    set<<<BLOCKS, THREADS>>>(x, 6);
    EXPECT(all_equal(x, 6));
}

int main(int, char **arguments)
{
    symbols();
    pinned_and_managed();
    boxes();
    pools();
    reset(asked(arguments, "use-after-reset"));
    if (asked(arguments, "registered")) {
        static int pageable[COUNT];
        int *mapped;
        OK(cudaHostRegister(pageable, BYTES, cudaHostRegisterMapped));
        cudaHostGetDevicePointer(&mapped, pageable, 0);
    }
}
