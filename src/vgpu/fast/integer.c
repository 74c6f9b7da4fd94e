/* Integer arithmetic, logic and moves, a warp at a time. */
#include "vgpu/fast/lanes.h"
#include "vgpu/ir/modes.h"

#include <sys/param.h>

/* A double divides 32-bit integers exactly, and vectors have no integer division. */
INLINE uint32_t divide_unsigned(uint32_t a, uint32_t b)
{
    return (uint32_t)((double)a / (double)(b + (b == 0))) | (b == 0 ? UINT32_MAX : 0);
}

INLINE uint32_t magnitude(int32_t value)
{
    return value < 0 ? 0 - (uint32_t)value : (uint32_t)value;
}

/* The one quotient that overflows is -2^31 / -1, so that divisor is done as a negation. */
INLINE uint32_t divide_signed(int32_t a, int32_t b)
{
    uint32_t special = (uint32_t)b + 1 < 2 ? UINT32_MAX : 0;
    uint32_t quotient = (uint32_t)(int32_t)((double)a / (double)(int32_t)(((uint32_t)b & ~special) |
                                                                          (special & 1)));
    return ((quotient ^ special) - special) | (b == 0 ? UINT32_MAX : 0);
}

INLINE uint32_t remainder_of(uint32_t a, uint32_t b, uint32_t quotient)
{
    return (a - quotient * b) | (b == 0 ? UINT32_MAX : 0);
}

/* Sign or zero bits follow a field that runs past the word. */
INLINE uint32_t extract(uint32_t value, uint32_t position, uint32_t length, bool signs)
{
    position &= 0xff;
    length &= 0xff;
    uint32_t shifted = signs ? (uint32_t)((int32_t)value >> MIN(position, 31))
                             : (value >> (position & 31)) & (position < 32 ? UINT32_MAX : 0);
    uint32_t unused = 32 - MAX(MIN(length, 32), 1);
    uint32_t at_top = shifted << unused;
    return (signs ? (uint32_t)((int32_t)at_top >> unused) : at_top >> unused) &
           (length ? UINT32_MAX : 0);
}

