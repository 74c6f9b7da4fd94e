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

/*
 * Takes "async" of st and red, and says whether the instruction is a message to an mbarrier, for
 * decode_async_store. If it releases instead, it is to be decoded as any other that does.
 */
bool take_async_message(Decoder *decoder);
void decode_async_store(Decoder *decoder);

/* What an arrival or a copy does to an mbarrier at a shared address. */
typedef struct {
    uint32_t arrivals;
    uint32_t dropped;
    int32_t bytes; /* more that are expected, or if negative those that have come */
} BarrierChange;

bool mbarrier_change(Warp *warp, const Instruction *instruction, unsigned lane, uint32_t address,
                     BarrierChange change, uint64_t *before);

/*
 * A copy is issued that will report to an mbarrier, whose address has its tag. The copy waits with
 * that block. Whoever lands it learns, through the barrier, what the issuer knew.
 */
bool mbarrier_await_copy(Warp *warp, unsigned lane, uint32_t address, Deferred *copy, size_t size);

/* That copy has landed. These return false after a fault. */
bool mbarrier_count_bytes(Warp *warp, const Instruction *instruction, unsigned lane,
                          uint32_t address, uint32_t bytes);

/* tcgen05.commit: an arrival, once the tensor core of `worker` has done all that it has been given.
 */
bool mbarrier_await_tensor_core(Warp *warp, const Instruction *instruction, unsigned lane,
                                uint32_t address, Block *worker);

/* A shared or generic address, as a shared one. */
static inline uint32_t shared_address(const Warp *warp, const Address *address, unsigned lane)
{
    return (uint32_t)(lane_read(warp, address->base, lane) + (uint64_t)address->displacement);
}

/* The main address of an mbarrier's instruction. A generic one has its tag already. */
void decode_barrier_address(Decoder *decoder, const PtxOperand *operand);

/* Takes the modifier that goes with a mask of 16 blocks. */
static inline bool take_multicast(Decoder *decoder)
{
    return TAKE_CHOICE(decoder, "multicast::cluster", "multicast::cluster::16b") >= 0;
}

void decode_cluster_barrier(Decoder *decoder);

#endif
