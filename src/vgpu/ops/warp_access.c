#include "vgpu/ops/warp_access.h"

#include "vgpu/exec/sampler.h"

#include <sys/param.h>

/* The widest alignment, and the most that the checkers hear of at once for a lane. */
enum { WIDEST = 16 };

/* Accesses that all lie in one place. The lanes that take no part repeat one that does. */
typedef struct {
    uint32_t offsets[WARP_LANES];
    Touch touch;
    char *bytes; /* at the touch's base */
} Located;

typedef bool (*WarpEvent)(const Touch *touch, const uint32_t offsets[WARP_LANES]);

static LaneAccess of_lane(const WarpAccess *access, unsigned lane, AccessKind kind)
{
    return (LaneAccess){.space = access->space,
                        .address = warp_access_address(access, lane),
                        .size = access->size,
                        .alignment = MIN(access->size, WIDEST),
                        .kind = kind};
}

/* From `origin`. One that does not fit 32 bits becomes all ones. */
static void find_offsets(const WarpAccess *access, uint64_t origin, uint32_t *restrict offsets)
{
    uint64_t shift = access->displacement - origin;
    if (access->width != WIDTH_64) {
        for (int lane = 0; lane < WARP_LANES; lane++) {
            offsets[lane] = ((const uint32_t *)access->bases)[lane] + (uint32_t)shift;
        }
    } else {
        for (int lane = 0; lane < WARP_LANES; lane++) {
            uint64_t offset = ((const uint64_t *)access->bases)[lane] + shift;
            offsets[lane] = (uint32_t)offset | ((uint32_t)(offset >> 32) ? UINT32_MAX : 0);
        }
    }
    uint32_t first = offsets[first_lane(access->lanes)];
    FOR_EACH_LANE (lane, ~access->lanes) {
        offsets[lane] = first;
    }
}

/*
 * Whether every address is aligned, and its offset from `origin` is from `least` to `most`. Those
 * are below 2^31, so an offset outside makes one of two differences negative.
 */
static bool fit_offsets(const WarpAccess *access, uint64_t origin, uint32_t least, uint32_t most,
                        uint32_t *offsets)
{
    uint32_t misalignment = MIN(access->size, WIDEST) - 1;
    uint32_t last = most & ~misalignment;
    uint32_t strays = (uint32_t)origin & misalignment;
    find_offsets(access, origin, offsets);
    for (int lane = 0; lane < WARP_LANES; lane++) {
        strays |= (offsets[lane] - least) | (last - offsets[lane]);
    }
    return (strays & (1U << 31 | misalignment)) == 0;
}

static bool reach_pages(const WarpAccess *access, const Located *located)
{
    Region *region = located->touch.region;
    bool reached = true;
    FOR_EACH_LANE (lane, pages_are_all_made(&region->pages) ? 0 : access->lanes) {
        reached = reached &&
                  region_reach(region, located->touch.base + located->offsets[lane], access->size);
    }
    return reached;
}

/* False if they must go lane by lane. In a huge region, offsets count from near the first lane. */
static bool locate(Warp *warp, const Instruction *instruction, const WarpAccess *access,
                   AccessKind kind, Located *located)
{
    enum { GIGABYTE = 1 << 30 };
    if (!access->lanes || (access->width != WIDTH_64 && access->space != SPACE_SHARED)) {
        return false;
    }
    LaneAccess first = of_lane(access, first_lane(access->lanes), kind);
    uint64_t address = first.address;
    Touch *touch = &located->touch;
    char *bytes = access_find(warp, instruction, &first, touch);
    if (!bytes) {
        return false;
    }
    uint64_t offset = touch->base;
    touch->base = offset < GIGABYTE ? 0 : (offset - GIGABYTE) / WIDEST * WIDEST;
    offset -= touch->base;
    located->bytes = bytes - offset;
    const Region *region = touch->region;
    if (!region) {
        const SharedVariable *variable = shared_variable(touch->owner, offset);
        return fit_offsets(access, address - offset, variable->address,
                           variable->address + variable->size - access->size, located->offsets);
    }
    uint32_t most = (uint32_t)MIN(region->size - touch->base, INT32_MAX) - access->size;
    return (kind == ACCESS_READ || !(region->read_only || region->kind == REGION_CONSTANT)) &&
           fit_offsets(access, address - offset, 0, most, located->offsets) &&
           reach_pages(access, located);
}

/* The event is about the running lanes, so for its while those are the access's. */
static bool announce(const WarpAccess *access, const Located *located, WarpEvent event)
{
    Warp *warp = located->touch.warp;
    if (!warp->launch->observer) {
        return true;
    }
    LaneMask running = warp->mask;
    warp->mask = access->lanes;
    Touch part = located->touch;
    part.size = MIN(access->size, WIDEST);
    bool heard = true;
    for (uint32_t done = 0; heard && done < access->size; done += WIDEST) {
        uint32_t offsets[WARP_LANES];
        for (int lane = 0; lane < WARP_LANES; lane++) {
            offsets[lane] = located->offsets[lane] + done;
        }
        heard = event(&part, offsets);
    }
    warp->mask = running;
    return heard;
}

