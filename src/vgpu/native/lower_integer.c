/* Integer arithmetic, logic, moves and conversions. */
#include "vgpu/ir/modes.h"
#include "vgpu/native/lower.h"
#include "vgpu/ops/float_bits.h"
#include "vgpu/ops/scalar.h"

enum { EVEN_WORDS = 0x88, ODD_LANES = 0xaa, MIDDLE_SWAPPED = 0xd8, TRUNCATE = 3 };

/* `count` bits from `position` on, which all lie in the word. */
static Value bit_field(Graph *graph, Value value, unsigned position, unsigned count, bool signs)
{
    if (signs) {
        Value at_top = with_word(graph, VPSLLVD, value, 32 - position - count);
        return with_word(graph, VPSRAVD, at_top, 32 - count);
    }
    value = position ? with_word(graph, VPSRLVD, value, position) : value;
    return position + count < 32 ? with_word(graph, VPAND, value, (1U << count) - 1) : value;
}

Value extend_words(Graph *graph, Value value, PtxType type)
{
    return bits_of(type) < 32 ? bit_field(graph, value, 0, bits_of(type), is_signed(type)) : value;
}

static Value half_of(Graph *graph, Value value, int half)
{
    return half ? with_immediate(graph, VEXTRACTF128, value, 0, 1) : value;
}

Value widen_words(Graph *graph, Value value, int half, bool is_signed)
{
    uint32_t word = 0;
    if (graph_knows_word(graph, value, &word)) {
        return longs_of(graph, is_signed ? sign_extend(word, 32) : word);
    }
    return unary(graph, is_signed ? VPMOVSXDQ : VPMOVZXDQ, half_of(graph, value, half));
}

Value narrow_longs(Graph *graph, Value low, Value high)
{
    Value mixed = with_immediate(graph, VSHUFPS, low, high, EVEN_WORDS);
    return with_immediate(graph, VPERMQ, mixed, 0, MIDDLE_SWAPPED);
}

static Value upper_words(Graph *graph, Value longs)
{
    return binary(graph, VPSRLVQ, longs, longs_of(graph, 32));
}

static Value high_product(Graph *graph, Mnemonic multiply, Value a, Value b)
{
    Value even = upper_words(graph, binary(graph, multiply, a, b));
    Value odd = binary(graph, multiply, upper_words(graph, a), upper_words(graph, b));
    return with_immediate(graph, VPBLENDD, even, odd, ODD_LANES);
}

/* Only signed words can be converted, so unsigned ones are moved down by 2^31 meanwhile. */
static Value to_doubles(Graph *graph, Value value, int half, bool signs)
{
    value = signs ? value : with_word(graph, VPXOR, value, SIGN);
    value = unary(graph, VCVTDQ2PD, half_of(graph, value, half));
    return signs ? value : binary(graph, VADDPD, value, longs_of(graph, double_to_bits(0x1p31)));
}

/* A double divides 32-bit integers exactly. Where b is 0 the result means nothing. */
static Value quotient(Graph *graph, Value a, Value b, bool signs)
{
    Value halves[2];
    for (int half = 0; half < 2; half++) {
        Value exact = binary(graph, VDIVPD, to_doubles(graph, a, half, signs),
                             to_doubles(graph, b, half, signs));
        if (!signs) {
            exact = binary(graph, VADDPD, with_immediate(graph, VROUNDPD, exact, 0, TRUNCATE),
                           longs_of(graph, double_to_bits(-0x1p31)));
        }
        halves[half] = unary(graph, VCVTTPD2DQ, exact);
    }
    Value whole = with_immediate(graph, VINSERTF128, halves[0], halves[1], 1);
    return signs ? whole : with_word(graph, VPXOR, whole, SIGN);
}

static Value divide(Graph *graph, const Instruction *instruction, Value a, Value b)
{
    Value result = quotient(graph, a, b, is_signed(instruction->type));
    if (instruction->opcode == OP_REM) {
        result = binary(graph, VPSUBD, a, binary(graph, VPMULLD, result, b));
    }
    return binary(graph, VPOR, result, with_word(graph, VPCMPEQD, b, 0));
}

