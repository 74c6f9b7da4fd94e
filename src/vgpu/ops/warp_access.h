/*
 * The accesses of several lanes at once, as matrix instructions and cp.async make them. Where all
 * lie in one allocation or shared variable they are checked, counted and announced together.
 * Otherwise each goes through access_resolve, which words any fault.
 */
#ifndef KERNVET_VGPU_OPS_WARP_ACCESS_H
#define KERNVET_VGPU_OPS_WARP_ACCESS_H

#include "vgpu/ops/access.h"

typedef struct {
    const void *bases; /* 32 addresses, as in a register */
    SlotWidth width;
    uint64_t displacement;
    PtxSpace space;
    LaneMask lanes; /* which need not be the running ones */
    uint32_t size;  /* for each: a power of two, to which it is aligned up to 16 */
} WarpAccess;

static inline LaneMask first_lanes(size_t count)
{
    return count < WARP_LANES ? (1U << count) - 1 : ALL_LANES;
}

static inline uint64_t warp_access_address(const WarpAccess *access, unsigned lane)
{
    uint64_t base = access->width == WIDTH_64 ? ((const uint64_t *)access->bases)[lane]
                                              : ((const uint32_t *)access->bases)[lane];
    base += access->displacement;
    return access->space == SPACE_SHARED ? (uint32_t)base : base;
}

/* With the addresses in a register. One of no width holds zeros. */
static inline WarpAccess warp_access_at(const Warp *warp, Slot base, uint64_t displacement,
                                        PtxSpace space, LaneMask lanes, uint32_t size)
{
    static const uint32_t zeros[WARP_LANES];
    const void *bases = base.width >= WIDTH_32 ? slot_address(warp, base) : zeros;
    return (WarpAccess){bases, base.width, displacement, space, lanes, size};
}

/*
 * The lanes' bytes lie one after another in `into` or `from`, with room for the lanes that take no
 * part. All of these return false after a fault.
 */
bool warp_access_read(Warp *warp, const Instruction *instruction, const WarpAccess *access,
                      void *into);

/*
 * Of shared memory through the async proxy, by a warp whose lanes are in step. For `is_repeated`,
 * see observe_repeated_reads.
 */
bool warp_access_read_by_proxy(Warp *warp, const Instruction *instruction, const WarpAccess *access,
                               void *into, bool is_repeated);

/* With `may_repeat`, the checkers hear if a lane writes the bytes that are there already. */
bool warp_access_write(Warp *warp, const Instruction *instruction, const WarpAccess *access,
                       const void *from, bool may_repeat);

/* observe_possible_read for each lane, in a launch that has an observer. */
bool warp_access_may_read(Warp *warp, const Instruction *instruction, const WarpAccess *access);

#endif
