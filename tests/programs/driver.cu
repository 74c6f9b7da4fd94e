#include "check.cuh"

#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>

static const char ptx[] = R"(
.version 7.0
.target sm_80
.address_size 64
.global .u32 offset = 100;
.visible .entry add_offset(.param .u32 value, .param .u64 data) {
    .reg .u32 %r<4>;
    .reg .u64 %rd<3>;
    ld.param.u32 %r0, [value];
    ld.param.u64 %rd0, [data];
    mov.u32 %r1, %tid.x;
    mad.wide.u32 %rd1, %r1, 4, %rd0;
    ld.global.u32 %r2, [offset];
    add.u32 %r0, %r0, %r2;
    red.global.add.u32 [%rd1], %r0;
    ret;
})";

static void modules()
{
    CUmodule module;
    CUfunction function;
    CUdeviceptr offset;
    struct {
        int value;
        CUdeviceptr data;
    } packed = {1, 0};
    size_t size = sizeof packed;
    OK(cuModuleLoadData(&module, ptx));
    OK(cuModuleGetFunction(&function, module, "add_offset"));
    OK(cuMemAlloc(&packed.data, 32 * sizeof(int)));
    OK(cuMemsetD32(packed.data, 70000, 32));
    void *arguments[] = {&packed.value, &packed.data};
    OK(cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, nullptr, arguments, nullptr));

    int twenty = 20, result[32];
    OK(cuModuleGetGlobal(&offset, nullptr, module, "offset"));
    OK(cuMemcpyHtoD(offset, &twenty, sizeof twenty));
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    OK(cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, extra));
    OK(cuMemcpyDtoH(result, packed.data, sizeof result));
    EXPECT(result[0] == 70122 && result[31] == 70122);

    EXPECT(cuModuleGetGlobal(&offset, nullptr, module, "absent") == CUDA_ERROR_NOT_FOUND);
    OK(cudaGetLastError());
    OK(cuMemFree(packed.data));
    OK(cuModuleUnload(module));
}

struct Tiling {
    char *address = (char *)device_ints();
    CUtensorMapDataType type = CU_TENSOR_MAP_DATA_TYPE_INT32;
    cuuint32_t rank = 2;
    cuuint64_t sizes[2] = {64, 32};
    cuuint64_t stride = 256;
    cuuint32_t box[2] = {16, 8};
    cuuint32_t steps[2] = {1, 1};
    CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_64B;
    CUtensorMapFloatOOBfill fill = CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;
};

static CUresult encode(const Tiling &tiling)
{
    void *function = nullptr;
    alignas(64) CUtensorMap map;
    OK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000,
                                        cudaEnableDefault));
    return ((PFN_cuTensorMapEncodeTiled_v12000)function)(
        &map, tiling.type, tiling.rank, tiling.address, tiling.sizes, &tiling.stride, tiling.box,
        tiling.steps, CU_TENSOR_MAP_INTERLEAVE_NONE, tiling.swizzle,
        CU_TENSOR_MAP_L2_PROMOTION_NONE, tiling.fill);
}

#define EXPECT_REFUSED(change)                                                                     \
    do {                                                                                           \
        Tiling tiling;                                                                             \
        tiling.change;                                                                             \
        EXPECT(encode(tiling) == CUDA_ERROR_INVALID_VALUE);                                        \
    } while (0)

static void tensor_maps()
{
    OK(encode(Tiling()));
    EXPECT_REFUSED(address += 8);
    EXPECT_REFUSED(rank = 0);
    EXPECT_REFUSED(sizes[1] = 0);
    EXPECT_REFUSED(stride = 260);
    EXPECT_REFUSED(box[0] = 6);
    EXPECT_REFUSED(box[1] = 257);
    EXPECT_REFUSED(steps[1] = 9);
    EXPECT_REFUSED(swizzle = CU_TENSOR_MAP_SWIZZLE_32B);
    EXPECT_REFUSED(fill = CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA);
}

