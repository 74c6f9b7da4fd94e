/* Floating-point arithmetic and conversions, a warp at a time. */
#include "vgpu/fast/lanes.h"
#include "vgpu/ir/modes.h"
#include "vgpu/ops/approximate.h"
#include "vgpu/ops/float_bits.h"

#include <fenv.h>

/* A GPU has one NaN. */
INLINE uint32_t result_bits(float value)
{
    return value == value ? float_to_bits(value) : F32_NAN;
}

INLINE uint32_t flush_bits(uint32_t bits)
{
    return bits & 0x7f800000U ? bits : bits & SIGN;
}

/* Of equal values, `|` picks -0 and `&` picks +0. */
INLINE float least(float a, float b)
{
    float ordered = a == b ? float_from_bits(float_to_bits(a) | float_to_bits(b)) : a < b ? a : b;
    return b == b ? ordered : a;
}

INLINE float greatest(float a, float b)
{
    float ordered = a == b ? float_from_bits(float_to_bits(a) & float_to_bits(b)) : a > b ? a : b;
    return b == b ? ordered : a;
}

INLINE float saturate(float value)
{
    float positive = value > 0 ? value : 0;
    return positive < 1 ? positive : 1;
}

INLINE int32_t truncate_to_integer(float value)
{
    float number = value == value ? value : 0;
    float bounded = number > -0x1p31F ? number : -0x1p31F;
    int32_t truncated = (int32_t)(bounded < 0x1p31F ? bounded : 0);
    return bounded < 0x1p31F ? truncated : INT32_MAX;
}

/* Multiplying moves the exponent, and makes a subnormal half normal on the way. */
INLINE float from_f16(uint32_t bits)
{
    uint32_t magnitude = (bits & 0x7fffU) << 13;
    uint32_t finite = float_to_bits(float_from_bits(magnitude) * 0x1p112F);
    return float_from_bits((magnitude < 0x0f800000U ? finite : magnitude | 0x7f800000U) |
                           (bits & 0x8000U) << 16);
}

INLINE uint32_t to_f16(float value)
{
    uint32_t magnitude = float_to_bits(value) & ~SIGN;
    uint32_t normal = (magnitude - 0x38000000U + 0xfffU + (magnitude >> 13 & 1)) >> 13;
    uint32_t subnormal =
        float_to_bits(float_from_bits(magnitude) + 0.5F) - 0x3f000000U; /* the sum rounds it */
    uint32_t bits = magnitude < 0x38800000U ? subnormal : normal < 0x7c00U ? normal : 0x7c00U;
    return value == value ? bits | (float_to_bits(value) >> 16 & 0x8000U) : HALF_NAN;
}

INLINE float from_bf16(uint32_t bits)
{
    return float_from_bits(bits << 16);
}

INLINE uint32_t to_bf16(float value)
{
    uint32_t bits = float_to_bits(value);
    return value == value ? (bits + 0x7fffU + (bits >> 16 & 1)) >> 16 : HALF_NAN;
}

/* a * b + c of halves, rounded to odd so that it can be rounded again. The product is exact. */
INLINE float fma_to_odd(float a, float b, float c)
{
    float product = a * b;
    float sum = product + c;
    float part = sum - product;
    float rest = (product - (sum - part)) + (c - part);
    uint32_t bits = float_to_bits(sum);
    uint32_t inexact = (rest < 0) | (rest > 0);
    return float_from_bits((bits - (inexact & (bits ^ float_to_bits(rest)) >> 31)) | inexact);
}

/* The same for bf16, whose products need the range of a double. */
INLINE float wide_fma_to_odd(float a, float b, float c)
{
    double product = (double)a * b;
    double sum = product + c;
    double part = sum - product;
    float rounded = (float)sum;
    double rest = (sum - rounded) + ((product - (sum - part)) + (c - part));
    uint32_t bits = float_to_bits(rounded);
    uint32_t inexact = (rest < 0) | (rest > 0);
    return float_from_bits((bits - (inexact & ((rest < 0) ^ bits >> 31))) | inexact);
}

