/*
 * The approximate instructions, which a GPU answers from tables by interpolation. The tables are
 * not public, so results here are not a GPU's bit for bit, but they err in the same ways and by as
 * much. An argument loses the bits that the hardware drops, and the interpolation's own error is a
 * ripple over the mantissa, as high as the worst that was measured on a GB300 (by the probes of
 * meta-pytorch/ptxv) and never beyond what the PTX ISA allows. Each result depends on its operand
 * alone, and is exact where the hardware's is.
 *
 * The inline functions are shared with the vector handlers, and have no branch.
 * native/lower_approximate.c repeats some of them, step for step.
 */
#ifndef KERNVET_VGPU_OPS_APPROXIMATE_H
#define KERNVET_VGPU_OPS_APPROXIMATE_H

#include "base/narrow.h"

#include <math.h>

/* A triangle wave between -1 and 1, which rises through 0 at phase 0. A period is 2^32. */
static inline float triangle_wave(uint32_t phase)
{
    return fabsf((float)(int32_t)(phase + 0x40000000U)) * 0x1p-30F - 1;
}

/* About a period for each segment of a table; an odd number, so that short mantissas err too. */
enum { RIPPLE_PERIODS = 131, RIPPLE_STEP = RIPPLE_PERIODS << (32 - 23) };

static inline uint32_t ripple_phase(float x)
{
    return float_to_bits(x) * RIPPLE_STEP;
}

/* 0 at the powers of two, and too gentle to change the order of neighbouring results. */
static inline float ripple(float x)
{
    return triangle_wave(ripple_phase(x));
}

#define EXP2_LIMIT 152.0F
#define RECIPROCAL_RIPPLE (0.475F * 0x1p-24F)

/* The series of 2^f, whose terms are (f ln 2)^k / k!, from the highest. */
static const float exp2_series[] = {
    0x1.ffcbfcp-17F, 0x1.430912p-13F, 0x1.5d87fep-10F, 0x1.3b2ab6p-7F,
    0x1.c6b08ep-5F,  0x1.ebfbe0p-3F,  0x1.62e430p-1F,  1.0F};

static inline float approximate_exp2(float x)
{
    /* Clamped as integers: with floats, gcc folds each limit into a path of its own. */
    uint32_t bits = float_to_bits(x);
    uint32_t magnitude = bits & INT32_MAX;
    uint32_t limit = float_to_bits(EXP2_LIMIT);
    float bounded = float_from_bits((magnitude < limit ? magnitude : limit) | (bits ^ magnitude));
    /* The unit takes 23 bits of fraction, and negates them by their one's complement. */
    int32_t fixed = (int32_t)(bounded * 0x1p23F);
    int32_t whole = (fixed + (1 << 22)) >> 23;
    int32_t fraction = fixed - whole * (1 << 23);
    float f = (float)(fraction + ((fixed >> 31) & -(fraction != 0))) * 0x1p-23F;
    float power = exp2_series[0];
    for (size_t i = 1; i < sizeof exp2_series / sizeof *exp2_series; i++) {
        power = fmaf(power, f, exp2_series[i]);
    }
    /* In two steps, since 2^whole itself may be out of range. */
    int32_t first = whole >> 1;
    int32_t second = whole - first;
    power = power * float_from_bits((uint32_t)(first + 127) << 23) *
            float_from_bits((uint32_t)(second + 127) << 23);
    return x == x ? power : x;
}

static inline float approximate_reciprocal(float x)
{
    float nearest = 1 / x;
    float lacking = fmaf(-nearest, x, 1); /* relative; not finite if either of them is not */
    float result = fmaf(nearest, fmaf(ripple(x), RECIPROCAL_RIPPLE, lacking), nearest);
    return fabsf(lacking) < 1 ? result : nearest;
}

static inline float approximate_root(float x)
{
    return (float)(sqrt((double)x) * (1 + ripple(x) * (0.444 * 0x1p-24)));
}

static inline float approximate_reciprocal_root(float x)
{
    return (float)((1 + ripple(x) * 0x1p-24) / sqrt((double)x));
}

/* div.full scales both operands when the divisor's reciprocal would be out of range. */
static inline float approximate_divide_full(float dividend, float divisor)
{
    float scale = fabsf(divisor) < 0x1p-126F ? 0x1p24F : 1;
    scale = fabsf(divisor) > 0x1p126F ? 0.25F : scale;
    return dividend * scale * approximate_reciprocal(divisor * scale);
}

/* div.approx multiplies by a reciprocal that it flushes to zero. */
static inline float approximate_divide(float dividend, float divisor)
{
    float quotient = approximate_divide_full(dividend, divisor);
    float flushed = dividend * copysignf(0, divisor);
    return fabsf(divisor) > 0x1p126F ? flushed : quotient;
}

float approximate_log2(float x);
float approximate_sine(float x);
float approximate_cosine(float x);
float approximate_tanh(float x);

#endif
