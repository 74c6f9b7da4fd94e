/* setp and selp, a warp at a time. */
#include "vgpu/fast/lanes.h"
#include "vgpu/ir/modes.h"

#include <math.h>
#include <sys/param.h>

/* The lanes in which `condition` holds, in terms of the lane `i`. */
#define LANES_WHERE(condition)                                                                     \
    __extension__({                                                                                \
        Lanes32 flags;                                                                             \
        EVERY_LANE (i) {                                                                           \
            flags.s32[i] = -(condition);                                                           \
        }                                                                                          \
        mask_of(&flags);                                                                           \
    })

/*
 * One handler serves all comparisons of a type, by finding only the outcomes that matter. Integers
 * have three outcomes, so any two of them are the complement of the third.
 */
#define COMPARISON(name, bits, value, is_float)                                                    \
    static const Instruction *name(Warp *warp, const Instruction *instruction)                     \
    {                                                                                              \
        const Lanes##bits *a = lanes##bits(warp, instruction->in[0]);                              \
        const Lanes##bits *b = lanes##bits(warp, instruction->in[1]);                              \
        bool inverts =                                                                             \
            (is_float) ? instruction->mode & IF_UNORDERED : !powerof2(instruction->mode);          \
        unsigned wanted = inverts ? ~instruction->mode : instruction->mode;                        \
        LaneMask result = wanted & IF_LESS ? LANES_WHERE(value(a) < value(b)) : 0;                 \
        result |= wanted & IF_EQUAL ? LANES_WHERE(value(a) == value(b)) : 0;                       \
        result |= wanted & IF_GREATER ? LANES_WHERE(value(a) > value(b)) : 0;                      \
        predicate_write(warp, instruction->out, warp->mask, inverts ? ~result : result);           \
        return instruction + 1;                                                                    \
    }

#define AS_U16(source) ((source)->u32[i] << 16)
#define AS_S16(source) ((int32_t)AS_U16(source))
#define AS_U32(source) ((source)->u32[i])
#define AS_S32(source) ((source)->s32[i])
#define AS_U64(source) ((source)->u64[i])
#define AS_S64(source) ((source)->s64[i])
#define AS_F32(source) ((source)->f32[i])
#define AS_F32_FTZ(source) (fabsf(AS_F32(source)) < 0x1p-126F ? 0 : AS_F32(source))
#define AS_F64(source) ((source)->f64[i])

COMPARISON(compare_u16, 32, AS_U16, false)
COMPARISON(compare_s16, 32, AS_S16, false)
COMPARISON(compare_u32, 32, AS_U32, false)
COMPARISON(compare_s32, 32, AS_S32, false)
COMPARISON(compare_u64, 64, AS_U64, false)
COMPARISON(compare_s64, 64, AS_S64, false)
COMPARISON(compare_f32, 32, AS_F32, true)
COMPARISON(compare_f32_ftz, 32, AS_F32_FTZ, true)
COMPARISON(compare_f64, 64, AS_F64, true)

static const Instruction *choose32(Warp *warp, const Instruction *instruction)
{
    Lanes32 result;
    copy32(&result, lanes32(warp, instruction->in[1]));
    blend32(&result, lanes32(warp, instruction->in[0]), predicate_read(warp, instruction->in[2]));
    commit32(warp, instruction->out, &result);
    return instruction + 1;
}

static const Instruction *choose64(Warp *warp, const Instruction *instruction)
{
    Lanes64 result;
    copy64(&result, lanes64(warp, instruction->in[1]));
    blend64(&result, lanes64(warp, instruction->in[0]), predicate_read(warp, instruction->in[2]));
    commit64(warp, instruction->out, &result);
    return instruction + 1;
}

Handler VARIANT(select_compare)(const Instruction *instruction)
{
    static const Handler comparisons[PTX_TYPE_COUNT] = {
        [PTX_B16] = compare_u16, [PTX_U16] = compare_u16, [PTX_S16] = compare_s16,
        [PTX_B32] = compare_u32, [PTX_U32] = compare_u32, [PTX_S32] = compare_s32,
        [PTX_B64] = compare_u64, [PTX_U64] = compare_u64, [PTX_S64] = compare_s64,
        [PTX_F32] = compare_f32, [PTX_F64] = compare_f64,
    };
    if (instruction->opcode == OP_SELP) {
        SlotWidth width = instruction->out.width;
        if (width == WIDTH_32) {
            return choose32;
        }
        return width == WIDTH_64 ? choose64 : NULL;
    }
    if (instruction->combination || instruction->second_out.width) {
        return NULL;
    }
    bool flushes = instruction->flags == FLAG_FTZ && instruction->type == PTX_F32;
    if (flushes) {
        return compare_f32_ftz;
    }
    return instruction->flags ? NULL : comparisons[instruction->type];
}
