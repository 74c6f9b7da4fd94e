/* Arithmetic in f32, and conversions to and from it. */
#include "vgpu/ir/modes.h"
#include "vgpu/native/lower.h"
#include "vgpu/ops/float_bits.h"
#include "vgpu/ops/scalar.h"

enum { TO_NEAREST = 0, EVEN_LONGS = 0x08 };

static Value is_nan(Graph *graph, Value value)
{
    return compare_floats(graph, IF_UNORDERED, value, value);
}

static Value flush(Graph *graph, const Instruction *instruction, Value value)
{
    if (!(instruction->flags & FLAG_FTZ) || graph->nodes[value].is_flushed) {
        return value;
    }
    Value is_tiny = with_word(graph, VPCMPEQD, with_word(graph, VPAND, value, EXPONENT), 0);
    Value flushed = binary(graph, VPANDN, with_word(graph, VPAND, is_tiny, ~SIGN), value);
    graph->nodes[flushed].is_flushed = true;
    return flushed;
}

Value float_operand(Graph *graph, const Instruction *instruction, Value value)
{
    Value cheaper = graph->nodes[value].with_any_nan;
    return flush(graph, instruction, cheaper ? cheaper : value);
}

/* A GPU has one NaN. Arithmetic does not care, so only the end of a chain pays for that. */
static Value float_result_of(Graph *graph, const Instruction *instruction, Value value)
{
    value = flush(graph, instruction, value);
    Value result = choose(graph, is_nan(graph, value), words_of(graph, F32_NAN), value);
    graph->nodes[result].with_any_nan = value;
    return result;
}

/* The host gives its second source for a tie or a NaN. Here -0 is below +0, and a NaN loses. */
static Value extreme(Graph *graph, Mnemonic pick, Mnemonic join_zeros, Value a, Value b)
{
    Value both = binary(graph, join_zeros, binary(graph, pick, a, b), binary(graph, pick, b, a));
    return choose(graph, is_nan(graph, b), a, choose(graph, is_nan(graph, a), b, both));
}

static bool is_plain(const Instruction *instruction, uint32_t flags, Rounding rounding)
{
    return (instruction->flags & ~FLAG_FTZ) == flags && instruction->rounding == rounding;
}

static Value arithmetic(Graph *graph, const Instruction *instruction, const Held *in)
{
    Value a = float_operand(graph, instruction, in[0].half[0]);
    Value b = float_operand(graph, instruction, in[1].half[0]);
    if (is_plain(instruction, FLAG_APPROXIMATE, ROUND_NEAREST)) {
        return lower_approximation(graph, instruction, a, b);
    }
    if (!is_plain(instruction, 0, ROUND_NEAREST) || instruction->mode) {
        return 0;
    }
    switch (instruction->opcode) {
    case OP_ADD: return binary(graph, VADDPS, a, b);
    case OP_SUB: return binary(graph, VSUBPS, a, b);
    case OP_MUL: return binary(graph, VMULPS, a, b);
    case OP_FMA: return fused(graph, a, b, float_operand(graph, instruction, in[2].half[0]));
    case OP_DIV: return binary(graph, VDIVPS, a, b);
    case OP_RCP: return binary(graph, VDIVPS, words_of(graph, float_to_bits(1)), a);
    case OP_SQRT: return unary(graph, VSQRTPS, a);
    case OP_MIN: return extreme(graph, VMINPS, VPOR, a, b);
    case OP_MAX: return extreme(graph, VMAXPS, VPAND, a, b);
    case OP_NEG: return with_word(graph, VPXOR, a, SIGN);
    case OP_ABS: return with_word(graph, VPAND, a, ~SIGN);
    default: return 0;
    }
}

