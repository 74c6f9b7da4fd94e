/*
 * One step of a tensor core's sum (ops/tensor_sum.h) for a vector of results, before and after the
 * products are added. A float holds a product of narrow floats exactly, so a term is that product
 * times a power of two, truncated to an integer.
 *
 * There are two adders. The plain one is for f32 sums of moderate numbers, and only notes whether
 * it has met any other. The careful one takes every kind of sum. Where exponents are so extreme
 * that it could lose bits, it marks the result as a NaN, for the definition to compute.
 */
#ifndef KERNVET_VGPU_FAST_ADDER_H
#define KERNVET_VGPU_FAST_ADDER_H

#include "vgpu/fast/pairs.h"

/*
 * The exponents of terms have this bias, so that all are positive. A product that a float cannot
 * hold exactly is cut to nothing if the largest is at least LOWEST, and no sum overflows up to
 * HIGHEST.
 */
enum { EXTRA_BIAS = 256, BIAS = 127 + EXTRA_BIAS, LOWEST = BIAS - 100, HIGHEST = BIAS + 110 };

typedef struct {
    int32_t rebias; /* for the sum of two operands' exponents */
    int32_t least;  /* exponent to align to */
    int32_t aligned_bits;
    uint32_t kept;  /* bits of an f32 result */
    bool is_wide;   /* a total may need more than 32 bits */
    bool is_scaled; /* by a power of two for each row and column */
    bool sums_f16;
} AdderRule;

typedef struct {
    Integers largest; /* the exponent that terms are aligned to; if plain, two to its power */
    Floats scale;     /* that makes an integer of a product */
    Words total;
    Integers coarse; /* a sixteenth of it, nearly, which cannot overflow */
    Integers unfit;
} Adder;

/* Without the first bit that a float drops, rounding to nearest truncates. */
INLINE Floats truncated(Words magnitude)
{
    return floats_of(magnitude & ~(magnitude >> 24));
}

/* `halves` has two candidates for the largest sum of exponents, neither below the rule's least. */
INLINE Adder plain_begin(const AdderRule *rule, Floats start, Shorts halves)
{
    Words of_terms = (Words)shorts_max(halves, (Shorts)((Words)halves >> 16));
    of_terms = (of_terms + (uint32_t)(rule->rebias - EXTRA_BIAS)) << 23;
    Words largest = words_max(of_terms, (Words)start & EXPONENT_BITS);
    Floats scale = (Floats)(((uint32_t)(254 + rule->aligned_bits) << 23) - largest);
    return (Adder){
        .largest = (Integers)largest, .scale = scale, .total = floats_truncate(start * scale)};
}

/* `highest` keeps the greatest exponent or total so far, for plain_holds. */
INLINE Floats plain_end(const AdderRule *rule, const Adder *adder, Words *highest)
{
    Words magnitude = integers_magnitude((Integers)adder->total);
    *highest = words_max(*highest, words_max(magnitude, (Words)adder->largest));
    Words unit = (Words)adder->largest - ((uint32_t)rule->aligned_bits << 23);
    Floats sum = truncated(magnitude) * (Floats)(unit | (adder->total & SIGN_BIT));
    return (Floats)((Words)sum & rule->kept);
}

/* Greater for a start that is nearer to zero, but least for zero itself. */
INLINE Words smallness_of(Floats start)
{
    return -((Words)start << 1);
}

/* The terms alone fit 32 bits, so a total that has wrapped is above this limit too. */
INLINE bool plain_holds(Words highest, Words smallness)
{
    return !integers_any((highest > (uint32_t)(HIGHEST - EXTRA_BIAS) << 23) |
                         (smallness > -((uint32_t)(LOWEST - EXTRA_BIAS) << 24)));
}

/* Two to a power that a float has. */
INLINE Floats power_of_two(Integers exponent)
{
    return (Floats)((Words)(exponent + 127) << 23);
}

/* Here `halves` are negative if every product is zero. */
INLINE Adder careful_begin(const AdderRule *rule, Floats start, Shorts halves,
                           const Integers *shift)
{
    Words unsigned_start = (Words)start << 1;
    Integers of_start = ((Integers)(unsigned_start >> 24) + EXTRA_BIAS) & ~(unsigned_start == 0);
    Integers of_terms = (Integers)shorts_max(halves, (Shorts)((Words)halves << 16)) >> 16;
    of_terms += rule->is_scaled ? *shift + rule->rebias : integers_of(rule->rebias);
    Integers largest = integers_max(of_terms, of_start);
    Adder adder = {.largest = integers_max(largest, integers_of(rule->least)),
                   .unfit = (largest > HIGHEST) | ((largest > 0) & (largest < LOWEST))};
    Integers power = BIAS + rule->aligned_bits - adder.largest;
    adder.scale = power_of_two(power);
    adder.total = floats_truncate(start * adder.scale);
    adder.coarse = (Integers)adder.total >> 4;
    if (rule->is_scaled) { /* beyond these limits, every term comes to zero anyway */
        power = integers_min(power + *shift, integers_of(90));
        adder.scale = power_of_two(integers_max(power, integers_of(-90)));
    }
    return adder;
}

/* A total of 30 bits or more gives way to its sixteenth, rounded to odd. */
INLINE void shorten_total(Adder *adder)
{
    Integers carried = (Integers)(adder->total - ((Words)adder->coarse << 4)) >> 4;
    Integers sixteenth = (adder->coarse + carried) | (((adder->total & 15) != 0) & 1);
    Integers is_long = (Integers)integers_magnitude(sixteenth) >= 1 << 26;
    adder->total = (Words)integers_choose(is_long, sixteenth, (Integers)adder->total);
    adder->largest += is_long & 4;
}

/* Of a magnitude, which is in units of `unit`. */
INLINE Floats round_to_f16(Words magnitude, Floats unit)
{
    Words dropped = (Words)((Integers)magnitude >= 1 << 24) & 0xff;
    Words to_odd = (magnitude | ((magnitude & dropped) + dropped)) & ~dropped;
    Floats value = floats_of(to_odd) * unit;
    /* Adding a number whose last place is the f16's rounds there. */
    Integers exponent = (Integers)((Words)value & EXPONENT_BITS);
    Floats shifter = (Floats)integers_max(exponent, integers_of((127 - 14) << 23)) * 0x1p13F;
    return (value + shifter) - shifter;
}

INLINE Floats careful_end(const AdderRule *rule, Adder *adder)
{
    if (rule->is_wide) {
        shorten_total(adder);
    }
    Words sign = adder->total & SIGN_BIT;
    Words magnitude = integers_magnitude((Integers)adder->total);
    /* The terms alone fit 32 bits, so with the start a total wraps by less than this. */
    Integers unfit = adder->unfit | (Integers)(magnitude + (1U << 26)) >> 31;
    Floats unit = power_of_two(adder->largest - (BIAS + rule->aligned_bits));
    if (rule->sums_f16) {
        Floats rounded = round_to_f16(magnitude, unit);
        Floats sum = (Floats)((Words)rounded | sign) + 0.0F; /* a zero is positive */
        return (Floats)((Integers)sum | unfit | (rounded > 65504.0F));
    }
    return (Floats)(((Words)(truncated(magnitude) * unit) & rule->kept) | sign | (Words)unfit);
}

#endif
