#include "cudart/copy.h"

#include "cudart/guard.h"

#include <string.h>
#include <sys/param.h>

cudaError_t copy_staged(RuntimeCall call, char *to, const char *from, size_t size,
                        const Stream *stream)
{
    bool to_device = is_device_address(to);
    uint64_t address = (uintptr_t)(to_device ? to : from);
    uint64_t place = context_place_of(to_device ? from : to);
    if (place && size > 0) {
        return CALL(call, stream->number, NULL, address, size, place);
    }
    cudaError_t error = cudaSuccess;
    context_lock();
    for (size_t done = 0; done < size && !error; done += COPY_PIECE_BYTES) {
        size_t piece = MIN(size - done, COPY_PIECE_BYTES);
        if (to_device) {
            memcpy(context_staging(), from + done, piece);
        }
        error = CALL(call, stream->number, NULL, address + done, piece);
        if (!to_device && !error) {
            memcpy(to + done, context_staging(), piece);
        }
    }
    context_unlock();
    return error;
}

static cudaError_t copy_bytes(char *to, const char *from, size_t size, const Stream *stream)
{
    if (is_device_address(to) != is_device_address(from)) {
        return copy_staged(is_device_address(to) ? CALL_WRITE : CALL_READ, to, from, size, stream);
    }
    if (!is_device_address(to)) {
        memmove(to, from, size);
        return cudaSuccess;
    }
    uint64_t results[3] = {0};
    cudaError_t error =
        CALL(CALL_COPY, stream->number, results, (uintptr_t)to, (uintptr_t)from, size);
    if (results[0]) {
        guard_add((AddressRange){(uintptr_t)to, size});
    }
    return error;
}

static bool is_empty(struct cudaExtent extent)
{
    return !extent.width || !extent.height || !extent.depth;
}

cudaError_t copy_check(const struct cudaMemcpy3DParms *copy)
{
    enum cudaMemcpyKind kind = copy->kind;
    const void *to = copy->dstPtr.ptr;
    const void *from = copy->srcPtr.ptr;
    bool wants_device_target = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
    bool wants_device_source = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
    if (copy->srcArray || copy->dstArray) {
        return context_unsupported("CUDA arrays");
    }
    if ((unsigned)kind > cudaMemcpyDefault) {
        return context_note(cudaErrorInvalidMemcpyDirection);
    }
    if (is_empty(copy->extent)) {
        return cudaSuccess;
    }
    if (!to || !from || (wants_device_target && !is_device_address(to)) ||
        (wants_device_source && !is_device_address(from))) {
        return context_note(cudaErrorInvalidValue);
    }
    bool one_row = copy->extent.height == 1 && copy->extent.depth == 1;
    return context_require(one_row ||
                               copy->extent.width <= MIN(copy->dstPtr.pitch, copy->srcPtr.pitch),
                           cudaErrorInvalidPitchValue);
}

static char *row_start(const struct cudaPitchedPtr *box, struct cudaPos corner, size_t row,
                       size_t slice)
{
    return (char *)box->ptr + ((corner.z + slice) * box->ysize + corner.y + row) * box->pitch +
           corner.x;
}

cudaError_t copy_run(const struct cudaMemcpy3DParms *copy, const Stream *stream)
{
    struct cudaExtent extent = copy->extent;
    if (is_empty(extent)) {
        return cudaSuccess;
    }
    if (extent.width == copy->dstPtr.pitch && extent.width == copy->srcPtr.pitch) {
        extent = (struct cudaExtent){extent.width * extent.height, 1, extent.depth};
    }
    cudaError_t error = cudaSuccess;
    for (size_t slice = 0; slice < extent.depth; slice++) {
        for (size_t row = 0; row < extent.height && !error; row++) {
            error = copy_bytes(row_start(&copy->dstPtr, copy->dstPos, row, slice),
                               row_start(&copy->srcPtr, copy->srcPos, row, slice), extent.width,
                               stream);
        }
    }
    /* A copy to pageable memory always waits. */
    return error || is_device_address(copy->dstPtr.ptr) ? error : stream_wait(stream);
}

struct cudaMemcpy3DParms copy_of_rows(void *to, size_t to_pitch, const void *from,
                                      size_t from_pitch, size_t width, size_t height,
                                      enum cudaMemcpyKind kind)
{
    return (struct cudaMemcpy3DParms){.srcPtr = {(void *)from, from_pitch, width, height},
                                      .dstPtr = {to, to_pitch, width, height},
                                      .extent = {width, height, 1},
                                      .kind = kind};
}

cudaError_t cudaMemcpy3DAsync(const struct cudaMemcpy3DParms *copy, cudaStream_t stream)
{
    cudaError_t error = copy_check(copy);
    return error ? error : work_submit(&(Work){WORK_COPY, .copy = *copy}, stream);
}

static bool is_device_memory(const void *pointer)
{
    struct cudaPointerAttributes attributes;
    return !cudaPointerGetAttributes(&attributes, pointer) &&
           attributes.type == cudaMemoryTypeDevice;
}

/* Only a copy within the device returns before it is done. */
cudaError_t cudaMemcpy3D(const struct cudaMemcpy3DParms *copy)
{
    cudaError_t error = cudaMemcpy3DAsync(copy, NULL);
    if (error || is_empty(copy->extent) ||
        (is_device_memory(copy->srcPtr.ptr) && is_device_memory(copy->dstPtr.ptr))) {
        return error;
    }
    return cudaStreamSynchronize(NULL);
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                              size_t width, size_t height, enum cudaMemcpyKind kind,
                              cudaStream_t stream)
{
    struct cudaMemcpy3DParms copy =
        copy_of_rows(to, to_pitch, from, from_pitch, width, height, kind);
    return cudaMemcpy3DAsync(&copy, stream);
}

cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                         size_t width, size_t height, enum cudaMemcpyKind kind)
{
    struct cudaMemcpy3DParms copy =
        copy_of_rows(to, to_pitch, from, from_pitch, width, height, kind);
    return cudaMemcpy3D(&copy);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    return cudaMemcpy2DAsync(to, size, from, size, size, 1, kind, stream);
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
    return cudaMemcpy2D(to, size, from, size, size, 1, kind);
}

cudaError_t cudaMemcpyToSymbolAsync(const void *symbol, const void *from, size_t size,
                                    size_t offset, enum cudaMemcpyKind kind, cudaStream_t stream)
{
    void *to = NULL;
    cudaError_t error = cudaGetSymbolAddress(&to, symbol);
    return error ? error : cudaMemcpyAsync((char *)to + offset, from, size, kind, stream);
}

cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *from, size_t size, size_t offset,
                               enum cudaMemcpyKind kind)
{
    void *to = NULL;
    cudaError_t error = cudaGetSymbolAddress(&to, symbol);
    return error ? error : cudaMemcpy((char *)to + offset, from, size, kind);
}

cudaError_t cudaMemcpyFromSymbolAsync(void *to, const void *symbol, size_t size, size_t offset,
                                      enum cudaMemcpyKind kind, cudaStream_t stream)
{
    void *from = NULL;
    cudaError_t error = cudaGetSymbolAddress(&from, symbol);
    return error ? error : cudaMemcpyAsync(to, (char *)from + offset, size, kind, stream);
}

cudaError_t cudaMemcpyFromSymbol(void *to, const void *symbol, size_t size, size_t offset,
                                 enum cudaMemcpyKind kind)
{
    void *from = NULL;
    cudaError_t error = cudaGetSymbolAddress(&from, symbol);
    return error ? error : cudaMemcpy(to, (char *)from + offset, size, kind);
}
