/*
 * What asynchronous copies and mbarriers share. A copy fills its destination with garbage when it
 * is issued, and lands when it is waited for; see exec/deferred.h.
 */
#ifndef KERNVET_VGPU_OPS_ASYNC_H
#define KERNVET_VGPU_OPS_ASYNC_H

#include "vgpu/exec/deferred.h"
#include "vgpu/ops/access.h"
#include "vgpu/ops/decode.h"

/* Faults the block if one of the lanes, which are ending, has not waited for a bulk store. */
void bulk_end_lanes(Warp *warp, LaneMask lanes);
void decode_bulk_copy(Decoder *decoder);

/* What an arrival or a copy does to an mbarrier at a shared address. */
typedef struct {
    uint32_t arrivals;
    uint32_t dropped;
    int32_t bytes; /* more that are expected, or if negative those that have come */
} BarrierChange;

bool mbarrier_change(Warp *warp, const Instruction *instruction, unsigned lane, uint32_t address,
                     BarrierChange change, uint64_t *before);

/* A shared or generic address, as a shared one. */
static inline uint32_t shared_address(const Warp *warp, Slot base, int64_t displacement,
                                      unsigned lane)
{
    return (uint32_t)(lane_read(warp, base, lane) + (uint64_t)displacement);
}

void decode_cluster_barrier(Decoder *decoder);

#endif
