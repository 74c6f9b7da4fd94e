/* Device, pinned and managed memory. */
#include "cudart/registry.h"

#include <sys/mman.h>
#include <sys/param.h>

static cudaError_t allocate(void **pointer, size_t size, RegionKind kind)
{
    uint64_t results[3] = {0};
    cudaError_t error = size ? CALL(CALL_ALLOCATE, NULL, results, kind, size) : cudaSuccess;
    if (!error && size && kind != REGION_DEVICE) {
        error = context_map(results[0], size, results[1]);
    }
    *pointer = error ? NULL : as_pointer(results[0]);
    return error;
}

cudaError_t cudaMalloc(void **pointer, size_t size)
{
    return allocate(pointer, size, REGION_DEVICE);
}

cudaError_t cudaMallocAsync(void **pointer, size_t size, cudaStream_t stream)
{
    return allocate(pointer, size, REGION_DEVICE);
}

cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height)
{
    enum { PITCH_ALIGNMENT = 512 };
    *pitch = roundup(width, PITCH_ALIGNMENT);
    return allocate(pointer, *pitch * height, REGION_DEVICE);
}

cudaError_t cudaMallocHost(void **pointer, size_t size)
{
    return allocate(pointer, size, REGION_PINNED);
}

cudaError_t cudaHostAlloc(void **pointer, size_t size, unsigned flags)
{
    return allocate(pointer, size, REGION_PINNED);
}

cudaError_t cudaMallocManaged(void **pointer, size_t size, unsigned flags)
{
    return allocate(pointer, size, REGION_MANAGED);
}

cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream)
{
    uint64_t results[3] = {0};
    cudaError_t error =
        pointer ? CALL(CALL_FREE, stream, results, (uintptr_t)pointer) : cudaSuccess;
    if (!error && pointer && results[1] != REGION_DEVICE) {
        munmap(pointer, results[0]);
    }
    return error;
}

cudaError_t cudaFree(void *pointer)
{
    cudaError_t error = cudaDeviceSynchronize();
    return error ? error : cudaFreeAsync(pointer, NULL);
}

cudaError_t cudaFreeHost(void *pointer)
{
    return cudaFree(pointer);
}

/* Pinning only makes copies faster. Kernels cannot reach such memory here; see below. */
cudaError_t cudaHostRegister(void *pointer, size_t size, unsigned flags)
{
    return cudaSuccess;
}

cudaError_t cudaHostUnregister(void *pointer)
{
    return cudaSuccess;
}

cudaError_t cudaHostGetDevicePointer(void **device, void *host, unsigned flags)
{
    *device = host;
    return is_device_address(host)
               ? cudaSuccess
               : context_unsupported("device access to memory from cudaHostRegister");
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *pointer)
{
    *attributes = (struct cudaPointerAttributes){.type = cudaMemoryTypeUnregistered,
                                                 .hostPointer = (void *)pointer};
    uint64_t results[3];
    cudaError_t error = is_device_address(pointer)
                            ? CALL(CALL_DESCRIBE_ADDRESS, NULL, results, (uintptr_t)pointer)
                            : cudaSuccess;
    if (!error && is_device_address(pointer)) {
        attributes->type = results[0] == REGION_PINNED    ? cudaMemoryTypeHost
                           : results[0] == REGION_MANAGED ? cudaMemoryTypeManaged
                                                          : cudaMemoryTypeDevice;
        attributes->devicePointer = (void *)pointer;
        attributes->hostPointer = attributes->type == cudaMemoryTypeDevice ? NULL : (void *)pointer;
    }
    return error;
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total)
{
    uint64_t results[3];
    cudaError_t error = CALL(CALL_DESCRIBE_DEVICE, NULL, results, 0);
    *total = results[1];
    *available = results[2];
    return error;
}

cudaError_t cudaGetSymbolAddress(void **pointer, const void *symbol)
{
    uint64_t address = 0;
    uint64_t size = 0;
    cudaError_t error = registry_variable(symbol, &address, &size);
    *pointer = as_pointer(address);
    return error;
}

cudaError_t cudaGetSymbolSize(size_t *size, const void *symbol)
{
    uint64_t address = 0;
    return registry_variable(symbol, &address, size);
}
