/*
 * A "library" is a module that belongs to no context, and its "kernels" are that module's
 * functions. With one device and one memory, they are the same things under other names.
 */
#include "cudart/driver.h"
#include "cudart/registry.h"

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *options,
                           void **values, unsigned count, CUlibraryOption *advice,
                           void **advice_values, unsigned advice_count)
{
    return cuModuleLoadDataEx((CUmodule *)library, image, count, options, values);
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *options,
                               void **values, unsigned count, CUlibraryOption *advice,
                               void **advice_values, unsigned advice_count)
{
    return cuModuleLoad((CUmodule *)library, path);
}

/* Finalisers call this at any time, so it must not count as a wait. */
CUresult cuLibraryUnload(CUlibrary library)
{
    return library ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library)
{
    *module = (CUmodule)library;
    return library ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
    return cuModuleGetFunction((CUfunction *)kernel, (CUmodule)library, name);
}

CUresult cuLibraryGetGlobal(CUdeviceptr *address, size_t *size, CUlibrary library, const char *name)
{
    return cuModuleGetGlobal(address, size, (CUmodule)library, name);
}

CUresult cuLibraryGetKernelCount(unsigned *count, CUlibrary library)
{
    if (!library) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    *count = registry_list_kernels((Module *)library, NULL, 0);
    return CUDA_SUCCESS;
}

CUresult cuLibraryEnumerateKernels(CUkernel *kernels, unsigned room, CUlibrary library)
{
    if (!library) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    registry_list_kernels((Module *)library, (const void **)kernels, room);
    return CUDA_SUCCESS;
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel)
{
    *function = (CUfunction)kernel;
    return kernel ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel kernel,
                              CUdevice device)
{
    return device ? CUDA_ERROR_INVALID_DEVICE
                  : cuFuncGetAttribute(value, attribute, (CUfunction)kernel);
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel,
                              CUdevice device)
{
    return device ? CUDA_ERROR_INVALID_DEVICE
                  : cuFuncSetAttribute((CUfunction)kernel, attribute, value);
}

/* The runtime has had these since CUDA 12.8. Its errors and options have the driver's numbers. */
#if CUDART_VERSION >= 12080
static cudaError_t as_runtime(CUresult result)
{
    return context_note((cudaError_t)result);
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t *library, const void *image,
                                enum cudaJitOption *options, void **values, unsigned count,
                                enum cudaLibraryOption *advice, void **advice_values,
                                unsigned advice_count)
{
    return as_runtime(
        cuModuleLoadDataEx((CUmodule *)library, image, count, (CUjit_option *)options, values));
}

cudaError_t cudaLibraryLoadFromFile(cudaLibrary_t *library, const char *path,
                                    enum cudaJitOption *options, void **values, unsigned count,
                                    enum cudaLibraryOption *advice, void **advice_values,
                                    unsigned advice_count)
{
    return as_runtime(cuModuleLoad((CUmodule *)library, path));
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library)
{
    return as_runtime(cuLibraryUnload(library));
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t *kernel, cudaLibrary_t library, const char *name)
{
    return as_runtime(cuLibraryGetKernel(kernel, library, name));
}

cudaError_t cudaLibraryGetGlobal(void **address, size_t *size, cudaLibrary_t library,
                                 const char *name)
{
    return as_runtime(cuLibraryGetGlobal((CUdeviceptr *)address, size, library, name));
}

cudaError_t cudaLibraryGetKernelCount(unsigned *count, cudaLibrary_t library)
{
    return as_runtime(cuLibraryGetKernelCount(count, library));
}

cudaError_t cudaLibraryEnumerateKernels(cudaKernel_t *kernels, unsigned room, cudaLibrary_t library)
{
    return as_runtime(cuLibraryEnumerateKernels(kernels, room, library));
}

cudaError_t cudaKernelSetAttributeForDevice(cudaKernel_t kernel, enum cudaFuncAttribute attribute,
                                            int value, int device)
{
    cudaError_t error = cudaSetDevice(device);
    return error ? error : cudaFuncSetAttribute(kernel, attribute, value);
}
#endif
