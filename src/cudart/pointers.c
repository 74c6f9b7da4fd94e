/* Questions about memory, and advice on where it should lie. */
#include "cudart/work.h"

/* Such memory stays out of the device's sight: its copies are not followed, and see below. */
cudaError_t cudaHostRegister(void *pointer, size_t size, unsigned flags)
{
    return CALL(CALL_NOTE_UNCHECKED, 0, NULL, UNCHECKED_STREAM_ORDER);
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
    uint64_t results[3] = {0};
    cudaError_t error = is_device_address(pointer)
                            ? CALL(CALL_DESCRIBE_ADDRESS, 0, results, (uintptr_t)pointer)
                            : cudaSuccess;
    if (results[2]) {
        switch (results[0]) {
        case REGION_PINNED: attributes->type = cudaMemoryTypeHost; break;
        case REGION_MANAGED: attributes->type = cudaMemoryTypeManaged; break;
        default: attributes->type = cudaMemoryTypeDevice; break;
        }
        attributes->devicePointer = (void *)pointer;
        attributes->hostPointer = attributes->type == cudaMemoryTypeDevice ? NULL : (void *)pointer;
    }
    return error;
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total)
{
    uint64_t results[3];
    cudaError_t error = CALL(CALL_DESCRIBE_DEVICE, 0, results, 0);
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

/* Managed memory has one home here, so advice only needs to be about such memory. */
static cudaError_t check_managed(const void *pointer, size_t size)
{
    uint64_t region[3] = {0};
    cudaError_t error = CALL(CALL_DESCRIBE_ADDRESS, 0, region, (uintptr_t)pointer);
    return error ? error
                 : context_require(region[0] == REGION_MANAGED &&
                                       range_holds(region[2], (uintptr_t)pointer - region[1], size),
                                   cudaErrorInvalidValue);
}

static cudaError_t advise_in_stream(const void *pointer, size_t size, cudaStream_t handle)
{
    Stream *stream = NULL;
    cudaError_t error = stream_use(handle, &stream);
    return error ? error : check_managed(pointer, size);
}

cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void *pointer, size_t size,
                                     unsigned flags)
{
    return advise_in_stream(pointer, size, stream);
}

#if CUDART_VERSION >= 13000
cudaError_t cudaMemPrefetchAsync(const void *pointer, size_t size, struct cudaMemLocation place,
                                 unsigned flags, cudaStream_t stream)
#else
cudaError_t cudaMemPrefetchAsync(const void *pointer, size_t size, int place, cudaStream_t stream)
#endif
{
    return advise_in_stream(pointer, size, stream);
}

#if CUDART_VERSION >= 13000
cudaError_t cudaMemAdvise(const void *pointer, size_t size, enum cudaMemoryAdvise advice,
                          struct cudaMemLocation place)
#else
cudaError_t cudaMemAdvise(const void *pointer, size_t size, enum cudaMemoryAdvise advice, int place)
#endif
{
    return check_managed(pointer, size);
}
