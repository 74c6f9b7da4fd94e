/* Data races: two accesses to one byte, at least one a write, that nothing orders. */
#ifndef KERNVET_VGPU_CHECKERS_RACES_H
#define KERNVET_VGPU_CHECKERS_RACES_H

#include "vgpu/checkers/order.h"

void races_begin_launch(Observer *observer);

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
