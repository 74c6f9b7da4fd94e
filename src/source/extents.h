/* From an index to a buffer's sizes: a[row * k + i] with row < m means a[m, k]. */
#ifndef KERNVET_SOURCE_EXTENTS_H
#define KERNVET_SOURCE_EXTENTS_H

#include "source/trace.h"
#include "tensor/tensor.h"

/* Expressions over the axes, in the syntax of a problem file. */
typedef struct {
    const char *items[TENSOR_MAX_RANK];
    int count;
} Sizes;

typedef struct {
    Sizes sizes;              /* none if the index tells nothing; the first may be NULL, unknown */
    const Parameter *indices; /* the buffer whose values choose along the first size, or NULL */
} Extents;

Extents extents_of(Arena *arena, const Value *pointer);

/* Where that size stands, or -1. */
int sizes_find(const Sizes *sizes, const char *size);

/* How many of them are not constants. */
int sizes_varying(const Sizes *sizes);

/* Does nothing when they are full. */
void sizes_add(Sizes *sizes, const char *size);

#endif
