/* Approximate instructions that both kinds of handler share, so that their bits agree. */
#ifndef KERNVET_VGPU_OPS_APPROXIMATE_H
#define KERNVET_VGPU_OPS_APPROXIMATE_H

#include "base/narrow.h"

#include <math.h>

/* Within one unit in the last place; ex2.approx may be off by two. Has no branch, so it vectorises.
 */
static inline float approximate_exp2(float x)
{
    float bounded = x > -152.0F ? x : -152.0F;
    bounded = bounded < 129.0F ? bounded : 129.0F;
    float whole = rintf(bounded);
    float f = bounded - whole;
    float power = 0x1.ffcbfcp-17F; /* the series of 2^f, whose terms are (f ln 2)^k / k! */
    power = fmaf(power, f, 0x1.430912p-13F);
    power = fmaf(power, f, 0x1.5d87fep-10F);
    power = fmaf(power, f, 0x1.3b2ab6p-7F);
    power = fmaf(power, f, 0x1.c6b08ep-5F);
    power = fmaf(power, f, 0x1.ebfbe0p-3F);
    power = fmaf(power, f, 0x1.62e430p-1F);
    power = fmaf(power, f, 1.0F);
    /* In two steps, since 2^whole itself may be out of range. */
    int32_t first = (int32_t)whole >> 1;
    int32_t second = (int32_t)whole - first;
    power = power * float_from_bits((uint32_t)(first + 127) << 23) *
            float_from_bits((uint32_t)(second + 127) << 23);
    return x == x ? power : x;
}

/* div.approx multiplies by a reciprocal that it flushes to zero. */
static inline float approximate_divide(float dividend, float divisor)
{
    float quotient = dividend / divisor;
    float flushed = dividend * copysignf(0, divisor);
    return fabsf(divisor) > 0x1p126F ? flushed : quotient;
}

#endif
