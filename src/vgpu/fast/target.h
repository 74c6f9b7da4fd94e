/*
 * Where a warp's lanes point, when they all fall inside one allocation or shared variable. The
 * vector handlers and native code find that in their own ways, and then tell the same listeners.
 */
#ifndef KERNVET_VGPU_FAST_TARGET_H
#define KERNVET_VGPU_FAST_TARGET_H

#include "vgpu/exec/sampler.h"
#include "vgpu/fast/lanes.h"
#include "vgpu/ops/access.h"

#include <sys/param.h>

/* Inactive lanes repeat an active one, so every offset is safe to read. */
typedef struct {
    Lanes32 offsets;
    char *bytes;
    Region *region;     /* NULL for shared memory */
    uint64_t base;      /* of `bytes`, in the region */
    bool is_contiguous; /* all lanes are active, and each follows the one before */
} Target;

/* Offsets have 31 bits, so in a larger region they count from a gigabyte below the first lane. */
INLINE uint64_t base_near(const Region *region, uint64_t address)
{
    enum { GIGABYTE = 1 << 30, ALIGNMENT = 256 };

    uint64_t offset = MIN(address - region->address, region->size);
    return offset < GIGABYTE ? 0 : (offset - GIGABYTE) / ALIGNMENT * ALIGNMENT;
}

/* Makes the pages of a region that the lanes touch. */
INLINE bool reach_lanes(const Target *target, uint32_t size)
{
    uint32_t step = target->is_contiguous ? WARP_LANES : 1;
    bool made = true;
    for (uint32_t lane = 0; made && lane < WARP_LANES; lane += step) {
        made = region_reach(target->region, target->base + target->offsets.u32[lane],
                            (uint64_t)step * size);
    }
    return made;
}

INLINE Touch touch_of(Warp *warp, const Instruction *instruction, const Target *target,
                      uint32_t size, AccessKind kind)
{
    return (Touch){.warp = warp,
                   .instruction = instruction,
                   .region = target->region,
                   .owner = warp->block,
                   .base = target->base,
                   .space = target->region ? SPACE_GLOBAL : SPACE_SHARED,
                   .kind = kind,
                   .size = size,
                   .is_contiguous = target->is_contiguous};
}

INLINE bool announce_reads(Warp *warp, const Instruction *instruction, const Target *target,
                           uint32_t size)
{
    Touch touch = touch_of(warp, instruction, target, size, ACCESS_READ);
    return observe_reads(&touch, target->offsets.u32);
}

INLINE void tell_sampler(Warp *warp, const Target *target, uint32_t size, AccessKind kind)
{
    if (warp->launch->sampler) {
        sampler_access(warp, target->region, target->region->address + target->base,
                       target->offsets.u32, warp->mask, size, kind == ACCESS_READ,
                       kind == ACCESS_WRITE);
    }
}

#endif
