/*
 * Bulk copies, wgmma and tcgen05 read memory through the "async proxy", a path of their own. They
 * see what an ordinary store wrote only if a fence.proxy.async lies between the two: after the
 * store and before the read, in any thread that synchronisation places there. What an asynchronous
 * copy wrote needs no such fence; CUTLASS and Triton both feed wgmma from cp.async without one.
 */
#ifndef KERNVET_VGPU_CHECKERS_PROXY_H
#define KERNVET_VGPU_CHECKERS_PROXY_H

#include "vgpu/checkers/order.h"

/* Of any proxy. It orders all that its lanes knew of, and not only their own accesses. */
typedef struct {
    Stamp stamp; /* of its first lane */
    LaneMask lanes;
    Recollection earlier;
} ProxyFence;

void proxy_fence_make(const Warp *warp, const Instruction *instruction, LaneMask lanes,
                      ProxyFence *fence);

/* For an access that is older than the fence. Any warp may ask. */
bool proxy_fence_follows(const Warp *asker, const ProxyFence *fence, Stamp access);
bool proxy_fence_precedes(const ProxyFence *fence, const Warp *warp, unsigned lane);

/* Whether a fence.proxy.async lies between an access to shared memory and what a lane does now. */
bool proxy_is_fenced_in_shared(const Warp *warp, unsigned lane, Stamp access);

/* For a read through the async proxy that is being issued. False after faulting the block. */
bool proxy_check(const Touch *touch, unsigned lane);
bool proxy_check_all(const Touch *touch, const uint32_t offsets[WARP_LANES]);

/* Whether the last writes to those bytes of shared memory plainly precede the reads, and are
 * fenced. */
bool proxy_finds_all_settled(const Touch *touch, const uint32_t offsets[WARP_LANES]);

#endif
