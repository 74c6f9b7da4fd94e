#include "vgpu/ops/scalar.h"

#include <math.h>

uint64_t saturate_integer(__int128 value, PtxType type)
{
    __int128 highest = ((__int128)1 << (bits_of(type) - is_signed(type))) - 1;
    __int128 lowest = is_signed(type) ? -highest - 1 : 0;
    if (value < lowest) {
        return (uint64_t)lowest;
    }
    return (uint64_t)(value > highest ? highest : value);
}

NarrowFormat format_of(PtxType type)
{
    switch (type) {
    case PTX_E2M1: return FORMAT_E2M1;
    case PTX_E2M3: return FORMAT_E2M3;
    case PTX_E3M2: return FORMAT_E3M2;
    case PTX_UE8M0: return FORMAT_E8M0;
    case PTX_UE4M3:
    case PTX_E4M3: return FORMAT_E4M3;
    case PTX_E5M2: return FORMAT_E5M2;
    case PTX_F16: return FORMAT_F16;
    case PTX_BF16: return FORMAT_BF16;
    case PTX_TF32: return FORMAT_TF32;
    default: return FORMAT_F32;
    }
}

enum { TF32_UNUSED_BITS = 13 };

static double smallest_normal(PtxType type)
{
    return type == PTX_F64 ? 0x1p-1022 : narrow_smallest_normal(format_of(type));
}

double float_value(uint64_t bits, PtxType type, uint32_t flags)
{
    double value = 0;
    switch (type) {
    case PTX_F64: value = double_from_bits(bits); break;
    case PTX_F32: value = float_from_bits((uint32_t)bits); break;
    case PTX_TF32: value = narrow_decode(FORMAT_TF32, (uint32_t)bits >> TF32_UNUSED_BITS); break;
    default: value = narrow_decode(format_of(type), (uint32_t)bits); break;
    }
    return (flags & FLAG_FTZ) && fabs(value) < smallest_normal(type) ? copysign(0, value) : value;
}

uint64_t float_result(const Instruction *instruction, double value)
{
    PtxType type = instruction->type;
    uint32_t flags = instruction->flags;
    if (flags & FLAG_SATURATE) {
        value = value > 0 ? fmin(value, 1) : 0;
    }
    if ((flags & FLAG_RELU) && signbit(value) && !isnan(value)) {
        value = 0;
    }
    if ((flags & FLAG_SATFINITE) && fabs(value) > narrow_largest(format_of(type))) {
        value = copysign(narrow_largest(format_of(type)), value);
    }
    uint64_t bits = type == PTX_F64 ? double_to_bits(value)
                                    : narrow_encode(format_of(type), value, instruction->rounding);
    bits <<= type == PTX_TF32 ? TF32_UNUSED_BITS : 0;
    if ((flags & FLAG_FTZ) && float_value(bits, type, FLAG_FTZ) == 0) {
        bits &= 1ULL << (bits_of(type) - 1);
    }
    return bits;
}

double round_to_odd(double rounded, double rest)
{
    uint64_t bits = double_to_bits(rounded);
    if (rest == 0 || !isfinite(rest) || !isfinite(rounded) || (bits & 1)) {
        return rounded;
    }
    return double_from_bits((rest > 0) == (rounded > 0) ? bits + 1 : bits - 1);
}

double sum_to_odd(double left, double right, Rounding rounding)
{
    double sum = left + right;
    if (sum == 0 && rounding == ROUND_DOWN) {
        return -(-left - right); /* an exact cancellation is -0 in this mode alone */
    }
    double right_part = sum - left; /* Knuth's error-free sum */
    return round_to_odd(sum, (left - (sum - right_part)) + (right - right_part));
}

uint64_t literal_bits(const PtxOperand *literal, PtxType type)
{
    if (literal->kind == OPERAND_DOUBLE && bits_of(type) == 32) {
        return float_to_bits((float)double_from_bits(literal->value));
    }
    if (literal->kind == OPERAND_FLOAT && type == PTX_F64) {
        return double_to_bits(float_from_bits((uint32_t)literal->value));
    }
    if (literal->kind == OPERAND_INTEGER && (type == PTX_F32 || type == PTX_F64)) {
        double value = (double)(int64_t)literal->value;
        return type == PTX_F64 ? double_to_bits(value) : float_to_bits((float)value);
    }
    return literal->value;
}

static uint64_t compute_pair(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    unsigned bits = bits_of(instruction->type);
    uint64_t upper[MAX_SOURCES];
    for (int i = 0; i < MAX_SOURCES; i++) {
        upper[i] = instruction->in[i].width == WIDTH_PREDICATE ? in[i] : in[i] >> bits;
    }
    return low_bits(instruction->compute(instruction, in), bits) |
           instruction->compute(instruction, upper) << bits;
}

const Instruction *run_lanewise(Warp *warp, const Instruction *instruction)
{
    Semantics compute = instruction->flags & FLAG_PACKED ? compute_pair : instruction->compute;
    FOR_EACH_LANE (lane, warp->mask) {
        uint64_t in[MAX_SOURCES];
        for (int i = 0; i < MAX_SOURCES; i++) {
            in[i] = lane_read(warp, instruction->in[i], lane);
        }
        lane_write(warp, instruction->out, lane, compute(instruction, in));
    }
    warp->counts.flops += (uint64_t)instruction->flops * lane_count(warp->mask);
    return instruction + 1;
}
