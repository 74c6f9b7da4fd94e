/* Comparison and selection. */
#include "vgpu/ir/modes.h"
#include "vgpu/ops/scalar.h"

#include <math.h>

static Outcome outcome_of(bool less, bool equal, bool greater)
{
    if (less) {
        return IF_LESS;
    }
    if (equal) {
        return IF_EQUAL;
    }
    return greater ? IF_GREATER : IF_UNORDERED;
}

static bool compare(const Instruction *instruction, uint64_t left, uint64_t right)
{
    PtxType type = instruction->source_type;
    if (is_float(type)) {
        double a = float_value(left, type, instruction->flags);
        double b = float_value(right, type, instruction->flags);
        return instruction->mode & outcome_of(a<b, a == b, a> b);
    }
    __int128 a = integer_value(left, type);
    __int128 b = integer_value(right, type);
    return instruction->mode & outcome_of(a<b, a == b, a> b);
}

static bool combine(const Instruction *instruction, bool holds, bool other)
{
    switch (instruction->combination) {
    case COMBINE_AND: return holds && other;
    case COMBINE_OR: return holds || other;
    case COMBINE_XOR: return holds != other;
    default: return holds;
    }
}

/* Takes the comparison, and decodes the sources, whose type comes next. */
static void decode_comparison(Decoder *decoder)
{
    /* In the order of their Outcome sets, from 1; then the unsigned spellings. */
    static const char *const names[] = {"lt",  "eq",  "le",  "gt",  "ne",  "ge",  "num",
                                        "nan", "ltu", "equ", "leu", "gtu", "neu", "geu",
                                        "lo",  "ls",  "hi",  "hs",  NULL};
    static const uint8_t unsigned_sets[] = {IF_LESS, IF_LESS | IF_EQUAL, IF_GREATER,
                                            IF_GREATER | IF_EQUAL};
    enum { FIRST_UNSIGNED = 14 };
    Instruction *instruction = decoder->instruction;
    uint8_t choice = take_required(decoder, names);
    instruction->mode =
        choice < FIRST_UNSIGNED ? choice + 1 : unsigned_sets[choice - FIRST_UNSIGNED];
    instruction->combination = (uint8_t)(1 + TAKE_CHOICE(decoder, "and", "or", "xor"));
    take_flag(decoder, "ftz", FLAG_FTZ);
    PtxType type = take_packable_type(decoder);
    instruction->source_type = instruction->type;
    instruction->in[0] = decode_source(decoder, operand_at(decoder, 1), type);
    instruction->in[1] = decode_source(decoder, operand_at(decoder, 2), type);
    if (instruction->combination != COMBINE_NONE) {
        instruction->in[2] = decode_source(decoder, operand_at(decoder, 3), PTX_PRED);
    }
}

/* The second predicate gets the upper halves' result, or else the complement. */
static const Instruction *run_setp(Warp *warp, const Instruction *instruction)
{
    FOR_EACH_LANE (lane, warp->mask) {
        uint64_t left = lane_read(warp, instruction->in[0], lane);
        uint64_t right = lane_read(warp, instruction->in[1], lane);
        bool other = lane_read(warp, instruction->in[2], lane);
        bool first = compare(instruction, left, right);
        bool second = instruction->flags & FLAG_PACKED
                          ? compare(instruction, left >> 16, right >> 16)
                          : !first;
        lane_write(warp, instruction->out, lane, combine(instruction, first, other));
        lane_write(warp, instruction->second_out, lane, combine(instruction, second, other));
    }
    return instruction + 1;
}

void decode_setp(Decoder *decoder)
{
    decode_comparison(decoder);
    decode_target_pair(decoder, operand_at(decoder, 0), PTX_PRED);
    decoder->instruction->run = run_setp;
}

static uint64_t compute_set(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    if (!combine(instruction, compare(instruction, in[0], in[1]), in[2] & 1)) {
        return 0;
    }
    return is_float(instruction->type) ? float_result(instruction, 1) : UINT64_MAX;
}

void decode_set(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    PtxType target = take_type(decoder);
    decode_comparison(decoder);
    instruction->type = ptx_types[target].half ? ptx_types[target].half : target;
    instruction->out = decode_target(decoder, operand_at(decoder, 0), target);
    instruction->compute = compute_set;
    instruction->run = run_lanewise;
}

static uint64_t compute_testp(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    double value = float_value(in[0], instruction->type, 0);
    bool subnormal = value != 0 && float_value(in[0], instruction->type, FLAG_FTZ) == 0;
    const bool answers[] = {
        isfinite(value), isinf(value), !isnan(value), isnan(value), isfinite(value) && !subnormal,
        subnormal};
    return answers[instruction->mode];
}

void decode_testp(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    instruction->mode =
        TAKE_REQUIRED(decoder, "finite", "infinite", "number", "notanumber", "normal", "subnormal");
    instruction->type = take_type(decoder);
    DECODE_LANEWISE(decoder, compute_testp, PTX_PRED, instruction->type);
}

static uint64_t compute_selp(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    (void)instruction;
    return in[2] ? in[0] : in[1];
}

void decode_selp(Decoder *decoder)
{
    PtxType type = decoder->instruction->type = take_type(decoder);
    DECODE_LANEWISE(decoder, compute_selp, type, type, type, PTX_PRED);
}

static uint64_t compute_slct(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    return compare(instruction, in[2], 0) ? in[0] : in[1];
}

void decode_slct(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    PtxType type = instruction->type = take_type(decoder);
    instruction->source_type = take_type(decoder);
    instruction->mode = IF_GREATER | IF_EQUAL;
    take_flag(decoder, "ftz", FLAG_FTZ);
    DECODE_LANEWISE(decoder, compute_slct, type, type, type, instruction->source_type);
}
