/*
 * Everything that a kernel is given or gives back is a tensor: a typed array with up to eight
 * extents, of which a scalar is the case with none. The judge keeps the values of a small case
 * dense and in row-major order, whatever strides the kernel will see them with (strides.h). Values
 * come from a key and an index (generate.h) or from a file (stored.h), and contents.h describes a
 * buffer by those, so that a device can make just the pages that a kernel touches.
 */
#ifndef KERNVET_TENSOR_TENSOR_H
#define KERNVET_TENSOR_TENSOR_H

#include "base/error.h"
#include "tensor/type.h"

#include <sys/param.h>

enum {
    TENSOR_MAX_RANK = 8,
    TENSOR_CHUNK = 1024 /* elements that bulk loops convert at a time, on the stack */
};

/* Owns `data`. All zeros is an empty tensor. */
typedef struct {
    Type type;
    int rank;
    size_t extent[TENSOR_MAX_RANK];
    size_t count;
    void *data;
    /* How a kernel is given it, in elements: see strides.h. Zeros for dense and aligned. */
    size_t stride[TENSOR_MAX_RANK];
    size_t offset;
    bool is_expanded; /* it has strides, and some are 0 */
} Tensor;

/* Gives data, of arbitrary content, to a tensor whose type, rank and extents are set. */
bool tensor_allocate(Tensor *tensor, Error *error);

/* Frees what `copy` held, then makes it equal to `tensor`. */
bool tensor_copy(Tensor *copy, const Tensor *tensor, Error *error);
void tensor_free(Tensor *tensor);

static inline size_t tensor_bytes(const Tensor *tensor)
{
    return tensor->count * type_info(tensor->type)->size;
}

/* For a kernel, and without the gaps that strides leave. */
static inline size_t tensor_device_bytes(const Tensor *tensor)
{
    return type_device_bytes(tensor->type, tensor->count);
}

static inline void *tensor_element(const Tensor *tensor, size_t index)
{
    return (char *)tensor->data + index * type_info(tensor->type)->size;
}

/* How many elements the chunk that begins at `start` has. */
static inline size_t tensor_chunk(const Tensor *tensor, size_t start)
{
    return MIN((size_t)TENSOR_CHUNK, tensor->count - start);
}

Number tensor_get(const Tensor *tensor, size_t index);
void tensor_set(Tensor *tensor, size_t index, Number value);

/* Convert the chunk that begins at `start`, and return its length. For float tensors. */
size_t tensor_read_chunk(const Tensor *tensor, size_t start, double *values);
void tensor_write_chunk(Tensor *tensor, size_t start, const double *values);

/*
 * Fills `window` from a tensor of the same rank and any type. It begins at `origin`, and wraps
 * round at the far sides.
 */
void tensor_copy_window(Tensor *window, const Tensor *tensor, const size_t origin[TENSOR_MAX_RANK]);

/*
 * Where element `index` of a layout is found in a dense tile that repeats to fill it. `run` gets
 * how many elements from there on lie side by side in both.
 */
size_t tensor_place_in_tile(const Tensor *layout, const size_t tile_extent[TENSOR_MAX_RANK],
                            size_t index, size_t *run);

/* The first element from `start` on whose bits differ, or `count`. */
size_t tensor_next_difference(const Tensor *left, const Tensor *right, size_t start);

size_t tensor_count_differences(const Tensor *left, const Tensor *right);

/* Whether an element is what memory full of `byte` would give. */
bool tensor_element_is_filled(const Tensor *tensor, size_t index, uint8_t byte);

/* The root mean square, least and greatest of the finite elements of a float tensor. */
typedef struct {
    double rms;
    double least;
    double greatest;
    size_t nonfinite;
} TensorSummary;

TensorSummary tensor_summarize(const Tensor *tensor);

/* The largest finite magnitude. */
static inline double tensor_largest(const Tensor *tensor)
{
    TensorSummary summary = tensor_summarize(tensor);
    return MAX(0, MAX(-summary.least, summary.greatest));
}

/* "y[0, 32]" */
void tensor_name_element(const Tensor *tensor, const char *name, size_t index, char *text,
                         size_t size);

#endif