static Value multiply(Graph *graph, const Instruction *instruction, const Held *in, int half)
{
    PtxType type = instruction->type;
    Mnemonic widening = is_signed(type) ? VPMULDQ : VPMULUDQ;
    Value a = in[0].half[0];
    Value b = in[1].half[0];
    if (bits_of(type) == 64) {
        a = in[0].half[half];
        b = in[1].half[half];
        Value crossed = binary(graph, VPADDQ, binary(graph, VPMULUDQ, upper_words(graph, a), b),
                               binary(graph, VPMULUDQ, a, upper_words(graph, b)));
        Value low = binary(graph, VPADDQ, binary(graph, VPMULUDQ, a, b),
                           binary(graph, VPSLLVQ, crossed, longs_of(graph, 32)));
        return instruction->mode == PRODUCT_LOW ? low : 0;
    }
    if (instruction->mode == PRODUCT_HIGH) {
        return bits_of(type) == 32 ? high_product(graph, widening, a, b) : 0;
    }
    if (instruction->out.width == WIDTH_64) {
        return binary(graph, widening, widen_words(graph, a, half, false),
                      widen_words(graph, b, half, false));
    }
    return binary(graph, VPMULLD, extend_words(graph, a, type), extend_words(graph, b, type));
}

static Value convert(Graph *graph, const Instruction *instruction, Held source, int half)
{
    PtxType from = instruction->source_type;
    bool is_long = bits_of(instruction->type) == 64;
    if (bits_of(from) == 64) {
        Value low = narrow_longs(graph, source.half[0], source.half[1]);
        return is_long ? source.half[half] : extend_words(graph, low, instruction->type);
    }
    Value value = extend_words(graph, source.half[0], from);
    return is_long ? widen_words(graph, value, half, is_signed(from))
                   : extend_words(graph, value, instruction->type);
}

static Value extract(Graph *graph, const Instruction *instruction, const Held *in)
{
    uint32_t position = 0;
    uint32_t count = 0;
    bool is_fixed = graph_knows_word(graph, in[1].half[0], &position) &&
                    graph_knows_word(graph, in[2].half[0], &count);
    return is_fixed && count > 0 && range_holds(32, position, count)
               ? bit_field(graph, in[0].half[0], position, count, is_signed(instruction->type))
               : 0;
}

/* The bytes that a prmt selector takes from its first or second source, and zeros elsewhere. */
static Value picked_bytes(Graph *graph, Value value, uint32_t selector, unsigned source)
{
    enum { ZERO = 0x80 };
    Constant8 indices = {0};
    for (unsigned i = 0; i < 4 * PART_LANES; i++) {
        unsigned choice = selector >> i % 4 * 4 & 7;
        unsigned index = choice / 4 == source ? (i & 12) + choice % 4 : ZERO;
        indices.words[i / 4] |= index << i % 4 * 8;
    }
    return binary(graph, VPSHUFB, value, graph_constant(graph, indices));
}

static Value permute(Graph *graph, const Instruction *instruction, const Held *in)
{
    enum { REPEATS_SIGNS = 0x8888 };
    uint32_t selector = 0;
    if (instruction->mode || !graph_knows_word(graph, in[2].half[0], &selector) ||
        (selector & REPEATS_SIGNS)) {
        return 0;
    }
    return binary(graph, VPOR, picked_bytes(graph, in[0].half[0], selector, 0),
                  picked_bytes(graph, in[1].half[0], selector, 1));
}

static Value lower_words(Graph *graph, const Instruction *instruction, const Held *in)
{
    bool signs = is_signed(instruction->type);
    Value a = extend_words(graph, in[0].half[0], instruction->type);
    Value b = extend_words(graph, in[1].half[0], instruction->type);
    switch (instruction->opcode) {
    case OP_DIV:
    case OP_REM: return divide(graph, instruction, a, b);
    case OP_ABS: return signs ? unary(graph, VPABSD, a) : a;
    case OP_MIN: return binary(graph, signs ? VPMINSD : VPMINUD, a, b);
    case OP_MAX: return binary(graph, signs ? VPMAXSD : VPMAXUD, a, b);
    case OP_SHL: return binary(graph, VPSLLVD, in[0].half[0], in[1].half[0]);
    case OP_SHR: return binary(graph, signs ? VPSRAVD : VPSRLVD, a, in[1].half[0]);
    case OP_BFE: return bits_of(instruction->type) == 32 ? extract(graph, instruction, in) : 0;
    case OP_PRMT: return permute(graph, instruction, in);
    default: return 0;
    }
}

