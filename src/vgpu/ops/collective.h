/* Waiting at instructions that need every lane of the warp. They leave in[3] empty. */
#ifndef KERNVET_VGPU_OPS_COLLECTIVE_H
#define KERNVET_VGPU_OPS_COLLECTIVE_H

#include "vgpu/exec/warp.h"

/* Suspends the running lanes, in warp->at_collective. */
void warp_wait_whole(Warp *warp, const Instruction *instruction);

/* warp_converge, when only some lanes are running. */
bool warp_gather(Warp *warp, const Instruction *instruction);

/* Whether all 32 lanes have the same value there. */
static inline bool slot_is_uniform(const Warp *warp, Slot slot)
{
    const char *lanes = slot_address(warp, slot);
    return memcmp(lanes, lanes + slot.width, (size_t)slot.width * (WARP_LANES - 1)) == 0;
}

/* Whether all 32 lanes are now here. If not, these wait or have faulted: return warp->end. */
static inline bool warp_converge(Warp *warp, const Instruction *instruction)
{
    return warp->mask == ALL_LANES || warp_gather(warp, instruction);
}

#endif
