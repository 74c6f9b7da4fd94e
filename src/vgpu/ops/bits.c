/* Logic, shifts and bit fields. */
#include "vgpu/ops/scalar.h"

#include <sys/param.h>

static uint64_t look_up_table(const uint64_t in[MAX_SOURCES])
{
    uint64_t result = 0;
    for (unsigned row = 0; row < 8; row++) {
        if (in[3] >> row & 1) {
            uint64_t a = row & 4 ? in[0] : ~in[0];
            uint64_t b = row & 2 ? in[1] : ~in[1];
            uint64_t c = row & 1 ? in[2] : ~in[2];
            result |= a & b & c;
        }
    }
    return result;
}

static uint64_t compute_logic(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    switch (instruction->opcode) {
    case OP_AND: return in[0] & in[1];
    case OP_OR: return in[0] | in[1];
    case OP_XOR: return in[0] ^ in[1];
    case OP_NOT: return ~in[0];
    case OP_CNOT: return extend(in[0], instruction->type) == 0;
    default: return look_up_table(in);
    }
}

void decode_logic(Decoder *decoder)
{
    Opcode opcode = decoder->instruction->opcode;
    PtxType type = decoder->instruction->type = take_type(decoder);
    int count = opcode == OP_NOT || opcode == OP_CNOT ? 1 : 2;
    if (opcode == OP_LOP3) {
        count = 4;
    }
    decode_uniform_types(decoder, compute_logic, type, count);
}

/* Amounts beyond the type's width shift everything out. */
static uint64_t compute_shift(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    unsigned amount = MIN((uint32_t)in[1], 64);
    return instruction->opcode == OP_SHL
               ? (uint64_t)((__uint128_t)in[0] << amount)
               : (uint64_t)(integer_value(in[0], instruction->type) >> amount);
}

static unsigned clamp_or_wrap(const Instruction *instruction, uint64_t amount)
{
    return instruction->flags & FLAG_CLAMP ? MIN((uint32_t)amount, 32) : amount & 31;
}

static uint64_t compute_funnel(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    uint64_t joined = in[1] << 32 | (uint32_t)in[0];
    unsigned amount = clamp_or_wrap(instruction, in[2]);
    return instruction->mode == 0 ? joined << amount >> 32 : joined >> amount;
}

