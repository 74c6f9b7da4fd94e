/* shfl, when the whole warp is there. */
#include "vgpu/exec/events.h"
#include "vgpu/fast/lanes.h"
#include "vgpu/ir/modes.h"
#include "vgpu/ops/sync.h"

INLINE const Instruction *shuffle(Warp *warp, const Instruction *instruction, ShuffleKind kind)
{
    const Lanes32 *operands = lanes32(warp, instruction->in[1]);
    const Lanes32 *controls = lanes32(warp, instruction->in[2]);
    const Lanes32 *members = lanes32(warp, instruction->in[3]);
    Lanes32 sources;
    Lanes32 in_range;
    Lanes32 whole;
    EVERY_LANE (i) {
        bool valid = false;
        sources.s32[i] = shuffle_source(kind, i, operands->u32[i], controls->u32[i], &valid);
        in_range.s32[i] = -(int32_t)valid;
        whole.s32[i] = -(members->u32[i] == ALL_LANES);
    }
    if ((warp->mask & mask_of(&whole)) != ALL_LANES) {
        return run_collective(warp, instruction);
    }
    Lanes32 result;
    permute32(&result, lanes32(warp, instruction->in[0]), &sources);
    copy32(lanes32(warp, instruction->out), &result);
    if (instruction->second_out.width) {
        predicate_write(warp, instruction->second_out, ALL_LANES, mask_of(&in_range));
    }
    if (warp->launch->observer) {
        observe_exchange(warp, ALL_LANES);
    }
    return instruction + 1;
}

static const Instruction *shuffle_up(Warp *warp, const Instruction *instruction)
{
    return shuffle(warp, instruction, SHUFFLE_UP);
}

static const Instruction *shuffle_down(Warp *warp, const Instruction *instruction)
{
    return shuffle(warp, instruction, SHUFFLE_DOWN);
}

static const Instruction *shuffle_butterfly(Warp *warp, const Instruction *instruction)
{
    return shuffle(warp, instruction, SHUFFLE_BUTTERFLY);
}

static const Instruction *shuffle_index(Warp *warp, const Instruction *instruction)
{
    return shuffle(warp, instruction, SHUFFLE_INDEX);
}

Handler VARIANT(select_shuffle)(const Instruction *instruction)
{
    static const Handler handlers[] = {shuffle_up, shuffle_down, shuffle_butterfly, shuffle_index};
    return handlers[instruction->mode];
}
