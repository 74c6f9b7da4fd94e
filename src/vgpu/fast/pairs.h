/*
 * The narrow floats in a vector's words, taken apart for a tensor core's sum: two from each word as
 * floats, and their exponents as the halves of a word, so that one operation compares twice as
 * many.
 */
#ifndef KERNVET_VGPU_FAST_PAIRS_H
#define KERNVET_VGPU_FAST_PAIRS_H

#include "vgpu/fast/words.h"
#include "vgpu/ops/scalar.h"

#define SIGN_BIT 0x80000000U
#define EXPONENT_BITS 0x7f800000U

/*
 * An exponent is its field, and 1 for a subnormal number. These bits make the sum of two negative
 * if one is of a zero, and else huge; and huge anyway if one is of an infinity or a NaN.
 */
enum { EXPONENT_OF_ZERO = -0x2000, EXPONENT_OF_SPECIAL = 0x3e00 };

typedef struct {
    Floats low;
    Floats high;
    Words exponents;
} Pair;

/* The type is a constant wherever these are inlined, unless it has eight bits or fewer. */
INLINE NarrowFormat format_at_hand(PtxType type)
{
    switch (type) {
    case PTX_F16: return FORMAT_F16;
    case PTX_BF16:
    case PTX_TF32: return FORMAT_BF16;
    default: return format_of(type);
    }
}

INLINE int32_t exponent_bias(NarrowFormat format)
{
    return (1 << (format.exponent_bits - 1)) - 1;
}

INLINE int32_t magnitude_bits(NarrowFormat format)
{
    return (1 << (format.exponent_bits + format.fraction_bits)) - 1;
}

INLINE int32_t largest_finite(NarrowFormat format)
{
    return magnitude_bits(format) -
           (format.no_infinity ? !format.no_nan : 1 << format.fraction_bits);
}

INLINE Words exponents_of(Words halves, NarrowFormat format)
{
    Shorts magnitudes = (Shorts)halves & (int16_t)magnitude_bits(format);
    Shorts fields = shorts_max(magnitudes >> format.fraction_bits, (Shorts){0} + 1);
    return (Words)(fields | ((magnitudes == 0) & (int16_t)EXPONENT_OF_ZERO) |
                   ((magnitudes > (int16_t)largest_finite(format)) & (int16_t)EXPONENT_OF_SPECIAL));
}

/* Of the low bits of each word. It meets no subnormal float, on which some processors are slow. */
INLINE Floats widen(Words cells, NarrowFormat format)
{
    Integers magnitude = (Integers)cells & magnitude_bits(format);
    int32_t rebias = (127 - exponent_bias(format)) << 23;
    float least = float_from_bits((uint32_t)(rebias + (1 - format.fraction_bits) * (1 << 23)));
    Integers bits = integers_choose(magnitude < 1 << format.fraction_bits,
                                    (Integers)(floats_of((Words)magnitude) * least),
                                    (magnitude << (23 - format.fraction_bits)) + rebias);
    bits |= (magnitude > largest_finite(format)) &
            (int32_t)(format.no_infinity ? ~SIGN_BIT : EXPONENT_BITS);
    Words sign = cells << (31 - format.exponent_bits - format.fraction_bits) & SIGN_BIT;
    return (Floats)((Words)bits | sign);
}

INLINE void widen_f16(Words halves, Floats *low, Floats *high)
{
#if defined(__AVX512F__)
    *low = _mm512_cvtph_ps(_mm512_cvtepi32_epi16((Intrinsic)halves));
    *high = _mm512_cvtph_ps(_mm512_cvtepi32_epi16((Intrinsic)(halves >> 16)));
#elif defined(__F16C__)
    __m256i order = _mm256_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15, 0, 1, 4,
                                     5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
    __m256i sorted = _mm256_permute4x64_epi64(_mm256_shuffle_epi8((Intrinsic)halves, order), 0xd8);
    *low = _mm256_cvtph_ps(_mm256_castsi256_si128(sorted));
    *high = _mm256_cvtph_ps(_mm256_extracti128_si256(sorted, 1));
#else
    *low = widen(halves, FORMAT_F16);
    *high = widen(halves >> 16, FORMAT_F16);
#endif
}

/* The reverse, for floats that an f16 holds exactly and the NaN that has every bit set. */
INLINE Words narrow_to_f16(Floats values)
{
    Integers magnitude = (Integers)((Words)values & ~SIGN_BIT);
    Integers normal = integers_min((magnitude >> 13) - ((127 - 15) << 10), integers_of(0x7c00));
    /* Beside one half, a float's last place is that of an f16 subnormal. */
    Integers subnormal = (Integers)((Floats)magnitude + 0.5F) & 0x3ff;
    Integers bits = integers_choose(normal < 0x400, subnormal, normal);
    bits |= (magnitude > (int32_t)EXPONENT_BITS) & 0x3ff;
    return (Words)bits | ((Words)values >> 16 & 0x8000);
}

/*
 * Has the bit WILD in the halves whose exponent is not moderate: that of an infinity or a NaN, or
 * beyond 50 either way. The product of two moderate numbers is a normal float, with room to spare.
 */
enum { WILD = 0x200 };

INLINE Shorts wildness_of(Words exponents, NarrowFormat format)
{
    Shorts fields = (Shorts)exponents;
    if (format.exponent_bits < 8) {
        return fields;
    }
    return (fields > 127 + 50) | ((fields > 0) & (fields < 127 - 50));
}

INLINE bool any_wild(Shorts wildness)
{
    return any_bits(&wildness, sizeof wildness, WILD * 0x0001000100010001ULL);
}

/* Each half of a word has an element in its low bits. A tf32 fills the word, and has no `high`. */
INLINE Pair pair_of(Words words, PtxType type, NarrowFormat format)
{
    Pair pair = {.exponents = exponents_of(words, format)};
    if (type == PTX_F16) {
        widen_f16(words, &pair.low, &pair.high);
    } else if (type == PTX_BF16) {
        pair.low = (Floats)(words << 16);
        pair.high = (Floats)(words & 0xffff0000);
    } else if (type == PTX_TF32) {
        pair.low = (Floats)(words & 0xffffe000);
        /* As a bf16 that is zero or finite just where this is. */
        pair.exponents = exponents_of(words >> 16 | (words >> 13 & 7), format);
    } else {
        pair.low = widen(words, format);
        pair.high = widen(words >> 16, format);
    }
    return pair;
}

#endif