static unsigned significant_bits(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

static uint64_t compute_count(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    unsigned bits = bits_of(instruction->type);
    uint64_t value = extend(in[0], instruction->type);
    if (instruction->opcode == OP_POPC) {
        return (uint64_t)__builtin_popcountll(value);
    }
    if (instruction->opcode == OP_CLZ) {
        return bits - significant_bits(value);
    }
    unsigned length =
        significant_bits(is_signed(instruction->type) && (int64_t)value < 0 ? ~value : value);
    if (length == 0) {
        return UINT32_MAX;
    }
    return instruction->mode ? bits - length : length - 1;
}

static uint64_t compute_find_nth(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    (void)instruction;
    int64_t offset = (int32_t)in[2];
    int step = offset < 0 ? -1 : 1;
    int64_t wanted = offset == 0 ? 1 : offset * step;
    for (int64_t position = (uint32_t)in[1]; position >= 0 && position < 32; position += step) {
        wanted -= (int64_t)(in[0] >> position & 1);
        if (wanted == 0) {
            return (uint64_t)position;
        }
        if (offset == 0) {
            break;
        }
    }
    return UINT32_MAX;
}

static uint64_t compute_reverse(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    uint64_t result = 0;
    for (unsigned i = 0; i < bits_of(instruction->type); i++) {
        result = result << 1 | (in[0] >> i & 1);
    }
    return result;
}

static uint64_t compute_extract(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    unsigned length = MIN(in[2] & 0xff, 64);
    unsigned position = MIN(in[1] & 0xff, 64);
    uint64_t shifted = (uint64_t)(integer_value(in[0], instruction->type) >> position);
    return length > 0 && is_signed(instruction->type) ? sign_extend(shifted, length)
                                                      : low_bits(shifted, length);
}

static uint64_t compute_insert(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    (void)instruction;
    unsigned position = in[2] & 0xff;
    if (position >= 64) {
        return in[1];
    }
    uint64_t mask = low_bits(UINT64_MAX, in[3] & 0xff) << position;
    return (in[1] & ~mask) | (in[0] << position & mask);
}

static uint64_t compute_mask(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    return low_bits(UINT64_MAX, clamp_or_wrap(instruction, in[1]))
           << clamp_or_wrap(instruction, in[0]);
}

static uint64_t compute_extend(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    unsigned length = clamp_or_wrap(instruction, in[1]);
    return length > 0 && is_signed(instruction->type) ? sign_extend(in[0], length)
                                                      : low_bits(in[0], length);
}

/* Each named mode of prmt is a choice among four fixed selectors. */
static uint64_t compute_permute(const Instruction *instruction, const uint64_t in[MAX_SOURCES])
{
    static const uint16_t selectors[][4] = {
        {0x3210, 0x4321, 0x5432, 0x6543}, /* f4e */
        {0x5670, 0x6701, 0x7012, 0x0123}, /* b4e */
        {0x0000, 0x1111, 0x2222, 0x3333}, /* rc8 */
        {0x3210, 0x3211, 0x3222, 0x3333}, /* ecl */
        {0x0000, 0x1110, 0x2210, 0x3210}, /* ecr */
        {0x1010, 0x3232, 0x1010, 0x3232}, /* rc16 */
    };
    uint64_t selector = instruction->mode ? selectors[instruction->mode - 1][in[2] & 3] : in[2];
    uint64_t bytes = in[1] << 32 | (uint32_t)in[0];
    uint64_t result = 0;
    for (unsigned i = 0; i < 4; i++, selector >>= 4) {
        uint64_t byte = bytes >> 8 * (selector & 7) & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

static void take_clamp_or_wrap(Decoder *decoder)
{
    decoder->instruction->flags |= TAKE_REQUIRED(decoder, "wrap", "clamp") ? FLAG_CLAMP : 0;
}

void decode_bits(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    PtxType type = instruction->type = take_type(decoder);
    switch (instruction->opcode) {
    case OP_SHL:
    case OP_SHR: DECODE_LANEWISE(decoder, compute_shift, type, type, PTX_U32); break;
    case OP_SHF:
        instruction->mode = TAKE_REQUIRED(decoder, "l", "r");
        take_clamp_or_wrap(decoder);
        decode_uniform_types(decoder, compute_funnel, PTX_B32, 3);
        break;
    case OP_FNS: decode_uniform_types(decoder, compute_find_nth, PTX_B32, 3); break;
    case OP_BREV: decode_uniform_types(decoder, compute_reverse, type, 1); break;
    case OP_BFE: DECODE_LANEWISE(decoder, compute_extract, type, type, PTX_U32, PTX_U32); break;
    case OP_BFI:
        DECODE_LANEWISE(decoder, compute_insert, type, type, type, PTX_U32, PTX_U32);
        break;
    case OP_BMSK:
    case OP_SZEXT:
        take_clamp_or_wrap(decoder);
        decode_uniform_types(
            decoder, instruction->opcode == OP_BMSK ? compute_mask : compute_extend, PTX_B32, 2);
        break;
    case OP_PRMT:
        instruction->mode =
            (uint8_t)(1 + TAKE_CHOICE(decoder, "f4e", "b4e", "rc8", "ecl", "ecr", "rc16"));
        decode_uniform_types(decoder, compute_permute, PTX_B32, 3);
        break;
    default:
        instruction->mode = instruction->opcode == OP_BFIND && take(decoder, "shiftamt");
        DECODE_LANEWISE(decoder, compute_count, PTX_U32, type);
        break;
    }
}
