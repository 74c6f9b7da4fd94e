/*
 * Most blocks go from one __syncthreads to the next with all their warps whole. While that lasts,
 * the block is marching: one pointer says where every warp stands, and neither the warps' groups
 * nor the barrier's books are kept. When a warp does anything else, the block falls out, which
 * fills those in, and it takes ordinary turns from then on.
 */
#ifndef KERNVET_VGPU_EXEC_MARCH_H
#define KERNVET_VGPU_EXEC_MARCH_H

#include "vgpu/exec/warp.h"

/* Gives each warp a turn, from the warp `first` upwards or downwards, and passes their barrier. */
void march_round(Block *block, uint32_t first, bool upwards);

/* Does nothing if the block is not marching. */
void march_fall_out(Block *block);

/* For the handler of a plain barrier. False if it must count the warp in the ordinary way. */
static inline bool march_halt(Warp *warp, const Instruction *barrier)
{
    bool halts = warp->block->marching_at && warp->mask == warp->live;
    warp->halted_at = halts ? barrier : NULL;
    return halts;
}

#endif
