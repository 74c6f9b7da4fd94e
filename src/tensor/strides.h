/*
 * Between a tensor as the judge holds it, dense, and as a kernel is given it: spread by its
 * strides over a span of memory, with gaps.
 */
#ifndef KERNVET_TENSOR_STRIDES_H
#define KERNVET_TENSOR_STRIDES_H

#include "tensor/tensor.h"

static inline bool tensor_has_strides(const Tensor *tensor)
{
    return tensor->stride[0] != 0;
}

/* In elements. The last row has its padding too, as with cudaMallocPitch. */
size_t strides_span(const Tensor *layout);
bool strides_overlap(const Tensor *layout);

/* `span` becomes the bytes that a kernel is given, with `gap` between the elements. */
bool strides_spread(Tensor *span, const Tensor *tensor, uint8_t gap, Error *error);

/* Moves the elements' bytes together. `dense` may not overlap `span`. */
void strides_gather(void *dense, const void *span, const Tensor *layout);

#define NO_ELEMENT SIZE_MAX

/* The element that lies at a place of the span, or NO_ELEMENT in a gap. */
size_t strides_element_at(const Tensor *layout, size_t place);

#endif
