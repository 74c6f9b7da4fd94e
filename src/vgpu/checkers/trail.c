#include "vgpu/checkers/trail.h"

#include "vgpu/checkers/order.h"
#include "vgpu/checkers/overlaps.h"
#include "vgpu/checkers/taints.h"
#include "vgpu/exec/cluster.h"

#include <stdlib.h>
#include <sys/param.h>

enum { FEWEST_STEPS = 256, LONG_TRAIL = 1 << 17, LONGEST_TRAIL = 1 << 19 };

struct Trail {
    size_t count;
    size_t capacity;
    Step steps[];
};

static __attribute__((noinline)) void grow(Block *block)
{
    Trail *old = block->trail;
    size_t capacity = old ? 2 * old->capacity : FEWEST_STEPS;
    block->trail = allocate_zeroed(sizeof(Trail) + capacity * sizeof(Step));
    if (old) {
        memcpy(block->trail, old, sizeof(Trail) + old->count * sizeof(Step));
    }
    block->trail->capacity = capacity;
    free(old);
}

bool trail_may_read(const Route *route, AddressRange range)
{
    RegionTaints *unset = route->visit->unset;
    return !unset || route->is_only_possible || !(taints_union(unset, range) & TAINT_UNSET);
}

/* How many neighbouring lanes, from the first on, have offsets that rise by `stride`. */
static unsigned count_run(LaneMask lanes, const uint32_t *offsets, uint32_t stride)
{
    unsigned first = first_lane(lanes);
    unsigned most = (unsigned)__builtin_ctzll(~(uint64_t)(lanes >> first));
    unsigned count = 1;
    for (uint32_t next = offsets[first] + stride; count < most && offsets[first + count] == next;
         next += stride) {
        count++;
    }
    return count;
}

/* Writes the touch's steps, which are at most one for each lane. Returns where they end. */
static Step *list_steps(Step *steps, const Route *route, const Touch *touch, LaneMask lanes,
                        const uint32_t *offsets)
{
    const Warp *warp = touch->warp;
    const uint64_t base = touch->base;
    const bool reads = touch->kind == ACCESS_READ;
    const uint32_t size = touch->size;
    const uint32_t barrier = warp->block->order->barrier;
    const uint32_t first_thread = thread_number(warp, 0);
    while (lanes) {
        unsigned first = first_lane(lanes);
        unsigned count = touch->is_contiguous ? WARP_LANES : count_run(lanes, offsets, size);
        unsigned sharers = reads && count == 1 ? count_run(lanes, offsets, 0) : 1;
        *steps++ = (Step){.route = route,
                          .range = {base + offsets[first], (uint64_t)count * size},
                          .barrier = barrier,
                          .thread = sharers > 1 ? MANY_THREADS : (uint16_t)(first_thread + first),
                          .lanes = (uint8_t)count,
                          .is_contested = !reads};
        lanes &= (LaneMask)(UINT64_MAX << (first + MAX(count, sharers)));
    }
    return steps;
}

static bool add_to_footprint(const Step *step)
{
    byte_set_add(&step->route->footprint->bytes, step->range.address, step->range.size);
    return step->route->kind == ACCESS_WRITE || trail_may_read(step->route, step->range);
}

bool trail_add(const Touch *touch, LaneMask lanes, const uint32_t *offsets, bool is_only_possible)
{
    Block *block = touch->warp->block;
    Screener *screener = block->launch->observer->screener;
    Route *route = screen_route(screener, touch, is_only_possible);
    if (!route || !lanes) {
        return route != NULL;
    }
    if (block->trail && block->trail->count + WARP_LANES > LONGEST_TRAIL) {
        trail_end(block);
    }
    if (!block->trail || block->trail->count + WARP_LANES > block->trail->capacity) {
        grow(block);
    }
    Step *first = &block->trail->steps[block->trail->count];
    const Step *end = list_steps(first, route, touch, lanes, offsets);
    bool passed = true;
    if (touch->kind != ACCESS_READ) {
        route->last_position = block->cluster->position;
        route->last_serial = ++screener->stores;
        for (const Step *step = first; step < end; step++) {
            passed &= undo_save(&screener->observer.saver, touch->region, step->range.address,
                                step->range.size);
        }
    }
    /* It makes no difference which thread does these, or when. */
    if (touch->strong || touch->region->read_only) {
        for (const Step *step = first; step < end; step++) {
            passed &= add_to_footprint(step);
        }
    } else {
        block->trail->count += (size_t)(end - first);
    }
    return passed || screen_fail_at(touch->warp);
}

static bool add_to_launch(Step *steps, size_t count)
{
    uint64_t written = 0;
    uint64_t claimed = 0; /* of those bytes, the ones that were not written before */
    for (const Step *step = steps; step < steps + count; step++) {
        if (step->is_contested) {
            written += step->range.size;
            claimed +=
                byte_set_claim(&step->route->visit->written, step->range.address, step->range.size);
            add_to_footprint(step);
        }
    }
    bool overlaps = claimed < written;
    for (Step *step = steps; step < steps + count; step++) {
        if (step->is_contested) {
            continue;
        }
        step->is_contested = written > 0 && byte_set_has_any(&step->route->visit->written,
                                                             step->range.address, step->range.size);
        overlaps |= step->is_contested;
        if (!step->is_contested && !add_to_footprint(step)) {
            return false;
        }
    }
    return !overlaps || overlaps_are_harmless(steps, count, claimed);
}

void trail_end(Block *block)
{
    Trail *trail = block->trail;
    if (!trail) {
        return;
    }
    if (!add_to_launch(trail->steps, trail->count)) {
        screen_fail(block->launch->observer->screener);
    }
    trail->count = 0;
}

/* Turns end only at loops and barriers, so this seldom parts a load from the store that follows. */
void trail_round(Block *block)
{
    if (block->trail && block->trail->count >= LONG_TRAIL) {
        trail_end(block);
    }
}

void trail_destroy(Block *block)
{
    trail_end(block);
    free(block->trail);
}
