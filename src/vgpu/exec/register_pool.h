/*
 * A block's warps draw their registers from one pool, whose size ptxas fixes. setmaxnreg gives some
 * back or asks for more, and on a GPU a request waits until the pool can meet it. Here no warp
 * waits: each notes its share, and a block whose shares end above the pool would have hung.
 */
#ifndef KERNVET_VGPU_EXEC_REGISTER_POOL_H
#define KERNVET_VGPU_EXEC_REGISTER_POOL_H

#include "vgpu/exec/warp.h"

void register_pool_start(Block *block);

/* For a block that has finished. */
bool register_pool_check(const Block *block, Finding *fault);

#endif
