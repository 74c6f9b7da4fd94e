/* cvt, in all its forms. */
#include "vgpu/ops/quad.h"
#include "vgpu/ops/scalar.h"

#include <math.h>

static double to_integral(double value, Rounding rounding)
{
    switch (rounding) {
    case ROUND_TO_ZERO: return trunc(value);
    case ROUND_DOWN: return floor(value);
    case ROUND_UP: return ceil(value);
    default: return rint(value);
    }
}

static uint64_t integer_to_float(const Instruction *instruction, __int128 value)
{
    double rounded = (double)value;
    double rest = (double)(value - (__int128)rounded);
    if (instruction->type != PTX_F64) {
        return float_result(instruction, round_to_odd(rounded, rest));
    }
    Rounding rounding = instruction->rounding;
    if (rounding == ROUND_TO_ZERO) {
        rounding = value < 0 ? ROUND_UP : ROUND_DOWN;
    }
    if ((rounding == ROUND_UP && rest > 0) || (rounding == ROUND_DOWN && rest < 0)) {
        rounded = nextafter(rounded, rest * INFINITY);
    }
    return float_result(instruction, rounded);
}

static uint64_t float_to_integer(const Instruction *instruction, double value)
{
    PtxType type = instruction->type;
    if (isnan(value)) {
        bool wide = instruction->source_type == PTX_F64 || bits_of(type) == 64;
        return wide ? extend(1ULL << (bits_of(type) - 1), type) : 0;
    }
    return saturate_integer((__int128)fmax(-0x1p65, fmin(value, 0x1p65)), type);
}

static uint64_t convert(const Instruction *instruction, uint64_t bits)
{
    PtxType from = instruction->source_type;
    PtxType to = instruction->type;
    if (!is_float(from)) {
        __int128 value = integer_value(bits, from);
        if (is_float(to)) {
            return integer_to_float(instruction, value);
        }
        return instruction->flags & FLAG_SATURATE ? saturate_integer(value, to)
                                                  : extend((uint64_t)value, to);
    }
    /* Here .ftz concerns f32 alone. */
    double value = float_value(bits, from, from == PTX_F32 ? instruction->flags : 0);
    value =
        instruction->flags & FLAG_TO_INTEGRAL ? to_integral(value, instruction->rounding) : value;
    if (!is_float(to)) {
        return float_to_integer(instruction, value);
    }
    Instruction result = {
        .type = to, .rounding = instruction->rounding, .flags = instruction->flags};
    result.flags &= to == PTX_F32 ? ~0U : ~(uint32_t)FLAG_FTZ;
    return float_result(&result, value);
}

static uint64_t compute_cvt(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    return convert(instruction, in[0]);
}

/* The first source goes to the upper half; a lone source is itself a pair. */
static uint64_t compute_cvt_pair(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    bool two_sources = instruction->in[1].width != WIDTH_NONE;
    unsigned bits = room_of(instruction->source_type);
    uint64_t upper = low_bits(two_sources ? in[0] : in[0] >> bits, bits);
    uint64_t lower = low_bits(two_sources ? in[1] : in[0], bits);
    return convert(instruction, upper) << room_of(instruction->type) | convert(instruction, lower);
}

/* Away from zero if the random bits, added to those that are dropped, give a carry. */
static uint64_t convert_by_chance(const Instruction *instruction, uint64_t bits, uint64_t random)
{
    NarrowFormat format = format_of(instruction->type);
    int random_bits = MIN(23 - format.fraction_bits, 16);
    double value = float_from_bits((uint32_t)bits);
    double unit =
        ldexp(1, ilogb(fmax(fabs(value), narrow_smallest_normal(format))) - format.fraction_bits);
    double chance = ldexp((double)low_bits(random, (unsigned)random_bits), -random_bits);
    if (isfinite(value)) {
        value = copysign(floor(fabs(value) / unit + chance) * unit, value);
    }
    return float_result(instruction, value);
}

static uint64_t compute_cvt_by_chance(const Instruction *instruction,
                                      const uint64_t in[MAX_SOURCES])
{
    return convert_by_chance(instruction, in[0], in[2] >> 16) << 16 |
           convert_by_chance(instruction, in[1], in[2]);
}

static uint32_t reverse_half(uint32_t bits)
{
    uint32_t reversed = 0;
    for (int i = 0; i < 16; i++) {
        reversed = reversed << 1 | (bits >> i & 1);
    }
    return reversed;
}

/*
 * The first source goes to the top. Each two share 16 of the random bits in list[0], which the
 * first reads backwards. The PTX ISA shows that only in a figure; TIRx-harness found it on a B200.
 */
