/* setp. */
#include "vgpu/ir/modes.h"
#include "vgpu/native/lower.h"
#include "vgpu/ops/scalar.h"

enum { IF_ORDERED = IF_LESS | IF_EQUAL | IF_GREATER };

Value compare_floats(Graph *graph, unsigned outcomes, Value a, Value b)
{
    /* The quiet predicates of vcmpps, by the set of outcomes for which each holds. */
    static const uint8_t predicates[] = {0x0b, 0x11, 0x00, 0x12, 0x1e, 0x0c, 0x1d, 0x07,
                                         0x03, 0x19, 0x08, 0x1a, 0x16, 0x04, 0x15, 0x0f};
    return with_immediate(graph, VCMPPS, a, b, predicates[outcomes]);
}

/* The host compares only signed numbers, so unsigned ones have their top bits flipped. */
static Value comparable(Graph *graph, PtxType type, Value value)
{
    if (bits_of(type) < 32 || is_signed(type)) {
        return extend_words(graph, value, type);
    }
    Value top = bits_of(type) == 64 ? longs_of(graph, 1ULL << 63) : words_of(graph, 1U << 31);
    return binary(graph, VPXOR, value, top);
}

static Value has_outcome(Graph *graph, PtxType type, unsigned outcome, const Held *in, int half)
{
    bool is_long = bits_of(type) == 64;
    Value a = comparable(graph, type, in[outcome == IF_LESS].half[half]);
    Value b = comparable(graph, type, in[outcome != IF_LESS].half[half]);
    if (outcome == IF_EQUAL) {
        return binary(graph, is_long ? VPCMPEQQ : VPCMPEQD, a, b);
    }
    return binary(graph, is_long ? VPCMPGTQ : VPCMPGTD, a, b);
}

/* Integers have three outcomes, so any two of them are the complement of the third. */
static Value compare_integers(Graph *graph, PtxType type, unsigned outcomes, const Held *in)
{
    bool inverts = !powerof2(outcomes);
    unsigned outcome = inverts ? IF_ORDERED & ~outcomes : outcomes;
    Value holds = has_outcome(graph, type, outcome, in, 0);
    if (bits_of(type) == 64) {
        holds = narrow_longs(graph, holds, has_outcome(graph, type, outcome, in, 1));
    }
    return inverts ? with_word(graph, VPXOR, holds, UINT32_MAX) : holds;
}

Value lower_comparison(Graph *graph, const Instruction *instruction, const Held *in)
{
    static const Mnemonic joins[] = {
        [COMBINE_AND] = VPAND, [COMBINE_OR] = VPOR, [COMBINE_XOR] = VPXOR};
    PtxType type = instruction->source_type;
    Value holds = 0;
    if (instruction->second_out.width || (instruction->flags & ~FLAG_FTZ)) {
        return 0;
    }
    if (type == PTX_F32) {
        holds = compare_floats(graph, instruction->mode,
                               float_operand(graph, instruction, in[0].half[0]),
                               float_operand(graph, instruction, in[1].half[0]));
    } else if (!is_float(type) && type != PTX_PRED && instruction->mode < IF_ORDERED) {
        holds = compare_integers(graph, type, instruction->mode, in);
    }
    return holds && instruction->combination != COMBINE_NONE
               ? binary(graph, joins[instruction->combination], holds, in[2].half[0])
               : holds;
}
