/*
 * Between a tensor as the judge holds it, dense, and as a kernel is given it: spread by its
 * strides over a span of memory, with gaps, and packed if its type is.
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

/* Whether every byte of a packed type holds two neighbours along one axis, or else a gap. */
bool strides_keep_pairs(const Tensor *layout);

/* Whether a kernel's bytes are the judge's, with no need to spread or gather them. */
static inline bool strides_are_direct(const Tensor *layout)
{
    return !tensor_has_strides(layout) && !type_is_packed(layout->type);
}

/* `span` becomes the bytes that a kernel is given, with `gap` between the elements. */
bool strides_spread(Tensor *span, const Tensor *tensor, uint8_t gap, Error *error);

/* The reverse: from a kernel's bytes to the elements. `dense` may not overlap `span`. */
void strides_gather(void *dense, const void *span, const Tensor *layout);

/* The same for a mark on each byte. Two elements that share a byte both get its mark. */
void strides_gather_marks(void *dense, const void *span, const Tensor *layout);

#define NO_ELEMENT SIZE_MAX

/* The element that lies at a place of the span, or NO_ELEMENT in a gap. */
size_t strides_element_at(const Tensor *layout, size_t place);

#endif