static void count(const WarpAccess *access, const Located *located)
{
    const Touch *touch = &located->touch;
    Region *region = touch->region;
    if (!region) {
        return;
    }
    bool reads = touch->kind == ACCESS_READ;
    Counts *counts = &touch->warp->counts;
    *(reads ? &counts->bytes_read : &counts->bytes_written) +=
        (uint64_t)access->size * lane_count(access->lanes);
    if (!reads) {
        note_store(region, touch->instruction);
    }
    if (touch->warp->launch->sampler) {
        sampler_access(touch->warp, region, region->address + touch->base, located->offsets,
                       access->lanes, access->size, reads, !reads);
    }
}

/* `packed` has the lanes' bytes one after another. `size` and `reads` are constants where it can.
 */
static inline void move_sized(LaneMask lanes, const Located *located, char *packed, size_t size,
                              bool reads)
{
    char *bytes = located->bytes;
#pragma GCC unroll 8
    for (unsigned lane = 0; lane < WARP_LANES; lane++, packed += size) {
        if (lanes >> lane & 1) {
            char *place = bytes + located->offsets[lane];
            memcpy(reads ? packed : place, reads ? place : packed, size);
        }
    }
}

static inline void move(const WarpAccess *access, const Located *located, char *packed, bool reads)
{
    if (access->size == WIDEST && access->lanes == ALL_LANES) {
        move_sized(ALL_LANES, located, packed, WIDEST, reads);
    } else if (access->size == WIDEST) {
        move_sized(access->lanes, located, packed, WIDEST, reads);
    } else if (access->size == 2 * WIDEST) {
        move_sized(access->lanes, located, packed, 2 * (size_t)WIDEST, reads);
    } else {
        move_sized(access->lanes, located, packed, access->size, reads);
    }
}

static bool read_each_lane(Warp *warp, const Instruction *instruction, const WarpAccess *access,
                           char *into, bool by_proxy)
{
    FOR_EACH_LANE (lane, access->lanes) {
        LaneAccess own = of_lane(access, lane, ACCESS_READ);
        const char *bytes = access_resolve(warp, instruction, lane, &own);
        if (!bytes ||
            (by_proxy && !access_announce(warp, instruction, 0, &own, observe_proxy_read))) {
            return false;
        }
        memcpy(into + (size_t)lane * access->size, bytes, access->size);
    }
    return true;
}

static bool read_all(Warp *warp, const Instruction *instruction, const WarpAccess *access,
                     void *into, WarpEvent event)
{
    Located located;
    if (!locate(warp, instruction, access, ACCESS_READ, &located)) {
        return read_each_lane(warp, instruction, access, into, event != observe_reads);
    }
    if (!announce(access, &located, event)) {
        return false;
    }
    count(access, &located);
    move(access, &located, into, true);
    return true;
}

bool warp_access_read(Warp *warp, const Instruction *instruction, const WarpAccess *access,
                      void *into)
{
    return read_all(warp, instruction, access, into, observe_reads);
}

static bool announce_by_proxy(const Touch *touch, const uint32_t offsets[WARP_LANES])
{
    return observe_reads(touch, offsets) && observe_proxy_reads(touch, offsets);
}

bool warp_access_read_by_proxy(Warp *warp, const Instruction *instruction, const WarpAccess *access,
                               void *into, bool is_repeated)
{
    return read_all(warp, instruction, access, into,
                    is_repeated ? observe_repeated_reads : announce_by_proxy);
}

bool warp_access_write(Warp *warp, const Instruction *instruction, const WarpAccess *access,
                       const void *from, bool may_repeat)
{
    Located located;
    if (locate(warp, instruction, access, ACCESS_WRITE, &located) &&
        announce(access, &located, observe_plain_writes)) {
        count(access, &located);
        move(access, &located, (char *)from, false);
        return true;
    }
    FOR_EACH_LANE (lane, access->lanes) {
        const char *data = (const char *)from + (size_t)lane * access->size;
        LaneAccess own = of_lane(access, lane, ACCESS_WRITE);
        own.new_bytes = may_repeat ? data : NULL;
        char *bytes = access_resolve(warp, instruction, lane, &own);
        if (!bytes) {
            return false;
        }
        memcpy(bytes, data, access->size);
    }
    return true;
}

bool warp_access_may_read(Warp *warp, const Instruction *instruction, const WarpAccess *access)
{
    Located located;
    if (locate(warp, instruction, access, ACCESS_READ, &located)) {
        return announce(access, &located, observe_possible_reads);
    }
    FOR_EACH_LANE (lane, access->lanes) {
        LaneAccess own = of_lane(access, lane, ACCESS_READ);
        if (!access_announce(warp, instruction, lane, &own, observe_possible_read)) {
            return false;
        }
    }
    return true;
}
