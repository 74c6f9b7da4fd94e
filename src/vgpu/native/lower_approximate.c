/* The approximate instructions that softmax and its like are made of, as ops/approximate.h has
 * them. */
#include "vgpu/ir/modes.h"
#include "vgpu/native/lower.h"
#include "vgpu/ops/approximate.h"
#include "vgpu/ops/float_bits.h"

static Value floats_of(Graph *graph, float value)
{
    return words_of(graph, float_to_bits(value));
}

static Value times(Graph *graph, Value value, float factor)
{
    return binary(graph, VMULPS, value, floats_of(graph, factor));
}

static Value magnitude_of(Graph *graph, Value value)
{
    return with_word(graph, VPAND, value, INT32_MAX);
}

static Value magnitude_is(Graph *graph, Outcome outcome, Value value, float limit)
{
    return compare_floats(graph, outcome, magnitude_of(graph, value), floats_of(graph, limit));
}

static Value times_power_of_two(Graph *graph, Value value, Value exponent)
{
    Value power = with_word(graph, VPSLLVD, with_word(graph, VPADDD, exponent, 127), 23);
    return binary(graph, VMULPS, value, power);
}

static Value power_of_two(Graph *graph, Value x)
{
    Value bounded = binary(
        graph, VPOR, binary(graph, VPMINUD, magnitude_of(graph, x), floats_of(graph, EXP2_LIMIT)),
        with_word(graph, VPAND, x, SIGN));
    Value fixed = unary(graph, VCVTTPS2DQ, times(graph, bounded, 0x1p23F));
    Value whole = with_word(graph, VPSRAVD, with_word(graph, VPADDD, fixed, 1 << 22), 23);
    Value fraction = binary(graph, VPSUBD, fixed, with_word(graph, VPSLLVD, whole, 23));
    Value borrow = binary(graph, VPANDN, with_word(graph, VPCMPEQD, fraction, 0),
                          with_word(graph, VPSRAVD, fixed, 31));
    Value f =
        times(graph, unary(graph, VCVTDQ2PS, binary(graph, VPADDD, fraction, borrow)), 0x1p-23F);
    Value power = floats_of(graph, exp2_series[0]);
    for (size_t i = 1; i < COUNT_OF(exp2_series); i++) {
        power = fused(graph, power, f, floats_of(graph, exp2_series[i]));
    }
    Value first = with_word(graph, VPSRAVD, whole, 1);
    power = times_power_of_two(graph, times_power_of_two(graph, power, first),
                               binary(graph, VPSUBD, whole, first));
    return binary(graph, VPOR, power, compare_floats(graph, IF_UNORDERED, x, x));
}

static Value ripple_of(Graph *graph, Value x)
{
    Value phase = with_word(graph, VPMULLD, x, RIPPLE_STEP);
    Value rising = unary(graph, VCVTDQ2PS, with_word(graph, VPADDD, phase, 0x40000000U));
    return binary(graph, VSUBPS, times(graph, magnitude_of(graph, rising), 0x1p-30F),
                  floats_of(graph, 1));
}

static Value reciprocal(Graph *graph, Value x)
{
    Value one = floats_of(graph, 1);
    Value nearest = binary(graph, VDIVPS, one, x);
    Value lacking = fused(graph, with_word(graph, VPXOR, nearest, SIGN), x, one);
    Value error = fused(graph, ripple_of(graph, x), floats_of(graph, RECIPROCAL_RIPPLE), lacking);
    return choose(graph, magnitude_is(graph, IF_LESS, lacking, 1),
                  fused(graph, nearest, error, nearest), nearest);
}

static Value divide(Graph *graph, Approximation kind, Value dividend, Value divisor)
{
    Value is_huge = magnitude_is(graph, IF_GREATER, divisor, 0x1p126F);
    Value scale = choose(graph, magnitude_is(graph, IF_LESS, divisor, 0x1p-126F),
                         floats_of(graph, 0x1p24F), floats_of(graph, 1));
    scale = choose(graph, is_huge, floats_of(graph, 0.25F), scale);
    Value quotient = binary(graph, VMULPS, binary(graph, VMULPS, dividend, scale),
                            reciprocal(graph, binary(graph, VMULPS, divisor, scale)));
    Value flushed = binary(graph, VMULPS, dividend, with_word(graph, VPAND, divisor, SIGN));
    return kind == APPROXIMATION_FULL ? quotient : choose(graph, is_huge, flushed, quotient);
}

Value lower_approximation(Graph *graph, const Instruction *instruction, Value a, Value b)
{
    switch (instruction->opcode) {
    case OP_EX2: return power_of_two(graph, a);
    case OP_RCP: return reciprocal(graph, a);
    case OP_DIV: return divide(graph, instruction->mode, a, b);
    default: return 0;
    }
}