INLINE const Instruction *count_flops(Warp *warp, const Instruction *next)
{
    warp->counts.flops += (uint64_t)next[-1].flops * lane_count(warp->mask);
    return next;
}

#define COUNTED(name, bits, field, expression)                                                     \
    LANEWISE(name##_uncounted, bits, field, bits, expression)                                      \
    static const Instruction *name(Warp *warp, const Instruction *instruction)                     \
    {                                                                                              \
        return count_flops(warp, name##_uncounted(warp, instruction));                             \
    }

/* Defines `name` and `name`_ftz from an expression in the floats x, y and z. */
#define SINGLE(name, expression)                                                                   \
    INLINE uint32_t name##_lane(float x, __attribute__((unused)) float y,                          \
                                __attribute__((unused)) float z)                                   \
    {                                                                                              \
        return result_bits(expression);                                                            \
    }                                                                                              \
    COUNTED(name, 32, u32, name##_lane(a->f32[i], b->f32[i], c->f32[i]))                           \
    COUNTED(name##_ftz, 32, u32, flush_bits(name##_lane(FLUSHED(a), FLUSHED(b), FLUSHED(c))))
#define FLUSHED(source) float_from_bits(flush_bits((source)->u32[i]))

SINGLE(add, x + y)
SINGLE(subtract, x - y)
SINGLE(multiply, x *y)
SINGLE(multiply_add, fmaf(x, y, z))
SINGLE(divide, x / y)
SINGLE(divide_approximately, approximate_divide(x, y))
SINGLE(reciprocal, 1 / x)
SINGLE(square_root, sqrtf(x))
SINGLE(divide_in_full_range, approximate_divide_full(x, y))
SINGLE(rough_reciprocal, approximate_reciprocal(x))
SINGLE(rough_root, approximate_root(x))
SINGLE(reciprocal_root, approximate_reciprocal_root(x))
SINGLE(power_of_two, approximate_exp2(x))
SINGLE(minimum, least(x, y))
SINGLE(maximum, greatest(x, y))
SINGLE(negate, -x)
SINGLE(absolute, fabsf(x))
SINGLE(clamp_to_unit, saturate(x))

/* Every expf has one. */
static const Instruction *multiply_add_down(Warp *warp, const Instruction *instruction)
{
    Handler nearest = instruction->flags & FLAG_FTZ ? multiply_add_ftz : multiply_add;
    __asm__ volatile(""
                     : "+r"(nearest)); /* or it is inlined, and moved across the change of mode */
#ifdef __AVX2__
    unsigned control = _mm_getcsr();
    _mm_setcsr(control | _MM_ROUND_DOWN);
    const Instruction *next = nearest(warp, instruction);
    _mm_setcsr(control);
#else
    fesetround(FE_DOWNWARD);
    const Instruction *next = nearest(warp, instruction);
    fesetround(FE_TONEAREST);
#endif
    return next;
}

COUNTED(add_f64, 64, f64, a->f64[i] + b->f64[i])
COUNTED(subtract_f64, 64, f64, a->f64[i] - b->f64[i])
COUNTED(multiply_f64, 64, f64, a->f64[i] * b->f64[i])
COUNTED(divide_f64, 64, f64, a->f64[i] / b->f64[i])
COUNTED(multiply_add_f64, 64, f64, fma(a->f64[i], b->f64[i], c->f64[i]))

/* Defines `name` and `name`_pair. An f32 is wide enough for one operation to round as if once. */
#define HALF(name, from, to, expression)                                                           \
    INLINE uint32_t name##_lane(uint32_t first, uint32_t second, uint32_t third)                   \
    {                                                                                              \
        float x = from(first);                                                                     \
        __attribute__((unused)) float y = from(second);                                            \
        __attribute__((unused)) float z = from(third);                                             \
        return to(expression);                                                                     \
    }                                                                                              \
    COUNTED(name, 32, u32, name##_lane(a->u32[i], b->u32[i], c->u32[i]))                           \
    COUNTED(name##_pair, 32, u32,                                                                  \
            name##_lane(a->u32[i], b->u32[i], c->u32[i]) |                                         \
                name##_lane(a->u32[i] >> 16, b->u32[i] >> 16, c->u32[i] >> 16) << 16)

HALF(add_f16, from_f16, to_f16, x + y)
HALF(subtract_f16, from_f16, to_f16, x - y)
HALF(multiply_f16, from_f16, to_f16, x *y)
HALF(multiply_add_f16, from_f16, to_f16, fma_to_odd(x, y, z))
HALF(maximum_f16, from_f16, to_f16, greatest(x, y))
HALF(negate_f16, from_f16, to_f16, -x)
HALF(negate_bf16, from_bf16, to_bf16, -x)
HALF(add_bf16, from_bf16, to_bf16, x + y)
HALF(subtract_bf16, from_bf16, to_bf16, x - y)
HALF(multiply_bf16, from_bf16, to_bf16, x *y)
HALF(multiply_add_bf16, from_bf16, to_bf16, wide_fma_to_odd(x, y, z))
HALF(maximum_bf16, from_bf16, to_bf16, greatest(x, y))

LANEWISE(signed_to_f32, 32, f32, 32, (float)a->s32[i])
LANEWISE(unsigned_to_f32, 32, f32, 32, (float)a->u32[i])
LANEWISE(f32_to_signed, 32, s32, 32, truncate_to_integer(a->f32[i]))
LANEWISE(f32_to_whole, 32, u32, 32, result_bits(rintf(a->f32[i])))
LANEWISE(f32_to_f64, 64, f64, 32, a->f32[i])
LANEWISE(f64_to_f32, 32, u32, 64, result_bits((float)a->f64[i]))
LANEWISE(f16_to_f32, 32, u32, 32, result_bits(from_f16(a->u32[i])))
LANEWISE(bf16_to_f32, 32, u32, 32, result_bits(from_bf16(a->u32[i])))
LANEWISE(f32_to_f16, 32, u32, 32, to_f16(a->f32[i]))
LANEWISE(f32_to_bf16, 32, u32, 32, to_bf16(a->f32[i]))
LANEWISE(f32_to_f16_pair, 32, u32, 32, to_f16(a->f32[i]) << 16 | to_f16(b->f32[i]))
LANEWISE(f32_to_bf16_pair, 32, u32, 32, to_bf16(a->f32[i]) << 16 | to_bf16(b->f32[i]))

#define SINGLE_ROWS(name, opcode)                                                                  \
    {name, opcode, .type = PTX_F32},                                                               \
    {                                                                                              \
        name##_ftz, opcode, PTX_F32, .flags = FLAG_FTZ                                             \
    }
#define APPROXIMATE_ROWS(name, opcode, kind)                                                       \
    {name, opcode, PTX_F32, .mode = (kind), .flags = FLAG_APPROXIMATE},                            \
    {                                                                                              \
        name##_ftz, opcode, PTX_F32, .mode = (kind), .flags = FLAG_APPROXIMATE | FLAG_FTZ          \
    }
#define HALF_ROWS(name, opcode, half)                                                              \
    {name, opcode, .type = (half)},                                                                \
    {                                                                                              \
        name##_pair, opcode, half, .flags = FLAG_PACKED                                            \
    }

static const Spelling spellings[] = {
    SINGLE_ROWS(add, OP_ADD),
    SINGLE_ROWS(subtract, OP_SUB),
    SINGLE_ROWS(multiply, OP_MUL),
    SINGLE_ROWS(multiply_add, OP_FMA),
    SINGLE_ROWS(divide, OP_DIV),
    SINGLE_ROWS(reciprocal, OP_RCP),
    SINGLE_ROWS(square_root, OP_SQRT),
    SINGLE_ROWS(minimum, OP_MIN),
    SINGLE_ROWS(maximum, OP_MAX),
    SINGLE_ROWS(negate, OP_NEG),
    SINGLE_ROWS(absolute, OP_ABS),
    APPROXIMATE_ROWS(divide_approximately, OP_DIV, APPROXIMATION_FAST),
    APPROXIMATE_ROWS(divide_in_full_range, OP_DIV, APPROXIMATION_FULL),
    APPROXIMATE_ROWS(rough_reciprocal, OP_RCP, APPROXIMATION_FAST),
    APPROXIMATE_ROWS(rough_root, OP_SQRT, APPROXIMATION_FAST),
    APPROXIMATE_ROWS(reciprocal_root, OP_RSQRT, APPROXIMATION_FAST),
    APPROXIMATE_ROWS(power_of_two, OP_EX2, APPROXIMATION_FAST),
    {multiply_add_down, OP_FMA, PTX_F32, .rounding = ROUND_DOWN},
    {multiply_add_down, OP_FMA, PTX_F32, .rounding = ROUND_DOWN, .flags = FLAG_FTZ},
    {add_f64, OP_ADD, .type = PTX_F64},
    {subtract_f64, OP_SUB, .type = PTX_F64},
    {multiply_f64, OP_MUL, .type = PTX_F64},
    {divide_f64, OP_DIV, .type = PTX_F64},
    {multiply_add_f64, OP_FMA, .type = PTX_F64},
    HALF_ROWS(add_f16, OP_ADD, PTX_F16),
    HALF_ROWS(subtract_f16, OP_SUB, PTX_F16),
    HALF_ROWS(multiply_f16, OP_MUL, PTX_F16),
    HALF_ROWS(multiply_add_f16, OP_FMA, PTX_F16),
    HALF_ROWS(maximum_f16, OP_MAX, PTX_F16),
    HALF_ROWS(negate_f16, OP_NEG, PTX_F16),
    HALF_ROWS(negate_bf16, OP_NEG, PTX_BF16),
    HALF_ROWS(add_bf16, OP_ADD, PTX_BF16),
    HALF_ROWS(subtract_bf16, OP_SUB, PTX_BF16),
    HALF_ROWS(multiply_bf16, OP_MUL, PTX_BF16),
    HALF_ROWS(multiply_add_bf16, OP_FMA, PTX_BF16),
    HALF_ROWS(maximum_bf16, OP_MAX, PTX_BF16),
    {clamp_to_unit, OP_CVT, PTX_F32, PTX_F32, .flags = FLAG_SATURATE},
    {clamp_to_unit_ftz, OP_CVT, PTX_F32, PTX_F32, .flags = FLAG_SATURATE | FLAG_FTZ},
    {f32_to_whole, OP_CVT, PTX_F32, PTX_F32, .flags = FLAG_TO_INTEGRAL},
    {f32_to_signed, OP_CVT, PTX_S32, PTX_F32, .rounding = ROUND_TO_ZERO, .flags = FLAG_TO_INTEGRAL},
    {signed_to_f32, OP_CVT, PTX_F32, .source_type = PTX_S32},
    {unsigned_to_f32, OP_CVT, PTX_F32, .source_type = PTX_U32},
    {f32_to_f64, OP_CVT, PTX_F64, .source_type = PTX_F32},
    {f64_to_f32, OP_CVT, PTX_F32, .source_type = PTX_F64},
    {f16_to_f32, OP_CVT, PTX_F32, .source_type = PTX_F16},
    {bf16_to_f32, OP_CVT, PTX_F32, .source_type = PTX_BF16},
    {f32_to_f16, OP_CVT, PTX_F16, .source_type = PTX_F32},
    {f32_to_bf16, OP_CVT, PTX_BF16, .source_type = PTX_F32},
    {f32_to_f16_pair, OP_CVT, PTX_F16, PTX_F32, .mode = 1},
    {f32_to_bf16_pair, OP_CVT, PTX_BF16, PTX_F32, .mode = 1},
};

Handler VARIANT(select_float)(const Instruction *instruction)
{
    return find_spelling(spellings, COUNT_OF(spellings), instruction);
}
