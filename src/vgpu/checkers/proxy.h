/*
 * Bulk copies, wgmma and tcgen05 read memory through the "async proxy", a path of their own. They
 * see what an ordinary store wrote only if a fence.proxy.async lies between the two: after the
 * store and before the read, in any thread that synchronisation places there. What an asynchronous
 * copy wrote needs no such fence; CUTLASS and Triton both feed wgmma from cp.async without one.
 */
#ifndef KERNVET_VGPU_CHECKERS_PROXY_H
#define KERNVET_VGPU_CHECKERS_PROXY_H

#include "vgpu/exec/events.h"

/* For a read through the async proxy that is being issued. False after faulting the block. */
bool proxy_check(const Touch *touch, unsigned lane);
bool proxy_check_all(const Touch *touch, const uint32_t offsets[WARP_LANES]);

/* Whether the last writes to those bytes of shared memory plainly precede the reads, and are
 * fenced. */
bool proxy_finds_all_settled(const Touch *touch, const uint32_t offsets[WARP_LANES]);

#endif
