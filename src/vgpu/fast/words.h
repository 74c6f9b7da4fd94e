/* One of the host's widest vectors as a value, for code that must keep its data in registers. */
#ifndef KERNVET_VGPU_FAST_WORDS_H
#define KERNVET_VGPU_FAST_WORDS_H

#include "vgpu/fast/lanes.h"

enum { VECTOR_WORDS = sizeof(Vector) / sizeof(uint32_t) };

/* A comparison gives all ones where it holds. */
typedef uint32_t Words __attribute__((vector_size(sizeof(Vector))));
typedef int32_t Integers __attribute__((vector_size(sizeof(Vector))));
typedef int16_t Shorts __attribute__((vector_size(sizeof(Vector))));
typedef float Floats __attribute__((vector_size(sizeof(Vector))));

#if defined(__AVX512F__)
typedef __m512i Intrinsic;
#define INTRINSIC(operation) _mm512_##operation
#elif defined(__AVX2__)
typedef __m256i Intrinsic;
#define INTRINSIC(operation) _mm256_##operation
#elif defined(__SSE2__)
#include <emmintrin.h>
typedef __m128i Intrinsic;
#define INTRINSIC(operation) _mm_##operation
#endif

INLINE Words words_load(const void *from)
{
    return (Words)(*(const Vector *)from);
}

INLINE void words_store(void *into, Words words)
{
    *(Vector *)into = (Vector)words;
}

INLINE Integers integers_of(int32_t value)
{
    return (Integers){0} + value;
}

INLINE Integers integers_choose(Integers mask, Integers chosen, Integers other)
{
    return (chosen & mask) | (other & ~mask);
}

INLINE Integers integers_max(Integers left, Integers right)
{
#ifdef __AVX2__
    return (Integers)INTRINSIC(max_epi32)((Intrinsic)left, (Intrinsic)right);
#else
    return integers_choose(left > right, left, right);
#endif
}

INLINE Integers integers_min(Integers left, Integers right)
{
#ifdef __AVX2__
    return (Integers)INTRINSIC(min_epi32)((Intrinsic)left, (Intrinsic)right);
#else
    return integers_choose(left < right, left, right);
#endif
}

INLINE Words words_max(Words left, Words right)
{
#ifdef __AVX2__
    return (Words)INTRINSIC(max_epu32)((Intrinsic)left, (Intrinsic)right);
#else
    return (Words)integers_choose(left > right, (Integers)left, (Integers)right);
#endif
}

INLINE bool integers_any(Integers flags)
{
    return any_bits(&flags, sizeof flags, UINT64_MAX);
}

INLINE Words integers_magnitude(Integers values)
{
#ifdef __AVX2__
    return (Words)INTRINSIC(abs_epi32)((Intrinsic)values);
#else
    return (Words)(values ^ values >> 31) - (Words)(values >> 31);
#endif
}

INLINE Shorts shorts_max(Shorts left, Shorts right)
{
#ifdef INTRINSIC
    return (Shorts)INTRINSIC(max_epi16)((Intrinsic)left, (Intrinsic)right);
#else
    return (left & (left > right)) | (right & (left <= right));
#endif
}

/* Towards zero. What does not fit gives any value. */
INLINE Words floats_truncate(Floats values)
{
    return (Words) __builtin_convertvector(values, Integers);
}

INLINE Floats floats_of(Words values)
{
    return __builtin_convertvector((Integers)values, Floats);
}

INLINE Integers floats_are_nan(Floats values)
{
    return (Integers)((Words)values << 1 >> 1) > 0x7f800000;
}

/* Each 16 bytes of the four vectors are the rows of a matrix of their own. */
INLINE void words_transpose(Words rows[4])
{
#ifdef INTRINSIC
    Intrinsic first = INTRINSIC(unpacklo_epi32)((Intrinsic)rows[0], (Intrinsic)rows[1]);
    Intrinsic second = INTRINSIC(unpacklo_epi32)((Intrinsic)rows[2], (Intrinsic)rows[3]);
    Intrinsic third = INTRINSIC(unpackhi_epi32)((Intrinsic)rows[0], (Intrinsic)rows[1]);
    Intrinsic fourth = INTRINSIC(unpackhi_epi32)((Intrinsic)rows[2], (Intrinsic)rows[3]);
    rows[0] = (Words)INTRINSIC(unpacklo_epi64)(first, second);
    rows[1] = (Words)INTRINSIC(unpackhi_epi64)(first, second);
    rows[2] = (Words)INTRINSIC(unpacklo_epi64)(third, fourth);
    rows[3] = (Words)INTRINSIC(unpackhi_epi64)(third, fourth);
#else
    Words old[4] = {rows[0], rows[1], rows[2], rows[3]};
    for (int i = 0; i < 4; i++) {
        rows[i] = (Words){old[0][i], old[1][i], old[2][i], old[3][i]};
    }
#endif
}

#endif
