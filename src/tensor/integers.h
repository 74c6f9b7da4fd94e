/* The integer side of generate.h: indices that collide, cluster, or sit at the ends of a range. */
#ifndef KERNVET_TENSOR_INTEGERS_H
#define KERNVET_TENSOR_INTEGERS_H

#include "tensor/generate.h"

typedef enum {
    INTEGERS_TYPICAL,
    INTEGERS_ANY,
    INTEGERS_LOW_END,
    INTEGERS_HIGH_END,
    INTEGERS_ENDS,
    INTEGERS_ONE_VALUE,
    INTEGERS_FEW_VALUES,
    INTEGERS_SKEWED,
    INTEGERS_RUNS,
    INTEGERS_ZERO,
    INTEGERS_RISING,
    INTEGERS_FALLING,
} IntegerFamily;

typedef struct {
    const Domain *domain;
    IntegerFamily family;
    size_t count;  /* of the whole tensor's elements */
    Random tensor; /* for what all its chunks share */
} IntegerDraw;

/* Fills the chunk that begins at `start`. */
void generate_integers(const IntegerDraw *draw, size_t start, Tensor *chunk, Random *random);

/* `old` itself only when the domain has no other value. */
Number integer_other_than(Number old, const Domain *domain, Random *random);

#endif
