/* Copies and memsets. As with unified addressing, the pointers decide the direction. */
#include "cudart/context.h"

#include <string.h>
#include <sys/param.h>

/* Pieces of this size stay in the processor's cache between the two copies. */
enum { PIECE_BYTES = 1 << 20 };

static cudaError_t copy_staged(char *to, const char *from, size_t size, cudaStream_t stream)
{
    cudaError_t error = cudaSuccess;
    context_lock();
    for (size_t done = 0; done < size && !error; done += PIECE_BYTES) {
        size_t piece = MIN(size - done, PIECE_BYTES);
        if (is_device_address(to)) {
            memcpy(context_staging(), from + done, piece);
            error = CALL(CALL_WRITE, stream, NULL, (uintptr_t)to + done, piece);
        } else {
            error = CALL(CALL_READ, stream, NULL, (uintptr_t)from + done, piece);
            memcpy(to + done, context_staging(), error ? 0 : piece);
        }
    }
    context_unlock();
    return error;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    bool wants_device_target = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
    bool wants_device_source = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
    if (size == 0) {
        return cudaSuccess;
    }
    if (!to || !from || (wants_device_target && !is_device_address(to)) ||
        (wants_device_source && !is_device_address(from))) {
        return context_note(cudaErrorInvalidValue);
    }
    if (is_device_address(to)) {
        return is_device_address(from)
                   ? CALL(CALL_COPY, stream, NULL, (uintptr_t)to, (uintptr_t)from, size)
                   : copy_staged(to, from, size, stream);
    }
    cudaError_t error = cudaSuccess;
    if (is_device_address(from)) {
        error = copy_staged(to, from, size, stream);
    } else {
        memmove(to, from, size);
    }
    return error ? error
                 : cudaStreamSynchronize(stream); /* a copy to pageable memory always waits */
}

/* Only a copy within the device returns before it is done. */
static cudaError_t finish(cudaError_t error, enum cudaMemcpyKind kind)
{
    return error || kind == cudaMemcpyDeviceToDevice ? error : cudaStreamSynchronize(NULL);
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
    return finish(cudaMemcpyAsync(to, from, size, kind, NULL), kind);
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                              size_t width, size_t height, enum cudaMemcpyKind kind,
                              cudaStream_t stream)
{
    cudaError_t error =
        context_note(width > MIN(to_pitch, from_pitch) ? cudaErrorInvalidPitchValue : cudaSuccess);
    for (size_t row = 0; row < height && !error; row++) {
        error = cudaMemcpyAsync((char *)to + row * to_pitch, (const char *)from + row * from_pitch,
                                width, kind, stream);
    }
    return error;
}

cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                         size_t width, size_t height, enum cudaMemcpyKind kind)
{
    return finish(cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, NULL),
                  kind);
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
    return finish(cudaMemcpyToSymbolAsync(symbol, from, size, offset, kind, NULL), kind);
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
    return finish(cudaMemcpyFromSymbolAsync(to, symbol, size, offset, kind, NULL), kind);
}

cudaError_t cudaMemsetAsync(void *pointer, int value, size_t size, cudaStream_t stream)
{
    return size ? CALL(CALL_FILL, stream, NULL, (uintptr_t)pointer, (uint8_t)value, size)
                : cudaSuccess;
}

cudaError_t cudaMemset(void *pointer, int value, size_t size)
{
    return cudaMemsetAsync(pointer, value, size, NULL);
}

cudaError_t cudaMemset2DAsync(void *pointer, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream)
{
    cudaError_t error = cudaSuccess;
    for (size_t row = 0; row < height && !error; row++) {
        error = cudaMemsetAsync((char *)pointer + row * pitch, value, width, stream);
    }
    return error;
}

cudaError_t cudaMemset2D(void *pointer, size_t pitch, int value, size_t width, size_t height)
{
    return cudaMemset2DAsync(pointer, pitch, value, width, height, NULL);
}
