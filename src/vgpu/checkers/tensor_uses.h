/*
 * Every access to tensor memory goes on after its instruction. A product or a copy lasts until the
 * mbarrier of a later commit completes, a store until tcgen05.wait::st, and a load until
 * tcgen05.wait::ld or the first use of what it loads by more than arithmetic. Two accesses to one
 * place, of which one writes, race unless the end of the first is ordered before the second. Only
 * the tensor core's own need no more than to be issued in order.
 *
 * The PTX ISA also asks for a tcgen05.fence on each side of a synchronisation, and for the wait
 * even after a use. CUTLASS and Triton leave those out, so their lack is only a doubt.
 *
 * Accesses are large and few, so the checker keeps a list of them, and not a record for each word.
 */
#ifndef KERNVET_VGPU_CHECKERS_TENSOR_USES_H
#define KERNVET_VGPU_CHECKERS_TENSOR_USES_H

#include "vgpu/exec/events.h"

void tensor_uses_block_start(Block *block);
void tensor_uses_block_destroy(Block *block);

/* An instruction that link/in_flight.h watches is about to run. */
void tensor_uses_before(Warp *warp, const Instruction *instruction, LaneMask lanes);

#endif
