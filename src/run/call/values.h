/* The tensors of one call. */
#ifndef KERNVET_RUN_CALL_VALUES_H
#define KERNVET_RUN_CALL_VALUES_H

#include "problem/expression.h"
#include "tensor/tensor.h"

/*
 * A tensor for each of a problem's arguments; those that do not apply are empty. It starts as all
 * zeros, with no tensors at all, and owns what it is then given.
 */
typedef struct {
    Tensor *of;
    size_t count;
    Shape shape; /* of a trial's inputs, for launches to be sized by */
} Values;

/* Frees what it held, and gives it so many empty tensors. */
void values_reset(Values *values, size_t count);

/* Frees what `copy` held. A tensor with no data keeps its layout. */
bool values_copy(Values *copy, const Values *values, Error *error);

/* Frees what `to` held, and leaves `from` with nothing. */
void values_move(Values *to, Values *from);
void values_free(Values *values);

/* The same tensors, borrowed, in a list of `count` that may be edited. Free `of` and no more. */
Values values_borrow(const Values *values, size_t count);

size_t values_count_elements(const Values *values);

#endif