static const Instruction *run_four_by_chance(Warp *warp, const Instruction *instruction)
{
    unsigned room = room_of(instruction->type);
    FOR_EACH_LANE (lane, warp->mask) {
        uint32_t random = (uint32_t)lane_read(warp, instruction->list[0], lane);
        if (room == 4) { /* the middle bytes change places */
            random = (random & 0xff0000ff) | (random >> 8 & 0xff00) | (random << 8 & 0xff0000);
        }
        uint64_t result = 0;
        for (int i = 0; i < QUAD_ELEMENTS; i++) {
            uint32_t shared = i < 2 ? random >> 16 : random;
            result = result << room |
                     convert_by_chance(instruction, lane_read(warp, instruction->in[i], lane),
                                       i % 2 ? shared : reverse_half(shared));
        }
        lane_write(warp, instruction->out, lane, result);
    }
    return instruction + 1;
}

/* Each element of the pair is multiplied by its own byte of the second source. */
static uint64_t compute_cvt_scaled(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    PtxType from = instruction->source_type;
    uint64_t result = 0;
    for (unsigned i = 0; i < 2; i++) {
        double value = float_value(low_bits(in[0] >> i * room_of(from), bits_of(from)), from, 0);
        double scale = float_value(low_bits(in[1] >> 8 * i, 8), PTX_UE8M0, 0);
        result |= float_result(instruction, value * scale) << 16 * i;
    }
    return result;
}

static uint64_t compute_cvt_pack(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    unsigned bits = bits_of(instruction->type);
    uint64_t upper = low_bits(convert(instruction, in[0]), bits);
    return (in[2] << bits | upper) << bits | low_bits(convert(instruction, in[1]), bits);
}

static void take_conversion_modifiers(Decoder *decoder)
{
    int integral = TAKE_CHOICE(decoder, "rni", "rzi", "rmi", "rpi");
    if (integral >= 0) {
        decoder->instruction->rounding = (uint8_t)integral;
        decoder->instruction->flags |= FLAG_TO_INTEGRAL;
    } else {
        take_rounding(decoder);
    }
    take_flag(decoder, "ftz", FLAG_FTZ);
    take_flag(decoder, "sat", FLAG_SATURATE);
    take_flag(decoder, "satfinite", FLAG_SATFINITE);
    take_flag(decoder, "relu", FLAG_RELU);
}

/* "d, {a, b, e, f}, random bits" */
static void decode_four_by_chance(Decoder *decoder, Quad to)
{
    Instruction *instruction = decoder->instruction;
    const PtxOperand *sources = operand_at(decoder, 1);
    instruction->type = to.element;
    instruction->source_type = take_type(decoder);
    require(decoder, take(decoder, "rs") && (instruction->flags & FLAG_SATFINITE) &&
                         is_float(to.element) && to.element != PTX_UE8M0 &&
                         to.room == room_of(to.element) && instruction->source_type == PTX_F32 &&
                         sources->kind == OPERAND_VECTOR && sources->count == QUAD_ELEMENTS);
    for (size_t i = 0; i < QUAD_ELEMENTS && !decoder->refused; i++) {
        instruction->in[i] = decode_source(decoder, &sources->items[i], PTX_F32);
    }
    instruction->out = decode_target(decoder, operand_at(decoder, 0), PTX_B32);
    decode_list(decoder, operand_at(decoder, 2), PTX_B32, 1, false);
    instruction->run = run_four_by_chance;
    decoder->irregular = true;
}

void decode_cvt(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    take_conversion_modifiers(decoder);
    Quad quad = take_quad(decoder);
    if (quad.element) {
        decode_four_by_chance(decoder, quad);
        return;
    }
    PtxType to = take_type(decoder);
    PtxType from = take_type(decoder);
    instruction->type = ptx_types[to].half ? ptx_types[to].half : to;
    instruction->source_type = ptx_types[from].half ? ptx_types[from].half : from;
    if (take(decoder, "pack")) {
        instruction->mode = 1;
        DECODE_LANEWISE(decoder, compute_cvt_pack, PTX_B32, from, from,
                        take(decoder, "b32") ? PTX_B32 : PTX_NONE);
    } else if (take(decoder, "rs")) {
        instruction->mode = 2;
        require(decoder, (to == PTX_F16X2 || to == PTX_BF16X2) && from == PTX_F32);
        DECODE_LANEWISE(decoder, compute_cvt_by_chance, to, from, from, PTX_B32);
    } else if (take(decoder, "scaled::n2::ue8m0")) {
        require(decoder, to == PTX_BF16X2 && ptx_types[from].half && bits_of(from) <= 16);
        DECODE_LANEWISE(decoder, compute_cvt_scaled, to, from, PTX_B16);
        decoder->irregular = true;
    } else if (ptx_types[to].half) {
        instruction->mode = 1;
        DECODE_LANEWISE(decoder, compute_cvt_pair, to, from,
                        ptx_types[from].half ? PTX_NONE : from);
    } else {
        DECODE_LANEWISE(decoder, compute_cvt, to, from);
    }
}
