#include "base/narrow.h"

#include <math.h>
#include <sys/param.h>

enum { DOUBLE_FRACTION_BITS = 52, DOUBLE_BIAS = 1023 };

static int bias(NarrowFormat format)
{
    return (1 << (format.exponent_bits - 1)) - 1;
}

static uint32_t sign_bit(NarrowFormat format)
{
    return 1U << (format.exponent_bits + format.fraction_bits);
}

/* The encoding just above the largest finite one: infinity, or NaN where there is none. */
static uint32_t overflow_bits(NarrowFormat format)
{
    if (format.no_nan) {
        return sign_bit(format);
    }
    return sign_bit(format) - (format.no_infinity ? 1 : 1U << format.fraction_bits);
}

static double power_of_two(int exponent)
{
    return double_from_bits((uint64_t)(exponent + DOUBLE_BIAS) << DOUBLE_FRACTION_BITS);
}

static bool rounds_away(Rounding rounding, bool negative, bool odd, uint64_t rest, uint64_t half)
{
    switch (rounding) {
    case ROUND_NEAREST: return rest > half || (rest == half && odd);
    case ROUND_NEAREST_AWAY: return rest >= half;
    case ROUND_DOWN: return rest != 0 && negative;
    case ROUND_UP: return rest != 0 && !negative;
    default: return false;
    }
}

uint32_t narrow_encode(NarrowFormat format, double value, Rounding rounding)
{
    if (isnan(value)) {
        return sign_bit(format) - 1;
    }
    if (format.is_scale && fabs(value) <= power_of_two(-bias(format))) {
        return 0;
    }
    bool negative = signbit(value) && !format.is_scale;
    uint32_t sign = negative ? sign_bit(format) : 0;
    if (isinf(value)) {
        return sign | (overflow_bits(format) - format.no_nan);
    }
    uint64_t bits = double_to_bits(fabs(value));
    uint64_t hidden = 1ULL << DOUBLE_FRACTION_BITS;
    uint64_t significand = bits < hidden ? bits : (bits & (hidden - 1)) | hidden;
    int exponent = (int)(bits >> DOUBLE_FRACTION_BITS) - DOUBLE_BIAS + bias(format);
    int dropped = MIN(DOUBLE_FRACTION_BITS - format.fraction_bits + MAX(0, 1 - exponent), 63);
    uint64_t kept = significand >> dropped;
    kept += rounds_away(rounding, negative, kept & 1, significand - (kept << dropped),
                        1ULL << (dropped - 1));
    /* The hidden bit, and a carry out of the fraction, add themselves to the exponent. */
    uint64_t magnitude = ((uint64_t)MAX(exponent - 1, 0) << format.fraction_bits) + kept;
    if (magnitude >= overflow_bits(format)) {
        bool saturates = format.no_nan || !rounds_away(rounding, negative, true, 1, 1);
        magnitude = overflow_bits(format) - saturates;
    }
    return sign | (uint32_t)magnitude;
}

double narrow_decode(NarrowFormat format, uint32_t bits)
{
    uint32_t magnitude = bits & (sign_bit(format) - 1);
    uint32_t hidden = 1U << format.fraction_bits;
    int exponent = (int)(magnitude >> format.fraction_bits);
    double value = 0;
    if (magnitude >= overflow_bits(format)) {
        value = magnitude == overflow_bits(format) && !format.no_infinity ? INFINITY : NAN;
    } else if (format.is_scale) {
        value = power_of_two(exponent - bias(format));
    } else {
        uint32_t significand = (magnitude & (hidden - 1)) | (exponent ? hidden : 0);
        value = significand * power_of_two(MAX(exponent, 1) - bias(format) - format.fraction_bits);
    }
    return bits & sign_bit(format) ? -value : value;
}

/* A normal number differs from a double only in its exponent's bias and its fraction's length. */
void narrow_encode_halves(NarrowFormat format, const double *values, uint16_t *bits, size_t count)
{
    int dropped = DOUBLE_FRACTION_BITS - format.fraction_bits;
    uint64_t rebias = (uint64_t)(DOUBLE_BIAS - bias(format)) << format.fraction_bits;
    double least = narrow_smallest_normal(format);
    double largest = narrow_largest(format);
    for (size_t i = 0; i < count; i++) {
        double magnitude = fabs(values[i]);
        uint64_t wide = double_to_bits(magnitude);
        uint64_t rounded = (wide + (1ULL << (dropped - 1)) - 1 + (wide >> dropped & 1)) >> dropped;
        bits[i] = magnitude >= least && magnitude <= largest
                      ? (uint16_t)(double_to_bits(values[i]) >> 63 << 15 | (rounded - rebias))
                      : (uint16_t)narrow_encode(format, values[i], ROUND_NEAREST);
    }
}

void narrow_decode_halves(NarrowFormat format, const uint16_t *bits, double *values, size_t count)
{
    int dropped = DOUBLE_FRACTION_BITS - format.fraction_bits;
    uint64_t rebias = (uint64_t)(DOUBLE_BIAS - bias(format)) << format.fraction_bits;
    uint32_t overflow = overflow_bits(format);
    for (size_t i = 0; i < count; i++) {
        uint32_t magnitude = bits[i] & 0x7fffU;
        uint64_t sign = (uint64_t)(bits[i] >> 15) << 63;
        values[i] = magnitude >> format.fraction_bits && magnitude < overflow
                        ? double_from_bits(sign | (magnitude + rebias) << dropped)
                        : narrow_decode(format, bits[i]);
    }
}

double narrow_largest(NarrowFormat format)
{
    return narrow_decode(format, overflow_bits(format) - 1);
}

double narrow_smallest_normal(NarrowFormat format)
{
    return power_of_two(1 - bias(format));
}
