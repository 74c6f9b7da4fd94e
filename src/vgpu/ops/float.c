/* Floating-point arithmetic in every type and rounding mode. */
#include "vgpu/ir/modes.h"
#include "vgpu/ops/approximate.h"
#include "vgpu/ops/scalar.h"

#include <fenv.h>

/* A NaN loses unless .NaN is given, and -0 is less than +0. */
static double least_or_greatest(const Instruction *instruction, double a, double b)
{
    if (instruction->flags & FLAG_XORSIGN) {
        double sign = signbit(a) != signbit(b) ? -1 : 1;
        a = copysign(a, sign);
        b = copysign(b, sign);
    }
    if (isnan(a) || isnan(b)) {
        double other = isnan(a) ? b : a;
        return instruction->flags & FLAG_NAN ? NAN : other;
    }
    bool a_is_less =
        instruction->flags & FLAG_XORSIGN ? fabs(a) < fabs(b) : a < b || (a == b && signbit(a));
    return a_is_less == (instruction->opcode == OP_MIN) ? a : b;
}

/* Exact, but for rsqrt.approx.f64, which a GPU refines until it nearly is. */
static double compute_without_rounding(const Instruction *instruction, double a, double b)
{
    switch (instruction->opcode) {
    case OP_ABS: return fabs(a);
    case OP_NEG: return -a;
    case OP_COPYSIGN: return copysign(b, a);
    case OP_RSQRT: return 1 / sqrt(a);
    default: return least_or_greatest(instruction, a, b);
    }
}

static double quotient_to_odd(double dividend, double divisor)
{
    double quotient = dividend / divisor;
    return round_to_odd(quotient, fma(-quotient, divisor, dividend) / divisor);
}

/* Products of f32 or narrower values are exact in a double. */
double compute_narrow(const Instruction *instruction, double a, double b, double c)
{
    switch (instruction->opcode) {
    case OP_ADD: return sum_to_odd(a, b, instruction->rounding);
    case OP_SUB: return sum_to_odd(a, -b, instruction->rounding);
    case OP_MUL: return a * b;
    case OP_FMA: return sum_to_odd(a * b, c, instruction->rounding);
    case OP_DIV: return quotient_to_odd(a, b);
    case OP_RCP: return quotient_to_odd(1, a);
    case OP_SQRT: return round_to_odd(sqrt(a), fma(-sqrt(a), sqrt(a), a));
    default: return compute_without_rounding(instruction, a, b);
    }
}

static double compute_double(const Instruction *instruction, double a, double b, double c)
{
    switch (instruction->opcode) {
    case OP_ADD: return a + b;
    case OP_SUB: return a - b;
    case OP_MUL: return a * b;
    case OP_FMA: return fma(a, b, c);
    case OP_DIV: return a / b;
    case OP_RCP: return 1 / a;
    case OP_SQRT: return sqrt(a);
    default: return compute_without_rounding(instruction, a, b);
    }
}

static double compute_directed(const Instruction *instruction, double a, double b, double c)
{
    static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD, FE_TONEAREST};
    /* Volatile, or the compiler may move the arithmetic across the change of mode. */
    volatile double first = a;
    fesetround(modes[instruction->rounding]);
    volatile double result = compute_double(instruction, first, b, c);
    fesetround(FE_TONEAREST);
    return result;
}

static uint64_t compute_float(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    double a = float_value(in[0], instruction->type, instruction->flags);
    double b = float_value(in[1], instruction->type, instruction->flags);
    double c = float_value(in[2], instruction->type, instruction->flags);
    double result = 0;
    if (instruction->type != PTX_F64) {
        result = compute_narrow(instruction, a, b, c);
    } else if (instruction->rounding == ROUND_NEAREST) {
        result = compute_double(instruction, a, b, c);
    } else {
        result = compute_directed(instruction, a, b, c);
    }
    return float_result(instruction, result);
}

/* min or max of three. With .abs, which sets `mode` to 2, it is of their magnitudes. */
static uint64_t compute_of_three(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    double values[3];
    for (int i = 0; i < 3; i++) {
        values[i] = float_value(in[i], PTX_F32, instruction->flags);
        values[i] = instruction->mode == 2 ? fabs(values[i]) : values[i];
    }
    double first = least_or_greatest(instruction, values[0], values[1]);
    return float_result(instruction, least_or_greatest(instruction, first, values[2]));
}

/* The last source is an f32, like the result, and the others have 16 bits. */
static uint64_t compute_mixed(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    double a = float_value(in[0], instruction->source_type, 0);
    double b =
        float_value(in[1], instruction->opcode == OP_FMA ? instruction->source_type : PTX_F32, 0);
    return float_result(instruction,
                        compute_narrow(instruction, a, b, float_value(in[2], PTX_F32, 0)));
}

