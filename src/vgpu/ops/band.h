/*
 * A band is 16 rows of a product of narrow floats, with every matrix in squares, as a warp's
 * registers hold them. It is the form that the vector code in fast/band.c sums, so the usual
 * products go there as they lie, and the others are brought into it first.
 */
#ifndef KERNVET_VGPU_OPS_BAND_H
#define KERNVET_VGPU_OPS_BAND_H

#include "vgpu/ops/square.h"

#include <stdbool.h>

enum { BAND_ROWS = 16, MAX_BAND_DEPTH = 64 };

typedef struct Product Product;

/* How the terms are added; see tensor_sum.h. */
typedef struct {
    unsigned terms;     /* products that are added at once: it divides k */
    int aligned_bits;   /* kept below the largest exponent */
    int result_bits;    /* of an f32 result's fraction */
    int least_exponent; /* that terms are ever aligned to */
    int shift;          /* each product is scaled by two to this power */
} SumRule;

/*
 * The lists are in the order of a fragment's registers. D may lie over A, and over its own eight
 * columns of B and C.
 */
typedef struct {
    const Product *product;
    SumRule rule;       /* whose terms fill whole squares */
    unsigned bits;      /* that an element of A or B takes up: 8, 16 or 32 */
    unsigned first_row; /* among the product's scales */
    Square *const *a;
    Square *const *b;
    Square *const *c; /* NULL for zeros */
    Square *const *d;
} Band;

typedef void (*BandSum)(const Band *band);

/* fast/ defines this. NULL where KERNVET_SIMD forbids vector code. */
BandSum band_sum_select(void);

#endif
