/*
 * A bulk copy writes shared memory through the async proxy (proxy.h), so a barrier alone does not
 * keep it behind an ordinary load or store of the same bytes. That takes a fence.proxy.async too.
 *
 * Most pipelines have none and work, since their loads are over long before the copy lands. But
 * ptxas may put off arithmetic on a loaded value, and with it the wait for the load, until after
 * the thread has released the bytes. So the lack is a doubt and never a fault, and a load is
 * excused only if its value is stored first.
 *
 * The race checker forgets what precedes a barrier, so this one keeps its own record: each warp's
 * last access to every 16 bytes. It stops at a launch's first doubt. Of global memory it keeps only
 * when a block last stored to each allocation.
 */
#ifndef KERNVET_VGPU_CHECKERS_OVERWRITES_H
#define KERNVET_VGPU_CHECKERS_OVERWRITES_H

#include "vgpu/exec/events.h"

void overwrites_begin_launch(Observer *observer, const Program *program);

/* For any touch, while the observer `seeks_overwrites`. */
void overwrites_follow(const Touch *touch, LaneMask lanes, const uint32_t *offsets);

void overwrites_block_destroy(Block *block);

#endif