static float approximate(const Instruction *instruction, float a, float b)
{
    switch (instruction->opcode) {
    case OP_RCP: return approximate_reciprocal(a);
    case OP_SQRT: return approximate_root(a);
    case OP_RSQRT: return approximate_reciprocal_root(a);
    case OP_SIN: return approximate_sine(a);
    case OP_COS: return approximate_cosine(a);
    case OP_LG2: return approximate_log2(a);
    case OP_EX2: return approximate_exp2(a);
    case OP_TANH: return approximate_tanh(a);
    default:
        return instruction->mode == APPROXIMATION_FULL ? approximate_divide_full(a, b)
                                                       : approximate_divide(a, b);
    }
}

/* The 16-bit forms truncate the f32 result, but still overflow to infinity. */
static uint64_t compute_approximate(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    float a = (float)float_value(in[0], instruction->type, instruction->flags);
    float b = (float)float_value(in[1], instruction->type, instruction->flags);
    float result = approximate(instruction, a, b);
    bool overflows = instruction->type == PTX_F16 && result >= 0x1p16F;
    Instruction truncating = {
        .type = instruction->type, .flags = instruction->flags, .rounding = ROUND_TO_ZERO};
    return float_result(&truncating, overflows ? INFINITY : result);
}

/* rcp.approx.ftz.f64 and rsqrt.approx.ftz.f64 read and write only the upper word. */
static uint64_t compute_upper_word(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    const uint64_t upper = 0xffffffff00000000U;
    double a = float_value(in[0] & upper, PTX_F64, instruction->flags);
    double result = compute_double(instruction, a, 0, 0);
    return (isnan(result) || isnan(double_from_bits(in[0])) ? INT64_MAX
                                                            : float_result(instruction, result)) &
           upper;
}

static Semantics take_approximation(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    int choice = TAKE_CHOICE(decoder, "approx", "full");
    if (choice < 0) {
        Opcode opcode = instruction->opcode;
        require(decoder, opcode != OP_SIN && opcode != OP_COS && opcode != OP_LG2 &&
                             opcode != OP_EX2 && opcode != OP_TANH);
        return compute_float;
    }
    instruction->flags |= FLAG_APPROXIMATE;
    instruction->mode = (uint8_t)choice;
    if (instruction->type != PTX_F64) {
        return compute_approximate;
    }
    return instruction->flags & FLAG_FTZ ? compute_upper_word : compute_float;
}

static int source_count(Opcode opcode)
{
    switch (opcode) {
    case OP_FMA: return 3;
    case OP_ADD:
    case OP_SUB:
    case OP_MUL:
    case OP_DIV:
    case OP_MIN:
    case OP_MAX:
    case OP_COPYSIGN: return 2;
    default: return 1;
    }
}

static void decode_of_three(Decoder *decoder)
{
    decoder->instruction->mode = 1 + take(decoder, "abs");
    decoder->instruction->flops = 2;
    require(decoder, decoder->instruction->type == PTX_F32);
    decode_uniform_types(decoder, compute_of_three, PTX_F32, 3);
}

static void decode_mixed(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    PtxType narrow = instruction->source_type = take_type(decoder);
    require(decoder, instruction->type == PTX_F32 && (narrow == PTX_F16 || narrow == PTX_BF16));
    if (instruction->opcode == OP_FMA) {
        DECODE_LANEWISE(decoder, compute_mixed, PTX_F32, narrow, narrow, PTX_F32);
    } else {
        DECODE_LANEWISE(decoder, compute_mixed, PTX_F32, narrow, PTX_F32);
    }
    decoder->irregular = true;
}

void decode_float(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    instruction->opcode = instruction->opcode == OP_MAD ? OP_FMA : instruction->opcode;
    Opcode opcode = instruction->opcode;
    PtxType type = take_packable_type(decoder);
    require(decoder, is_float(type));
    take_rounding(decoder);
    take_flag(decoder, "ftz", FLAG_FTZ);
    take_flag(decoder, "sat", FLAG_SATURATE);
    take_flag(decoder, "relu", FLAG_RELU);
    take_flag(decoder, "NaN", FLAG_NAN);
    if (take(decoder, "xorsign") && take(decoder, "abs")) {
        instruction->flags |= FLAG_XORSIGN;
    }
    Semantics compute = take_approximation(decoder);
    bool moves_sign = opcode == OP_ABS || opcode == OP_NEG || opcode == OP_COPYSIGN;
    unsigned flops = opcode == OP_FMA ? 2 : 1;
    instruction->flops = moves_sign ? 0 : flops << !!(instruction->flags & FLAG_PACKED);
    if ((opcode == OP_MIN || opcode == OP_MAX) && decoder->source->operand_count == 4) {
        decode_of_three(decoder);
    } else if (has_type_left(decoder)) {
        decode_mixed(decoder);
    } else {
        decode_uniform_types(decoder, compute, type, source_count(opcode));
    }
}
