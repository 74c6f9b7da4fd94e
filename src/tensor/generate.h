/* Input values: a problem's typical ones, and the families that tell wrong kernels from right. */
#ifndef KERNVET_TENSOR_GENERATE_H
#define KERNVET_TENSOR_GENERATE_H

#include "base/random.h"
#include "tensor/tensor.h"

/* Goes up whenever a seed comes to draw other values. Results record it, for `replay`. */
#define DRAWS_VERSION 2

/* Offsets are a promise too: they begin at the domain's low end, never fall, and end at its high
 * end. */
typedef enum { DISTRIBUTION_NORMAL, DISTRIBUTION_UNIFORM, DISTRIBUTION_OFFSETS } Distribution;

/* Values from a real program. */
typedef struct {
    Tensor values;
    Number least; /* of the finite ones */
    Number greatest;
} Recording;

/* What a problem says of one input, at one shape. */
typedef struct {
    Distribution distribution;
    double parameters[2]; /* mean and deviation, or the two ends */
    Number low;           /* the promise, which no value ever leaves */
    Number high;
    const Recording *recording; /* the typical values, if not NULL */
    bool centered;              /* the promise that no row's mean is large beside its spread */
} Domain;

/*
 * name, description, whether rounding errors may add up instead of cancelling, and the family that
 * integer inputs get with it.
 */
#define FAMILIES(X)                                                                                \
    X(FAMILY_TYPICAL, "typical values", false, INTEGERS_TYPICAL)                                   \
    X(FAMILY_SIGNED, "values of both signs", false, INTEGERS_ANY)                                  \
    X(FAMILY_NEGATIVE, "negative values", false, INTEGERS_LOW_END)                                 \
    X(FAMILY_POSITIVE, "positive values", false, INTEGERS_HIGH_END)                                \
    X(FAMILY_TINY, "values around 1e-6", false, INTEGERS_ONE_VALUE)                                \
    X(FAMILY_SMALL, "small values", false, INTEGERS_FEW_VALUES)                                    \
    X(FAMILY_WIDE, "widely spread values", false, INTEGERS_SKEWED)                                 \
    X(FAMILY_HUGE, "huge values", false, INTEGERS_ENDS)                                            \
    X(FAMILY_OFFSET, "values far above zero", true, INTEGERS_ANY)                                  \
    X(FAMILY_OFFSET_NEGATIVE, "values far below zero", true, INTEGERS_SKEWED)                      \
    X(FAMILY_OFFSET_HUGE, "a huge mean with a small spread", true, INTEGERS_RUNS)                  \
    X(FAMILY_ROW_SCALES, "a scale and a mean for each row", true, INTEGERS_RUNS)                   \
    X(FAMILY_COLUMN_SCALES, "a scale for each column", true, INTEGERS_FEW_VALUES)                  \
    X(FAMILY_HEAVY_TAILS, "heavy tails", true, INTEGERS_SKEWED)                                    \
    X(FAMILY_SPIKE_FIRST, "a spike at the start of each row", true, INTEGERS_LOW_END)              \
    X(FAMILY_SPIKE_LAST, "a spike at the end of each row", true, INTEGERS_HIGH_END)                \
    X(FAMILY_SPIKE_ANYWHERE, "a spike somewhere in each row", true, INTEGERS_ENDS)                 \
    X(FAMILY_CONSTANT, "constant values", true, INTEGERS_ONE_VALUE)                                \
    X(FAMILY_ZEROS, "all zeros", true, INTEGERS_ZERO)                                              \
    X(FAMILY_SPARSE, "many exact zeros", true, INTEGERS_SKEWED)                                    \
    X(FAMILY_TIES, "whole numbers and halves, with ties", true, INTEGERS_FEW_VALUES)               \
    X(FAMILY_RISING, "rising values", true, INTEGERS_RISING)                                       \
    X(FAMILY_FALLING, "falling values", true, INTEGERS_FALLING)                                    \
    X(FAMILY_NEEDLES, "zeros but for a few values in each row", true, INTEGERS_ONE_VALUE)          \
    X(FAMILY_COLLIDING, "one value in every integer input", false, INTEGERS_ONE_VALUE)

typedef enum {
#define AS_ENUM(name, description, coherent, integers) name,
    FAMILIES(AS_ENUM)
#undef AS_ENUM
        FAMILY_COUNT
} Family;

const char *family_description(Family family);

/* All that decides a tensor's values. The domain's recording plays no part. */
typedef struct {
    uint64_t key;
    Family family;
    Domain domain;
} Draw;

Draw draw_choose(const Domain *domain, Family family, Random *random);

/*
 * Makes the chunk of a layout that begins at `start`, whatever has been made before. Returns how
 * many of its values had to be brought inside the promise.
 */
size_t draw_chunk(const Draw *draw, const Tensor *layout, size_t start, void *elements);

/* Fills a tensor. Returns whether rounding errors over these values may add up. */
bool generate(Tensor *tensor, const Domain *domain, Family family, Random *random);

/* Gives a scalar a value from anywhere in its promise: often an end, 0 or 1, where code has special
 * cases. */
void generate_scalar(Tensor *scalar, const Domain *domain, Random *random);

/* Gives one element a clearly different value, if the domain has one. */
void generate_change(Tensor *tensor, const Domain *domain, size_t index, double scale,
                     Random *random);

/*
 * `jittered` gets each element of a float tensor times 1 + size * a normal-like value. One that is
 * smaller than `least`, but not zero, moves as far as `least` would.
 */
void generate_jitter(Tensor *jittered, const Tensor *tensor, const Domain *domain, double size,
                     double least, Random *random);

/* promise.c: fills a tensor from the domain's recording; with no `random`, exactly as recorded. */
void generate_recorded(Tensor *tensor, const Domain *domain, Random *random);

/* Brings values that were drawn for another shape, or set by hand, inside the domain's range. */
void promise_range(Tensor *tensor, const Domain *domain);

bool promise_is_centered(const Tensor *tensor);

/* Makes good the promises that relate one element to another. */
void promise_structure(Tensor *tensor, const Domain *domain);

#endif
