/* Binary float formats narrower than double, in software, with every rounding mode. */
#ifndef KERNVET_BASE_NARROW_H
#define KERNVET_BASE_NARROW_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef enum { ROUND_NEAREST, ROUND_TO_ZERO, ROUND_DOWN, ROUND_UP, ROUND_NEAREST_AWAY } Rounding;

typedef struct {
    uint8_t exponent_bits;
    uint8_t fraction_bits;
    bool no_infinity; /* the top exponent holds numbers, and only all ones is NaN */
} NarrowFormat;

#define FORMAT_F32 ((NarrowFormat){8, 23, false})
#define FORMAT_TF32 ((NarrowFormat){8, 10, false})
#define FORMAT_F16 ((NarrowFormat){5, 10, false})
#define FORMAT_BF16 ((NarrowFormat){8, 7, false})
#define FORMAT_E5M2 ((NarrowFormat){5, 2, false})
#define FORMAT_E4M3 ((NarrowFormat){4, 3, true})

/* Any NaN becomes the positive one with every bit set, as on NVIDIA's GPUs. */
uint32_t narrow_encode(NarrowFormat format, double value, Rounding rounding);
double narrow_decode(NarrowFormat format, uint32_t bits);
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
