/* Data races: two accesses to one byte, at least one a write, that nothing orders. */
#ifndef KERNVET_VGPU_CHECKERS_RACES_H
#define KERNVET_VGPU_CHECKERS_RACES_H

#include "vgpu/checkers/order.h"

void races_begin_launch(Observer *observer);

/* The flags of its stamp. */
static inline uint32_t races_manner_of(const Touch *touch)
{
    const Instruction *instruction = touch->instruction;
    uint32_t manner = touch->strong ? STAMP_STRONG : 0;
    manner |= instruction->flags & FLAG_VOLATILE ? STAMP_VOLATILE : 0;
    manner |= instruction->flags & FLAG_SWAPS ? STAMP_SWAPS : 0;
    manner |= instruction->flags & FLAG_BLOCK_SCOPE ? STAMP_BLOCK_SCOPE : 0;
    manner |= instruction_only_loads(instruction) && !touch->strong ? STAMP_PLAIN_LOAD : 0;
    manner |= instruction->effects & EFFECT_LANDS_LATE ? STAMP_ASYNCHRONOUS : 0;
    return manner;
}

/* Returns false after faulting the block. */
bool races_check(const Touch *touch, unsigned lane);

/* The same for a read of the same, aligned, size by each active lane. */
bool races_check_reads(const Touch *touch, const uint32_t offsets[WARP_LANES]);

/* Records such a write if it plainly races with nothing. If not, races_check must take every lane.
 */
bool races_try_writes(const Touch *touch, const uint32_t offsets[WARP_LANES]);

/*
 * As races_check, for a copy or a memset, which must be the timeline's current operation. It passes
 * over pages that are not made, which no kernel has touched, and leaves no stamp there.
 */
bool races_check_copy(const Timeline *timeline, Shadow *shadow, uint64_t offset, uint64_t size,
                      AccessKind kind, Finding *fault);

#endif
