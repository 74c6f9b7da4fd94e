/* Integer arithmetic. */
#include "vgpu/ir/modes.h"
#include "vgpu/ops/scalar.h"

static PtxType doubled(PtxType type)
{
    return bits_of(type) < 64 ? type + 1 : type; /* each class lists its types by size */
}

static uint64_t product(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    PtxType type = instruction->type;
    bool narrow = instruction->opcode == OP_MUL24 || instruction->opcode == OP_MAD24;
    __int128 factors[2];
    for (int i = 0; i < 2; i++) {
        uint64_t bits = in[i];
        if (narrow) {
            bits = is_signed(type) ? sign_extend(bits, 24) : low_bits(bits, 24);
        }
        factors[i] = integer_value(bits, type);
    }
    __uint128_t whole = (__uint128_t)factors[0] * (__uint128_t)factors[1];
    unsigned low_part = narrow ? 16 : bits_of(type);
    return (uint64_t)(instruction->mode == PRODUCT_HIGH ? whole >> low_part : whole);
}

uint64_t compute_integer(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    PtxType type = instruction->type;
    __int128 a = integer_value(in[0], type);
    __int128 b = integer_value(in[1], type);
    bool saturates = instruction->flags & FLAG_SATURATE;
    __int128 floor = instruction->flags & FLAG_RELU ? 0 : INT64_MIN;
    switch (instruction->opcode) {
    case OP_ADD: return saturates ? saturate_integer(a + b, type) : (uint64_t)(a + b);
    case OP_SUB: return saturates ? saturate_integer(a - b, type) : (uint64_t)(a - b);
    case OP_MUL:
    case OP_MUL24: return product(instruction, in);
    case OP_MAD:
    case OP_MAD24:
        return saturates ? saturate_integer(integer_value(product(instruction, in), type) +
                                                integer_value(in[2], type),
                                            type)
                         : product(instruction, in) + in[2];
    /* Dividing by zero is unspecified, and does not trap. */
    case OP_DIV: return b ? (uint64_t)(a / b) : UINT64_MAX;
    case OP_REM: return b ? (uint64_t)(a % b) : UINT64_MAX;
    case OP_ABS: return (uint64_t)(a < 0 ? -a : a);
    case OP_NEG: return (uint64_t)-a;
    case OP_MIN: a = a < b ? a : b; return (uint64_t)(a < floor ? floor : a);
    case OP_MAX: a = a > b ? a : b; return (uint64_t)(a < floor ? floor : a);
    default: return in[2] + (uint64_t)(a < b ? b - a : a - b);
    }
}

/*
 * The carry comes in through in[3], and goes out through second_out. A GPU subtracts by adding the
 * complement, so its flag is then set when there was no borrow; that shows if addc follows sub.cc.
 */
static const Instruction *run_with_carry(Warp *warp, const Instruction *instruction)
{
    unsigned bits = bits_of(instruction->type);
    bool multiplies = instruction->opcode == OP_MAD || instruction->opcode == OP_MADC;
    bool subtracts = instruction->opcode == OP_SUB || instruction->opcode == OP_SUBC;
    FOR_EACH_LANE (lane, warp->mask) {
        uint64_t in[MAX_SOURCES];
        for (int i = 0; i < MAX_SOURCES; i++) {
            in[i] = lane_read(warp, instruction->in[i], lane);
        }
        __uint128_t left = low_bits(multiplies ? product(instruction, in) : in[0], bits);
        uint64_t right = low_bits(subtracts ? ~in[1] : in[1 + multiplies], bits);
        __uint128_t result = left + right + (instruction->opcode == OP_SUB ? 1 : in[3]);
        lane_write(warp, instruction->out, lane, (uint64_t)result);
        lane_write(warp, instruction->second_out, lane, (uint64_t)(result >> bits));
    }
    return instruction + 1;
}

static void decode_carry(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    Opcode opcode = instruction->opcode;
    if (opcode == OP_ADDC || opcode == OP_SUBC || opcode == OP_MADC) {
        instruction->in[3] = decoder->carry;
        instruction->run = run_with_carry;
    }
    if (take(decoder, "cc")) {
        instruction->flags |= FLAG_CARRY_OUT;
        instruction->second_out = decoder->carry;
        instruction->run = run_with_carry;
    }
}

void decode_integer(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    Opcode opcode = instruction->opcode;
    PtxType type = take_packable_type(decoder);
    require(decoder, !is_float(type) && bits_of(type) >= 16);
    take_flag(decoder, "sat", FLAG_SATURATE);
    take_flag(decoder, "relu", FLAG_RELU);
    bool adds_product = opcode == OP_MAD || opcode == OP_MADC || opcode == OP_MAD24;
    if (adds_product || opcode == OP_MUL || opcode == OP_MUL24) {
        instruction->mode = TAKE_REQUIRED(decoder, "lo", "hi", "wide");
        PtxType result = instruction->mode == PRODUCT_WIDE ? doubled(type) : type;
        DECODE_LANEWISE(decoder, compute_integer, result, type, type,
                        adds_product ? result : PTX_NONE);
    } else {
        int count = opcode == OP_ABS || opcode == OP_NEG ? 1 : 2;
        if (opcode == OP_SAD) {
            count = 3;
        }
        decode_uniform_types(decoder, compute_integer, type, count);
    }
    decode_carry(decoder);
}

static uint64_t field(uint64_t value, unsigned index, unsigned bits, PtxType type)
{
    value >>= index * bits;
    return is_signed(type) ? sign_extend(value, bits) : low_bits(value, bits);
}

static uint64_t compute_dot_product(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    unsigned count = instruction->opcode == OP_DP4A ? 4 : 2;
    uint64_t sum = in[2];
    for (unsigned i = 0; i < count; i++) {
        sum += field(in[0], i, 32 / count, instruction->type) *
               field(in[1], i + 2U * instruction->mode, 8, instruction->source_type);
    }
    return sum;
}

void decode_dot_product(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    instruction->mode = instruction->opcode == OP_DP2A ? TAKE_REQUIRED(decoder, "lo", "hi") : 0;
    instruction->type = take_type(decoder);
    instruction->source_type = take_type(decoder);
    decode_uniform_types(decoder, compute_dot_product, PTX_B32, 3);
}
