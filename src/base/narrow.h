/* Binary float formats narrower than double, in software, with every rounding mode. */
#ifndef KERNVET_BASE_NARROW_H
#define KERNVET_BASE_NARROW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef enum { ROUND_NEAREST, ROUND_TO_ZERO, ROUND_DOWN, ROUND_UP, ROUND_NEAREST_AWAY } Rounding;

typedef struct {
    uint8_t exponent_bits;
    uint8_t fraction_bits;
    bool no_infinity; /* the top exponent holds numbers, and only all ones is NaN */
    bool no_nan;      /* nor is that: what overflows becomes the largest number */
    bool is_scale;    /* there is no sign and no zero: all zeros is the least power of two */
} NarrowFormat;

#define FORMAT_IEEE(exponent, fraction) ((NarrowFormat){exponent, fraction, false, false, false})
#define FORMAT_F32 FORMAT_IEEE(8, 23)
#define FORMAT_TF32 FORMAT_IEEE(8, 10)
#define FORMAT_F16 FORMAT_IEEE(5, 10)
#define FORMAT_BF16 FORMAT_IEEE(8, 7)
#define FORMAT_E5M2 FORMAT_IEEE(5, 2)
#define FORMAT_E4M3 ((NarrowFormat){4, 3, .no_infinity = true})
#define FORMAT_E2M1 ((NarrowFormat){2, 1, .no_infinity = true, .no_nan = true})
#define FORMAT_E2M3 ((NarrowFormat){2, 3, .no_infinity = true, .no_nan = true})
#define FORMAT_E3M2 ((NarrowFormat){3, 2, .no_infinity = true, .no_nan = true})
#define FORMAT_E8M0 ((NarrowFormat){8, 0, .no_infinity = true, .is_scale = true})

/* Any NaN becomes the positive one with every bit set, as on NVIDIA's GPUs. */
uint32_t narrow_encode(NarrowFormat format, double value, Rounding rounding);
double narrow_decode(NarrowFormat format, uint32_t bits);

/* The same for many values of an IEEE format of 16 bits, to nearest, and several times as fast. */
void narrow_encode_halves(NarrowFormat format, const double *values, uint16_t *bits, size_t count);
void narrow_decode_halves(NarrowFormat format, const uint16_t *bits, double *values, size_t count);

double narrow_largest(NarrowFormat format);
double narrow_smallest_normal(NarrowFormat format);

static inline float float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t float_to_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double double_from_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint64_t double_to_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

#endif
