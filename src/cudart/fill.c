/* Memsets. */
#include "cudart/copy.h"

cudaError_t fill_check(const struct cudaMemsetParams *fill)
{
    unsigned size = fill->elementSize;
    return context_require((size == 1 || size == 2 || size == 4) &&
                               (uintptr_t)fill->dst % size == 0 &&
                               (fill->height <= 1 || fill->width * size <= fill->pitch),
                           cudaErrorInvalidValue);
}

cudaError_t fill_run(const struct cudaMemsetParams *fill, const Stream *stream)
{
    uint32_t pattern = fill->value;
    if (fill->elementSize == 1) {
        pattern = (uint8_t)pattern * 0x01010101U;
    } else if (fill->elementSize == 2) {
        pattern = (uint16_t)pattern * 0x00010001U;
    }
    cudaError_t error = cudaSuccess;
    for (size_t row = 0; row < fill->height && fill->width && !error; row++) {
        error = CALL(CALL_FILL, stream->number, NULL, (uintptr_t)fill->dst + row * fill->pitch,
                     pattern, fill->width * fill->elementSize);
    }
    return error;
}

cudaError_t fill_submit(const struct cudaMemsetParams *fill, cudaStream_t stream)
{
    cudaError_t error = fill_check(fill);
    return error ? error : work_submit(&(Work){WORK_FILL, .fill = *fill}, stream);
}

cudaError_t cudaMemset2DAsync(void *pointer, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream)
{
    return fill_submit(
        &(struct cudaMemsetParams){pointer, pitch, (unsigned)value, 1, width, height}, stream);
}

cudaError_t cudaMemsetAsync(void *pointer, int value, size_t size, cudaStream_t stream)
{
    return cudaMemset2DAsync(pointer, size, value, size, 1, stream);
}

cudaError_t cudaMemset3DAsync(struct cudaPitchedPtr box, int value, struct cudaExtent extent,
                              cudaStream_t stream)
{
    cudaError_t error = cudaSuccess;
    for (size_t slice = 0; slice < extent.depth && !error; slice++) {
        error = cudaMemset2DAsync((char *)box.ptr + slice * box.ysize * box.pitch, box.pitch, value,
                                  extent.width, extent.height, stream);
    }
    return error;
}

cudaError_t fill_finish(cudaError_t error, const void *pointer)
{
    struct cudaPointerAttributes attributes;
    error = error ? error : cudaPointerGetAttributes(&attributes, pointer);
    return error || attributes.type != cudaMemoryTypeHost ? error : cudaStreamSynchronize(NULL);
}

cudaError_t cudaMemset(void *pointer, int value, size_t size)
{
    return fill_finish(cudaMemsetAsync(pointer, value, size, NULL), pointer);
}

cudaError_t cudaMemset2D(void *pointer, size_t pitch, int value, size_t width, size_t height)
{
    return fill_finish(cudaMemset2DAsync(pointer, pitch, value, width, height, NULL), pointer);
}

cudaError_t cudaMemset3D(struct cudaPitchedPtr box, int value, struct cudaExtent extent)
{
    return fill_finish(cudaMemset3DAsync(box, value, extent, NULL), box.ptr);
}
