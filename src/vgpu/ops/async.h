/*
 * Asynchronous copies land as late as the rules allow, and poison their destination when they are
 * issued. So a missing wait gives a wrong value or a race, however early or late the reader is.
 */
#ifndef KERNVET_VGPU_OPS_ASYNC_H
#define KERNVET_VGPU_OPS_ASYNC_H

#include "vgpu/decode.h"
#include "vgpu/ops/access.h"
#include "vgpu/tensor_map.h"

enum { MAX_SMALL_COPY = 16 };

/* One lane's cp.async, whose source has been read. */
typedef struct {
    const Instruction *instruction;
    uint32_t address;
    uint32_t group;
    uint8_t lane;
    uint8_t size;
    char data[MAX_SMALL_COPY];
} SmallCopy;

/* A cp.async.bulk. One that is not of a tensor has a map of rank 0. */
typedef struct {
    const Instruction *instruction;
    uint32_t thread;
    uint32_t group;   /* of a store to global memory */
    uint32_t barrier; /* of a load into shared memory; else 0 */
    uint32_t shared;
    uint64_t other; /* the global or remote side, if not a tensor */
    PtxSpace other_space;
    uint32_t size;
    TensorMap map;
    int32_t corner[TENSOR_MAP_RANK];
} BulkCopy;

/* A block's copies in flight. */
struct Transit {
    Arena arena;
    struct {
        SmallCopy *items;
        size_t count;
        size_t capacity;
        uint32_t commits[WARP_LANES];
        uint32_t bulk_commits[WARP_LANES];
    } warps[MAX_BLOCK_WARPS];
    BulkCopy *bulk;
    size_t bulk_count;
    size_t bulk_capacity;
};

/* Made on first use. */
Transit *transit_of(Block *block);
void transit_free(Block *block);

/* Stores to global memory still complete after their threads have ended. */
void transit_end_lanes(Warp *warp, LaneMask lanes);

/* These return false after faulting the block. */
bool bulk_land_stores(Warp *warp, LaneMask lanes, uint32_t groups_left);
bool bulk_land_loads(Warp *warp, unsigned lane, uint32_t barrier);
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