static Value from_half(Graph *graph, PtxType type, Value bits)
{
    if (type == PTX_BF16) {
        return with_word(graph, VPSLLVD, bits, 16);
    }
    bits = extend_words(graph, bits, PTX_U16);
    Value packed = binary(graph, VPACKUSDW, bits, bits);
    return unary(graph, VCVTPH2PS, with_immediate(graph, VPERMQ, packed, 0, EVEN_LONGS));
}

static Value to_half(Graph *graph, PtxType type, Value value)
{
    Value bits = 0;
    if (type == PTX_BF16) {
        Value odd = with_word(graph, VPAND, with_word(graph, VPSRLVD, value, 16), 1);
        Value raised = binary(graph, VPADDD, with_word(graph, VPADDD, value, 0x7fff), odd);
        bits = with_word(graph, VPSRLVD, raised, 16);
    } else {
        bits = unary(graph, VPMOVZXWD, with_immediate(graph, VCVTPS2PH, value, 0, TO_NEAREST));
    }
    return choose(graph, is_nan(graph, value), words_of(graph, HALF_NAN), bits);
}

/* The host gives INT32_MIN for all that does not fit. */
static Value truncate_to_integer(Graph *graph, Value value)
{
    Value limit = words_of(graph, float_to_bits(0x1p31F));
    Value too_large = compare_floats(graph, IF_GREATER | IF_EQUAL, value, limit);
    Value bounded = binary(graph, VPXOR, unary(graph, VCVTTPS2DQ, value), too_large);
    return binary(graph, VPANDN, is_nan(graph, value), bounded);
}

static bool is_half(PtxType type)
{
    return type == PTX_F16 || type == PTX_BF16;
}

static Value convert_to_single(Graph *graph, const Instruction *instruction, Value source)
{
    PtxType from = instruction->source_type;
    if (from == PTX_F32 && is_plain(instruction, FLAG_SATURATE, ROUND_NEAREST)) {
        Value positive = with_word(graph, VMAXPS, float_operand(graph, instruction, source), 0);
        return with_word(graph, VMINPS, positive, float_to_bits(1));
    }
    if (from == PTX_F32 && is_plain(instruction, FLAG_TO_INTEGRAL, ROUND_NEAREST)) {
        Value value = float_operand(graph, instruction, source);
        return with_immediate(graph, VROUNDPS, value, 0, TO_NEAREST);
    }
    if (!is_plain(instruction, 0, ROUND_NEAREST) || instruction->mode) {
        return 0;
    }
    if (is_half(from)) {
        return from_half(graph, from, source);
    }
    return from == PTX_S32 ? unary(graph, VCVTDQ2PS, source) : 0;
}

static Value convert_from_single(Graph *graph, const Instruction *instruction, const Held *in)
{
    PtxType to = instruction->type;
    Value first = float_operand(graph, instruction, in[0].half[0]);
    if (to == PTX_S32 && is_plain(instruction, FLAG_TO_INTEGRAL, ROUND_TO_ZERO)) {
        return instruction->mode ? 0 : truncate_to_integer(graph, first);
    }
    if (!is_half(to) || !is_plain(instruction, 0, ROUND_NEAREST) || instruction->mode > 1) {
        return 0;
    }
    if (instruction->mode == 0) {
        return to_half(graph, to, first);
    }
    Value second = float_operand(graph, instruction, in[1].half[0]);
    return binary(graph, VPOR, with_word(graph, VPSLLVD, to_half(graph, to, first), 16),
                  to_half(graph, to, second));
}

Value lower_float(Graph *graph, const Instruction *instruction, const Held *in)
{
    bool converts = instruction->opcode == OP_CVT;
    if (converts && instruction->source_type == PTX_F32 && instruction->type != PTX_F32) {
        return convert_from_single(graph, instruction, in);
    }
    if (instruction->type != PTX_F32) {
        return 0;
    }
    Value result = converts ? convert_to_single(graph, instruction, in[0].half[0])
                            : arithmetic(graph, instruction, in);
    return result ? float_result_of(graph, instruction, result) : 0;
}
