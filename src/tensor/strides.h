/*
 * Between a tensor as the judge holds it, dense, and as a kernel is given it: spread by its
 * strides over a span of memory, with gaps, and packed if its type is.
 */
#ifndef KERNVET_TENSOR_STRIDES_H
#define KERNVET_TENSOR_STRIDES_H

#include "tensor/tensor.h"

static inline bool tensor_has_strides(const Tensor *tensor)
{
    return tensor->stride[0] != 0 || tensor->is_expanded;
}

/* Those that a kernel sees, even if it is dense. */
void strides_get(const Tensor *layout, size_t strides[TENSOR_MAX_RANK]);

/* NULL makes it dense. */
void strides_set(Tensor *layout, const size_t strides[TENSOR_MAX_RANK]);

/* "sizes [4, 8], strides [1, 4] and offset 1" */
void strides_describe(const Tensor *layout, char *text, size_t size);

/* Along a stride of 0, the judge's elements are all one in memory, and so must be equal. */
bool strides_repeat_elements(const Tensor *layout);
bool strides_repeats_agree(const Tensor *tensor);
void strides_fill_repeats(Tensor *tensor);

/* In elements. The last row has its padding too, as with cudaMallocPitch. */
size_t strides_span(const Tensor *layout);

/* Other than by a stride of 0. */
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