static Value shift_longs(Graph *graph, const Instruction *instruction, const Held *in, int half)
{
    Value value = in[0].half[half];
    Value amount = widen_words(graph, in[1].half[0], half, false);
    if (instruction->opcode == OP_SHL || !is_signed(instruction->type)) {
        return binary(graph, instruction->opcode == OP_SHL ? VPSLLVQ : VPSRLVQ, value, amount);
    }
    /* AVX2 cannot shift a sign in, so a negative number is shifted as its complement. */
    Value sign = binary(graph, VPCMPGTQ, longs_of(graph, 0), value);
    Value shifted = binary(graph, VPSRLVQ, binary(graph, VPXOR, value, sign), amount);
    return binary(graph, VPXOR, shifted, sign);
}

/* The parts of a packed value are in `in`. */
static Value pack(Graph *graph, const Instruction *instruction, const Held *in, int half)
{
    if (instruction->list_count != 2 || bits_of(instruction->type) < 32) {
        return 0;
    }
    if (bits_of(instruction->type) == 32) {
        return binary(graph, VPOR, extend_words(graph, in[0].half[0], PTX_U16),
                      with_word(graph, VPSLLVD, in[1].half[0], 16));
    }
    Value upper = widen_words(graph, in[1].half[0], half, false);
    return binary(graph, VPOR, widen_words(graph, in[0].half[0], half, false),
                  binary(graph, VPSLLVQ, upper, longs_of(graph, 32)));
}

Value lower_unpack(Graph *graph, Held whole, bool upper)
{
    if (!whole.half[1]) {
        return upper ? with_word(graph, VPSRLVD, whole.half[0], 16) : whole.half[0];
    }
    return upper ? narrow_longs(graph, upper_words(graph, whole.half[0]),
                                upper_words(graph, whole.half[1]))
                 : narrow_longs(graph, whole.half[0], whole.half[1]);
}

static Value lower_by_width(Graph *graph, const Instruction *instruction, const Held *in, int half)
{
    if (bits_of(instruction->type) <= 32) {
        return lower_words(graph, instruction, in);
    }
    bool shifts = instruction->opcode == OP_SHL || instruction->opcode == OP_SHR;
    return shifts ? shift_longs(graph, instruction, in, half) : 0;
}

Value lower_integer(Graph *graph, const Instruction *instruction, const Held *in, int half)
{
    bool is_long = instruction->out.width == WIDTH_64;
    Mnemonic add = is_long ? VPADDQ : VPADDD;
    Mnemonic subtract = is_long ? VPSUBQ : VPSUBD;
    Value a = in[0].half[half];
    Value b = in[1].half[half];
    Value c = in[2].half[0];
    if (instruction->flags) {
        return 0;
    }
    switch (instruction->opcode) {
    case OP_MOV: return instruction->mode == MOVE_PACK ? pack(graph, instruction, in, half) : a;
    case OP_SELP: return choose(graph, is_long ? widen_words(graph, c, half, true) : c, a, b);
    case OP_ADD: return binary(graph, add, a, b);
    case OP_SUB: return binary(graph, subtract, a, b);
    case OP_NEG: return binary(graph, subtract, words_of(graph, 0), a);
    case OP_AND: return binary(graph, VPAND, a, b);
    case OP_OR: return binary(graph, VPOR, a, b);
    case OP_XOR: return binary(graph, VPXOR, a, b);
    case OP_NOT: return with_word(graph, VPXOR, a, UINT32_MAX);
    case OP_MUL: return multiply(graph, instruction, in, half);
    case OP_MAD: {
        Value product = multiply(graph, instruction, in, half);
        return product ? binary(graph, add, product, in[2].half[half]) : 0;
    }
    case OP_CVT: return instruction->mode ? 0 : convert(graph, instruction, in[0], half);
    default: return lower_by_width(graph, instruction, in, half);
    }
}