INLINE uint32_t permute_bytes(uint32_t low, uint32_t high, uint32_t selector)
{
    uint32_t result = 0;
    for (unsigned i = 0; i < 4; i++, selector >>= 4) {
        uint32_t byte = (selector & 4 ? high : low) >> 8 * (selector & 3) & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

INLINE uint32_t by_table(uint32_t a, uint32_t b, uint32_t c, uint32_t table)
{
    uint32_t result = 0;
    for (unsigned row = 0; row < 8; row++) {
        result |=
            (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c) & (0 - (table >> row & 1));
    }
    return result;
}

LANEWISE(move32, 32, u32, 32, a->u32[i])
LANEWISE(add32, 32, u32, 32, a->u32[i] + b->u32[i])
LANEWISE(subtract32, 32, u32, 32, a->u32[i] - b->u32[i])
LANEWISE(multiply32, 32, u32, 32, a->u32[i] * b->u32[i])
LANEWISE(multiply_add32, 32, u32, 32, a->u32[i] * b->u32[i] + c->u32[i])
LANEWISE(high_unsigned, 32, u32, 32, (uint32_t)((uint64_t)a->u32[i] * b->u32[i] >> 32))
LANEWISE(high_signed, 32, s32, 32, (int32_t)((int64_t)a->s32[i] * b->s32[i] >> 32))
LANEWISE(quotient_unsigned, 32, u32, 32, divide_unsigned(a->u32[i], b->u32[i]))
LANEWISE(quotient_signed, 32, u32, 32, divide_signed(a->s32[i], b->s32[i]))
LANEWISE(remainder_unsigned, 32, u32, 32,
         remainder_of(a->u32[i], b->u32[i], divide_unsigned(a->u32[i], b->u32[i])))
LANEWISE(remainder_signed, 32, u32, 32,
         remainder_of(a->u32[i], b->u32[i], divide_signed(a->s32[i], b->s32[i])))
LANEWISE(negate32, 32, u32, 32, 0 - a->u32[i])
LANEWISE(absolute32, 32, u32, 32, magnitude(a->s32[i]))
LANEWISE(min_unsigned, 32, u32, 32, MIN(a->u32[i], b->u32[i]))
LANEWISE(max_unsigned, 32, u32, 32, MAX(a->u32[i], b->u32[i]))
LANEWISE(min_signed, 32, s32, 32, MIN(a->s32[i], b->s32[i]))
LANEWISE(max_signed, 32, s32, 32, MAX(a->s32[i], b->s32[i]))
LANEWISE(and32, 32, u32, 32, a->u32[i] & b->u32[i])
LANEWISE(or32, 32, u32, 32, a->u32[i] | b->u32[i])
LANEWISE(xor32, 32, u32, 32, a->u32[i] ^ b->u32[i])
LANEWISE(not32, 32, u32, 32, ~a->u32[i])
LANEWISE(left32, 32, u32, 32, (a->u32[i] << (b->u32[i] & 31)) & (b->u32[i] < 32 ? UINT32_MAX : 0))
LANEWISE(right_unsigned, 32, u32, 32,
         (a->u32[i] >> (b->u32[i] & 31)) & (b->u32[i] < 32 ? UINT32_MAX : 0))
LANEWISE(right_signed, 32, s32, 32, a->s32[i] >> MIN(b->u32[i], 31))
LANEWISE(widen_u16, 32, u32, 32, a->u32[i] & UINT16_MAX)
LANEWISE(widen_s16, 32, s32, 32, (int32_t)(a->u32[i] << 16) >> 16)
LANEWISE(right_u16, 32, u32, 32, (a->u32[i] & UINT16_MAX) >> MIN(b->u32[i], 31))
LANEWISE(extract_unsigned, 32, u32, 32, extract(a->u32[i], b->u32[i], c->u32[i], false))
LANEWISE(extract_signed, 32, u32, 32, extract(a->u32[i], b->u32[i], c->u32[i], true))
LANEWISE(permute, 32, u32, 32, permute_bytes(a->u32[i], b->u32[i], c->u32[i]))
LANEWISE(look_up, 32, u32, 32,
         by_table(a->u32[i], b->u32[i], c->u32[i], lanes32(warp, instruction->in[3])->u32[i]))
LANEWISE(narrow64, 32, u32, 64, (uint32_t)a->u64[i])

LANEWISE(move64, 64, u64, 64, a->u64[i])
LANEWISE(add64, 64, u64, 64, a->u64[i] + b->u64[i])
LANEWISE(subtract64, 64, u64, 64, a->u64[i] - b->u64[i])
LANEWISE(multiply64, 64, u64, 64, a->u64[i] * b->u64[i])
LANEWISE(multiply_add64, 64, u64, 64, a->u64[i] * b->u64[i] + c->u64[i])
LANEWISE(negate64, 64, u64, 64, 0 - a->u64[i])
LANEWISE(and64, 64, u64, 64, a->u64[i] & b->u64[i])
LANEWISE(or64, 64, u64, 64, a->u64[i] | b->u64[i])
LANEWISE(xor64, 64, u64, 64, a->u64[i] ^ b->u64[i])
LANEWISE(widen_unsigned, 64, u64, 32, a->u32[i])
LANEWISE(widen_signed, 64, s64, 32, a->s32[i])
LANEWISE(wide_unsigned, 64, u64, 32, (uint64_t)a->u32[i] * b->u32[i])
LANEWISE(wide_signed, 64, s64, 32, (int64_t)a->s32[i] * b->s32[i])
LANEWISE(wide_add_unsigned, 64, u64, 32, (uint64_t)a->u32[i] * b->u32[i] + c->u64[i])
LANEWISE(wide_add_signed, 64, u64, 32, (uint64_t)((int64_t)a->s32[i] * b->s32[i]) + c->u64[i])

/* The amount of a 64-bit shift is in a 32-bit register. */
#define AMOUNT ((uint64_t)((const Lanes32 *)b)->u32[i])
LANEWISE(left64, 64, u64, 64, (a->u64[i] << (AMOUNT & 63)) & (AMOUNT < 64 ? UINT64_MAX : 0))
LANEWISE(right_unsigned64, 64, u64, 64,
         (a->u64[i] >> (AMOUNT & 63)) & (AMOUNT < 64 ? UINT64_MAX : 0))
LANEWISE(right_signed64, 64, s64, 64, a->s64[i] >> MIN(AMOUNT, 63))

#define PART(n) (lanes32(warp, instruction->list[n])->u32[i])
LANEWISE(pack32, 32, u32, 32, (PART(0) & UINT16_MAX) | PART(1) << 16)
LANEWISE(pack64, 64, u64, 32, PART(0) | (uint64_t)PART(1) << 32)

static const Instruction *unpack32(Warp *warp, const Instruction *instruction)
{
    Lanes32 low;
    Lanes32 high;
    EVERY_LANE (i) {
        low.u32[i] = lanes32(warp, instruction->in[0])->u32[i];
        high.u32[i] = low.u32[i] >> 16;
    }
    commit32(warp, instruction->list[0], &low);
    commit32(warp, instruction->list[1], &high);
    return instruction + 1;
}

static const Instruction *combine_predicates(Warp *warp, const Instruction *instruction)
{
    LaneMask a = predicate_read(warp, instruction->in[0]);
    LaneMask b = predicate_read(warp, instruction->in[1]);
    Opcode opcode = instruction->opcode;
    LaneMask result = a;
    if (opcode == OP_OR) {
        result = a | b;
    } else if (opcode == OP_AND) {
        result = a & b;
    } else if (opcode == OP_XOR) {
        result = a ^ b;
    } else if (opcode == OP_NOT) {
        result = ~a;
    }
    predicate_write(warp, instruction->out, warp->mask, result);
    return instruction + 1;
}

static const Spelling spellings[] = {
    {move32, OP_MOV, .type = PTX_B32},
    {add32, OP_ADD, .type = PTX_B32},
    {add32, OP_ADD, .type = PTX_B16},
    {subtract32, OP_SUB, .type = PTX_B32},
    {multiply32, OP_MUL, .type = PTX_B32},
    {multiply_add32, OP_MAD, .type = PTX_B32},
    {high_unsigned, OP_MUL, PTX_U32, .mode = PRODUCT_HIGH},
    {high_signed, OP_MUL, PTX_S32, .mode = PRODUCT_HIGH},
    {quotient_unsigned, OP_DIV, .type = PTX_U32},
    {quotient_signed, OP_DIV, .type = PTX_S32},
    {remainder_unsigned, OP_REM, .type = PTX_U32},
    {remainder_signed, OP_REM, .type = PTX_S32},
    {negate32, OP_NEG, .type = PTX_S32},
    {absolute32, OP_ABS, .type = PTX_S32},
    {min_unsigned, OP_MIN, .type = PTX_U32},
    {max_unsigned, OP_MAX, .type = PTX_U32},
    {min_signed, OP_MIN, .type = PTX_S32},
    {max_signed, OP_MAX, .type = PTX_S32},
    {and32, OP_AND, .type = PTX_B32},
    {and32, OP_AND, .type = PTX_B16},
    {or32, OP_OR, .type = PTX_B32},
    {xor32, OP_XOR, .type = PTX_B32},
    {not32, OP_NOT, .type = PTX_B32},
    {left32, OP_SHL, .type = PTX_B32},
    {right_signed, OP_SHR, .type = PTX_S32},
    {right_unsigned, OP_SHR, .type = PTX_B32},
    {widen_u16, OP_CVT, PTX_B32, .source_type = PTX_U16},
    {widen_s16, OP_CVT, PTX_B32, .source_type = PTX_S16},
    {widen_u16, OP_CVT, PTX_U16, .source_type = PTX_B32},
    {widen_s16, OP_CVT, PTX_S16, .source_type = PTX_B32},
    {subtract32, OP_SUB, .type = PTX_B16},
    {multiply32, OP_MUL, .type = PTX_B16},
    {or32, OP_OR, .type = PTX_B16},
    {xor32, OP_XOR, .type = PTX_B16},
    {left32, OP_SHL, .type = PTX_B16},
    {right_u16, OP_SHR, .type = PTX_U16},
    {extract_unsigned, OP_BFE, .type = PTX_U32},
    {extract_signed, OP_BFE, .type = PTX_S32},
    {permute, OP_PRMT, .type = PTX_B32},
    {look_up, OP_LOP3, .type = PTX_B32},
    {narrow64, OP_CVT, PTX_B32, .source_type = PTX_B64},
    {move64, OP_MOV, .type = PTX_B64},
    {add64, OP_ADD, .type = PTX_B64},
    {subtract64, OP_SUB, .type = PTX_B64},
    {multiply64, OP_MUL, .type = PTX_B64},
    {multiply_add64, OP_MAD, .type = PTX_B64},
    {negate64, OP_NEG, .type = PTX_S64},
    {and64, OP_AND, .type = PTX_B64},
    {or64, OP_OR, .type = PTX_B64},
    {xor64, OP_XOR, .type = PTX_B64},
    {left64, OP_SHL, .type = PTX_B64},
    {right_signed64, OP_SHR, .type = PTX_S64},
    {right_unsigned64, OP_SHR, .type = PTX_B64},
    {widen_unsigned, OP_CVT, PTX_B64, .source_type = PTX_U32},
    {widen_signed, OP_CVT, PTX_B64, .source_type = PTX_S32},
    {wide_unsigned, OP_MUL, PTX_U32, .mode = PRODUCT_WIDE},
    {wide_signed, OP_MUL, PTX_S32, .mode = PRODUCT_WIDE},
    {wide_add_unsigned, OP_MAD, PTX_U32, .mode = PRODUCT_WIDE},
    {wide_add_signed, OP_MAD, PTX_S32, .mode = PRODUCT_WIDE},
    {pack32, OP_MOV, PTX_B32, .mode = MOVE_PACK},
    {pack64, OP_MOV, PTX_B64, .mode = MOVE_PACK},
    {unpack32, OP_MOV, PTX_B32, .mode = MOVE_UNPACK},
    {combine_predicates, OP_MOV, .type = PTX_PRED},
    {combine_predicates, OP_AND, .type = PTX_PRED},
    {combine_predicates, OP_OR, .type = PTX_PRED},
    {combine_predicates, OP_XOR, .type = PTX_PRED},
    {combine_predicates, OP_NOT, .type = PTX_PRED},
};

Handler VARIANT(select_integer)(const Instruction *instruction)
{
    bool two_parts_or_none = instruction->list_count == 0 || instruction->list_count == 2;
    return two_parts_or_none ? find_spelling(spellings, COUNT_OF(spellings), instruction) : NULL;
}
