/*
 * An output judged as a whole. The bound for one element has to allow for every rounding going the
 * same way, which in bf16 is several percent. Over many elements they do not: rounding has little
 * bias, so a wrong scale or a coarse formula stands out in sums over the tensor.
 *
 * The sums add up over cases too, so that an output of one element can be judged by many draws.
 */
#ifndef KERNVET_ORACLE_WHOLE_H
#define KERNVET_ORACLE_WHOLE_H

#include "oracle/oracle.h"

#include <math.h>

/* With y the expected values, and d another tensor's differences from them. */
typedef struct {
    double along;         /* the sum of d y */
    double squares;       /* the sum of d d */
    double largest;       /* of |d| */
    double along_squares; /* the sum of (d y)^2, which says how much of `along` may be chance */
} Deviation;

/* Starts as all zeros. */
typedef struct {
    double values; /* the sum of y y */
    Deviation error;
    Deviation twin;     /* of the reference in the problem's own types */
    double terms;       /* the sum of s s, with s as in bound.h */
    double terms_along; /* the sum of s |y| */
    double unit;        /* the roundoff of narrow buffers, or 0 */
    double other_slope; /* what the element's bound allows for sums and declared types */
    double place;       /* a quantised output's last place, as a share of its value; else 0 */
    double drift;       /* what it allows for truncated sums, were all their terms of one sign */
    double fan_in;
} WholeSums;

/* Shares of the output's RMS value, but for `largest_error`. */
typedef struct {
    double scale; /* by how much the values are too large, together */
    double allowed_scale;
    double chance; /* how much more a few quantised elements that fell one way may explain */
    double rms;
    double allowed_rms;
    double largest_error;
} WholeError;

/* Whether this output of this trial can gain anything from being judged as a whole. */
bool whole_applies(const Problem *problem, const Trial *trial, size_t output);

/* Whether it is within even the least that is ever allowed, which takes no run to find. */
bool whole_is_plainly_right(const Problem *problem, const Trial *trial, const Values *actual,
                            size_t output);

/* Adds a trial that has its expected values. False if the reference fails. */
bool whole_add(WholeSums *sums, Oracle *oracle, Trial *trial, const Values *actual, size_t output);
WholeError whole_error(const WholeSums *sums);

static inline bool whole_is_within(const WholeError *error)
{
    return fabs(error->scale) <= error->allowed_scale && error->rms <= error->allowed_rms;
}

/* Being outside may be chance, and calls for more draws. This is what rejects. */
static inline bool whole_is_beyond_chance(const WholeError *error)
{
    return fabs(error->scale) > error->allowed_scale + error->chance ||
           error->rms > error->allowed_rms;
}

#endif
