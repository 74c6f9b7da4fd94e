/* The driver's devices and errors. */
#include "cudart/driver.h"

#include "base/text.h"

static _Thread_local cudaError_t runtime_error;

void driver_enter(void)
{
    runtime_error = cudaGetLastError();
}

/* The two sets of errors share their numbers, but for those that only the runtime has. */
CUresult driver_leave(cudaError_t error)
{
    cudaGetLastError();
    context_note(runtime_error);
    switch (error) {
    case cudaErrorInvalidConfiguration:
    case cudaErrorInvalidPitchValue: return CUDA_ERROR_INVALID_VALUE;
    case cudaErrorInvalidSymbol:
    case cudaErrorInvalidDeviceFunction: return CUDA_ERROR_NOT_FOUND;
    default: return (CUresult)error;
    }
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
    *text = cudaGetErrorString(error == CUDA_ERROR_NOT_FOUND ? cudaErrorInvalidSymbol
                                                             : (cudaError_t)error);
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **text)
{
#define ROW(error)                                                                                 \
    {                                                                                              \
        error, #error                                                                              \
    }
    static const struct {
        CUresult error;
        const char *name;
    } names[] = {
        ROW(CUDA_SUCCESS),
        ROW(CUDA_ERROR_INVALID_VALUE),
        ROW(CUDA_ERROR_OUT_OF_MEMORY),
        ROW(CUDA_ERROR_NO_DEVICE),
        ROW(CUDA_ERROR_INVALID_DEVICE),
        ROW(CUDA_ERROR_INVALID_CONTEXT),
        ROW(CUDA_ERROR_INVALID_HANDLE),
        ROW(CUDA_ERROR_NOT_FOUND),
        ROW(CUDA_ERROR_ILLEGAL_ADDRESS),
        ROW(CUDA_ERROR_MISALIGNED_ADDRESS),
        ROW(CUDA_ERROR_LAUNCH_FAILED),
        ROW(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE),
        ROW(CUDA_ERROR_NOT_SUPPORTED),
    };
#undef ROW
    *text = "CUDA_ERROR_UNKNOWN";
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        *text = names[i].error == error ? names[i].name : *text;
    }
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags)
{
    int count = 0;
    return flags ? CUDA_ERROR_INVALID_VALUE : cuDeviceGetCount(&count);
}

CUresult cuDriverGetVersion(int *version)
{
    return AS_DRIVER(cudaDriverGetVersion(version));
}

CUresult cuDeviceGetCount(int *count)
{
    return AS_DRIVER(cudaGetDeviceCount(count));
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = 0;
    return AS_DRIVER(cudaSetDevice(ordinal));
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    if (size <= 0) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    text_format(name, (size_t)size, VGPU_NAME_PREFIX " sm_%d", context_model()->architecture);
    return AS_DRIVER(cudaSetDevice(device));
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device)
{
    size_t available = 0;
    return device ? CUDA_ERROR_INVALID_DEVICE : cuMemGetInfo(&available, bytes);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    CUresult result =
        AS_DRIVER(cudaDeviceGetAttribute(value, (enum cudaDeviceAttr)attribute, device));
    if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) {
        *value = context_count_multiprocessors(true);
    } else if (attribute == CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED) {
        *value = context_model()->has_tensor_maps;
    } else if (attribute == CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED ||
               attribute == CU_DEVICE_ATTRIBUTE_GENERIC_COMPRESSION_SUPPORTED) {
        *value = 1;
    }
    return result;
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer)
{
    return AS_DRIVER(cudaDeviceCanAccessPeer(can, device, peer));
}
