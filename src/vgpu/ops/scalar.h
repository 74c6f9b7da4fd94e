/*
 * One lane's values. The files beside this one define what every instruction means, a lane at a
 * time; fast/ has vector handlers for the common spellings, and is tested against these.
 */
#ifndef KERNVET_VGPU_OPS_SCALAR_H
#define KERNVET_VGPU_OPS_SCALAR_H

#include "vgpu/exec/warp.h"
#include "vgpu/ops/decode.h"

static inline unsigned bits_of(PtxType type)
{
    return ptx_types[type].bits;
}

/* In a register, where a 6-bit float takes a byte. */
static inline unsigned room_of(PtxType type)
{
    return bits_of(type) == 6 ? 8 : bits_of(type);
}

static inline bool is_signed(PtxType type)
{
    return ptx_types[type].class == CLASS_SIGNED;
}

static inline bool is_float(PtxType type)
{
    return ptx_types[type].class == CLASS_FLOAT;
}

static inline uint64_t low_bits(uint64_t value, unsigned count)
{
    return count >= 64 ? value : value & ((1ULL << count) - 1);
}

/* `count` is from 1 to 64. */
static inline uint64_t sign_extend(uint64_t value, unsigned count)
{
    return (uint64_t)((int64_t)(value << (64 - count)) >> (64 - count));
}

/* A register's low bits, widened as their type says. */
static inline uint64_t extend(uint64_t value, PtxType type)
{
    return is_signed(type) ? sign_extend(value, bits_of(type)) : low_bits(value, bits_of(type));
}

static inline __int128 integer_value(uint64_t value, PtxType type)
{
    return is_signed(type) ? (__int128)(int64_t)extend(value, type) : (__int128)extend(value, type);
}

/* The nearest value that an integer type has. */
uint64_t saturate_integer(__int128 value, PtxType type);

NarrowFormat format_of(PtxType type);

/* Exact. With FLAG_FTZ a subnormal reads as zero. */
double float_value(uint64_t bits, PtxType type, uint32_t flags);

/* Rounds to the instruction's type, under its rounding mode and flags. */
uint64_t float_result(const Instruction *instruction, double value);

/*
 * `rounded` is the double nearest to a value, and `rest` has the sign of what it lacks. The result
 * is rounded to odd, so that rounding it again to a narrower type gives that value rounded once.
 */
double round_to_odd(double rounded, double rest);

/* a + b, to be rounded again by float_result. */
double sum_to_odd(double left, double right, Rounding rounding);

/* The instruction's operation on floats of at most 32 bits, to be rounded by float_result. */
double compute_narrow(const Instruction *instruction, double a, double b, double c);

/* Its operation on integers, whose bits above their type's mean nothing. */
uint64_t compute_integer(const Instruction *instruction, const uint64_t in[MAX_SOURCES]);

/* A literal's bits in an operand of the given type. */
uint64_t literal_bits(const PtxOperand *literal, PtxType type);

/* Applies instruction->compute to each active lane, and to each half of a packed pair. */
const Instruction *run_lanewise(Warp *warp, const Instruction *instruction);

#endif
