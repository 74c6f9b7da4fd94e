/*
 * Follows the values of racing loads through each lane's registers, while a launch is replayed.
 * They pass through arithmetic, moves and shuffles, and die where a selection or a mask leaves them
 * out. Anything else that reads one uses it: a store, an address, a branch or a guard, a vote, a
 * tensor core. The first use ends the replay.
 *
 * A branch that only skips arithmetic, as those inside logf and tanhf do, is a selection by another
 * name: all that the skipped stretch could write takes on the racing value.
 */
#ifndef KERNVET_VGPU_CHECKERS_USAGE_H
#define KERNVET_VGPU_CHECKERS_USAGE_H

#include "vgpu/exec/events.h"

void usage_block_start(Block *block);

/* The instruction is about to run for `lanes`. False after ending the replay. */
bool usage_before(Warp *warp, const Instruction *instruction, LaneMask lanes);

/* An access during it. `offsets` has one for each of `lanes`. */
void usage_access(const Touch *touch, LaneMask lanes, const uint32_t *offsets);

#endif
