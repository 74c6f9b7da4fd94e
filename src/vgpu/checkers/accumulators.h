/*
 * The registers of a wgmma belong to it until a wgmma.wait_group covers it, and it may take them
 * from other instructions only after a wgmma.fence.
 *
 * PTX is not the final code, so the rules leave room for what compilers do to right programs. They
 * copy registers that are in flight, and ptxas removes the copies; so a copy is in flight too, and
 * only its use is a fault. They move arithmetic down past a fence; so a fence holds until the next
 * wait.
 */
#ifndef KERNVET_VGPU_CHECKERS_ACCUMULATORS_H
#define KERNVET_VGPU_CHECKERS_ACCUMULATORS_H

#include "vgpu/exec/events.h"

void accumulators_block_start(Block *block);

/* An instruction that link/in_flight.h watches is about to run. False after faulting the block. */
bool accumulators_before(Warp *warp, const Instruction *instruction, LaneMask lanes);

#endif
