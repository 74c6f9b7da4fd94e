/* The driver's allocations, copies and memsets. */
#include "cudart/copy.h"
#include "cudart/driver.h"

static cudaError_t fill(CUdeviceptr address, unsigned value, unsigned size, size_t count,
                        CUstream stream)
{
    return fill_submit(&(struct cudaMemsetParams){as_pointer(address), 0, value, size, count, 1},
                       stream);
}

static cudaError_t fill_and_finish(CUdeviceptr address, unsigned value, unsigned size, size_t count)
{
    return fill_finish(fill(address, value, size, count, NULL), as_pointer(address));
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size)
{
    return size ? AS_DRIVER(cudaMalloc((void **)address, size)) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags)
{
    return AS_DRIVER(cudaMallocManaged((void **)address, size, flags));
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream)
{
    return AS_DRIVER(cudaMallocAsync((void **)address, size, stream));
}

CUresult cuMemAllocHost(void **pointer, size_t size)
{
    return AS_DRIVER(cudaMallocHost(pointer, size));
}

CUresult cuMemHostAlloc(void **pointer, size_t size, unsigned flags)
{
    return AS_DRIVER(cudaHostAlloc(pointer, size, flags));
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *pointer, unsigned flags)
{
    return AS_DRIVER(cudaHostGetDevicePointer((void **)address, pointer, flags));
}

CUresult cuMemFree(CUdeviceptr address)
{
    return AS_DRIVER(cudaFree(as_pointer(address)));
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    return AS_DRIVER(cudaFreeAsync(as_pointer(address), stream));
}

CUresult cuMemFreeHost(void *pointer)
{
    return AS_DRIVER(cudaFreeHost(pointer));
}

CUresult cuMemGetInfo(size_t *available, size_t *total)
{
    return AS_DRIVER(cudaMemGetInfo(available, total));
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size)
{
    return AS_DRIVER(cudaMemcpy(as_pointer(to), as_pointer(from), size, cudaMemcpyDefault));
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size)
{
    return AS_DRIVER(cudaMemcpy(as_pointer(to), from, size, cudaMemcpyHostToDevice));
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size)
{
    return AS_DRIVER(cudaMemcpy(to, as_pointer(from), size, cudaMemcpyDeviceToHost));
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t size)
{
    return AS_DRIVER(cudaMemcpy(as_pointer(to), as_pointer(from), size, cudaMemcpyDeviceToDevice));
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    return AS_DRIVER(
        cudaMemcpyAsync(as_pointer(to), as_pointer(from), size, cudaMemcpyDefault, stream));
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
    return AS_DRIVER(cudaMemcpyAsync(as_pointer(to), from, size, cudaMemcpyHostToDevice, stream));
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
    return AS_DRIVER(cudaMemcpyAsync(to, as_pointer(from), size, cudaMemcpyDeviceToHost, stream));
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    return AS_DRIVER(
        cudaMemcpyAsync(as_pointer(to), as_pointer(from), size, cudaMemcpyDeviceToDevice, stream));
}

CUresult cuMemsetD8(CUdeviceptr address, unsigned char value, size_t count)
{
    return AS_DRIVER(fill_and_finish(address, value, sizeof value, count));
}

CUresult cuMemsetD16(CUdeviceptr address, unsigned short value, size_t count)
{
    return AS_DRIVER(fill_and_finish(address, value, sizeof value, count));
}

CUresult cuMemsetD32(CUdeviceptr address, unsigned value, size_t count)
{
    return AS_DRIVER(fill_and_finish(address, value, sizeof value, count));
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t count, CUstream stream)
{
    return AS_DRIVER(fill(address, value, sizeof value, count, stream));
}

CUresult cuMemsetD16Async(CUdeviceptr address, unsigned short value, size_t count, CUstream stream)
{
    return AS_DRIVER(fill(address, value, sizeof value, count, stream));
}

CUresult cuMemsetD32Async(CUdeviceptr address, unsigned value, size_t count, CUstream stream)
{
    return AS_DRIVER(fill(address, value, sizeof value, count, stream));
}
