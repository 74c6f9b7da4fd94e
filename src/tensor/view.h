/*
 * A view is a way to lie in memory that makes sense at any extents: transposed, cut from wider
 * rows, expanded from one row. It is learnt from one example's strides, or is one of the kinds that
 * PyTorch's callers commonly pass, and it gives the strides at every other shape.
 */
#ifndef KERNVET_TENSOR_VIEW_H
#define KERNVET_TENSOR_VIEW_H

#include "tensor/tensor.h"

/* A dimension's stride is `factor` times the length of those inside it, plus `padding`. */
typedef struct {
    int dimension;
    size_t factor;
    int64_t padding;
    size_t multiple; /* that the stride is rounded up to, if not 0 */
    bool is_single;  /* the example had one element along it, so its stride told of no other */
} ViewStep;

typedef struct {
    ViewStep steps[TENSOR_MAX_RANK]; /* the innermost first */
    size_t offset;
} View;

/* name, description, the least rank that has it */
#define VIEW_KINDS(X)                                                                              \
    X(VIEW_TRANSPOSED, "transposed", 2)                                                            \
    X(VIEW_SLICED, "sliced from longer rows", 2)                                                   \
    X(VIEW_STEPPED, "sliced with a step", 1)                                                       \
    X(VIEW_PERMUTED, "permuted", 3)                                                                \
    X(VIEW_EXPANDED, "expanded", 1)                                                                \
    X(VIEW_MISALIGNED, "misaligned", 1)                                                            \
    X(VIEW_CONTIGUOUS, "contiguous", 1)

typedef enum {
#define AS_ENUM(name, description, rank) name,
    VIEW_KINDS(AS_ENUM)
#undef AS_ENUM
        VIEW_KIND_COUNT
} ViewKind;

const char *view_description(ViewKind kind);

/* False if a tensor of that rank has no such view. */
bool view_of_kind(View *view, ViewKind kind, int rank);

/* The example has strides, and no elements that overlap but by a stride of 0. */
View view_like(const Tensor *example);

/* Gives strides and an offset to a layout of the view's rank. */
void view_apply(const View *view, Tensor *layout);

#endif