// Images of 4 by 8 pixels with 32 channels, whose last row is read from a border of one on.
static CUresult encode_wide(CUtensorMap *map, int *images, int upper, CUtensorMapSwizzle swizzle)
{
    cuuint64_t sizes[4] = {32, 8, 4, 2}, strides[3] = {128, 1024, 4096};
    cuuint32_t steps[4] = {1, 1, 1, 1};
    return cuTensorMapEncodeIm2colWide(
        map, CU_TENSOR_MAP_DATA_TYPE_INT32, 4, images, sizes, strides, -1, upper, 32, 9, steps,
        CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_IM2COL_WIDE_MODE_W, swizzle,
        CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

__global__ void load_wide(const __grid_constant__ CUtensorMap map, int *pixels)
{
#if __CUDA_ARCH__ >= 1000
    __shared__ alignas(1024) int tile[11][32];
    __shared__ uint64_t full;
    asm volatile("{ .reg .pred done; mbarrier.init.shared.b64 [%1], 1; fence.proxy.async;"
                 "mbarrier.arrive.expect_tx.shared.b64 _, [%1], 1408;"
                 "cp.async.bulk.tensor.4d.shared::cta.global.im2col::w.mbarrier::complete_tx::bytes"
                 " [%0], [%2, {0, -1, 3, 0}], [%1], {2, 0};"
                 "AGAIN: mbarrier.try_wait.parity.shared.b64 done, [%1], 0; @!done bra AGAIN; }"
                 :
                 : "r"((unsigned)__cvta_generic_to_shared(tile)),
                   "r"((unsigned)__cvta_generic_to_shared(&full)), "l"(&map)
                 : "memory");
    for (int i = 0; i < 11; i++) {
        pixels[i] = tile[i][i % 8 * 4];
    }
#endif
}

static void wide_tensor_maps()
{
    int *images, *pixels;
    OK(cudaMallocManaged(&images, 8192));
    OK(cudaMallocManaged(&pixels, 44));
    for (int i = 0; i < 2048; i++) {
        images[i] = i / 32;
    }
    alignas(64) CUtensorMap map;
    EXPECT(encode_wide(&map, images, 0, CU_TENSOR_MAP_SWIZZLE_NONE) == CUDA_ERROR_INVALID_VALUE);
    EXPECT(encode_wide(&map, images, -9, CU_TENSOR_MAP_SWIZZLE_128B) == CUDA_ERROR_INVALID_VALUE);
    OK(encode_wide(&map, images, 0, CU_TENSOR_MAP_SWIZZLE_128B));
    load_wide<<<1, 1>>>(map, pixels);
    OK(cudaDeviceSynchronize());
    const int expected[11] = {0, 24, 25, 26, 27, 28, 29, 30, 31, 0, 56};
    EXPECT(memcmp(pixels, expected, sizeof expected) == 0);
}

// Looked up by name, as programs do that must start without a driver.
static void libraries(char **words)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    EXPECT(driver && dlsym(driver, "cuLibraryLoadData") == (void *)cuLibraryLoadData);
    cudaLibrary_t library;
    cudaKernel_t kernel, listed;
    unsigned count;
    int value = 5, *data, sum;
    OK(cudaLibraryLoadData(&library, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
    OK(cudaLibraryGetKernel(&kernel, library, "add_offset"));
    OK(cuLibraryGetKernelCount(&count, library));
    OK(cuLibraryEnumerateKernels(&listed, 1, library));
    EXPECT(count == 1 && listed == kernel);
    OK(cudaMalloc(&data, sizeof sum));
    OK(cudaMemset(data, 0, sizeof sum));
    void *arguments[] = {&value, &data};
    OK(cudaLaunchKernel((const void *)kernel, 1, 1, arguments, 0, nullptr));
    OK(cudaMemcpy(&sum, data, sizeof sum, cudaMemcpyDeviceToHost));
    EXPECT(sum == 105);
    OK(cudaLibraryUnload(library));

    void *lacking;
    OK(cuGetProcAddress("cuArrayDestroy", &lacking, 12000, 0, nullptr));
    EXPECT(lacking && lacking == dlsym(driver, "cuArrayDestroy"));
    if (asked(words, "unknown-call")) {
        ((CUresult(*)(CUarray))lacking)(nullptr);
    }
}

int main(int, char **arguments)
{
    CUdevice device;
    CUcontext context, current;
    OK(cuInit(0));
    OK(cuDeviceGet(&device, 0));
    OK(cuDevicePrimaryCtxRetain(&context, device));
    OK(cuCtxSetCurrent(context));
    OK(cuCtxGetCurrent(&current));
    EXPECT(current == context);
    modules();
    tensor_maps();
    libraries(arguments);
    if (asked(arguments, "wide")) {
        wide_tensor_maps();
    }
    if (asked(arguments, "unknown-entry")) {
        void *function;
        cudaGetDriverEntryPointByVersion("cuArrayDestroy", &function, 12000, cudaEnableDefault);
    }
}
