#include "vgpu/checkers/proxy.h"

#include "base/text.h"
#include "vgpu/exec/cluster.h"
#include "vgpu/memory/spaces.h"

#include <sys/param.h>

enum { KEPT_FENCES = 32 };

/* A warp's latest fences for shared memory, in a ring. */
struct ProxyFences {
    size_t count;
    ProxyFence ring[KEPT_FENCES];
};

void proxy_fence_make(const Warp *warp, const Instruction *instruction, LaneMask lanes,
                      ProxyFence *fence)
{
    fence->stamp = order_stamp(warp, instruction, first_lane(lanes));
    fence->lanes = lanes;
    order_recollect(warp, &fence->earlier);
}

void observe_proxy_fence(Warp *warp, const Instruction *instruction)
{
    Observer *observer = warp->launch->observer;
    WarpOrder *order = order_of(warp);
    order_tick(warp->block);
    if (instruction->space != SPACE_SHARED) {
        observer->global_proxy_fence = observer->timeline->now;
    }
    if (instruction->space == SPACE_GLOBAL) {
        return;
    }
    if (!order->proxy_fences) {
        order->proxy_fences = ARENA_NEW(&observer->arena, ProxyFences, 1);
    }
    ProxyFence *fence = &order->proxy_fences->ring[order->proxy_fences->count++ % KEPT_FENCES];
    proxy_fence_make(warp, instruction, warp->mask, fence);
}

bool proxy_fence_follows(const Warp *asker, const ProxyFence *fence, Stamp access)
{
    uint32_t lane = access.thread - (fence->stamp.thread - fence->stamp.thread % WARP_LANES);
    return (lane < WARP_LANES && (fence->lanes >> lane & 1)) ||
           order_recalls(asker, &fence->earlier, access);
}

bool proxy_fence_precedes(const ProxyFence *fence, const Warp *warp, unsigned lane)
{
    Stamp stamp = fence->stamp;
    FOR_EACH_LANE (fenced, fence->lanes) {
        stamp.thread = stamp.thread - stamp.thread % WARP_LANES + fenced;
        if (order_precedes(warp, lane, stamp)) {
            return true;
        }
    }
    return false;
}

/* Whether a warp has a fence between a write and a lane's read, or had one that is forgotten. */
static bool has_fence_between(const Warp *warp, Stamp write, const Warp *reader, unsigned lane)
{
    const ProxyFences *fences = order_of(warp)->proxy_fences;
    for (size_t age = 1; fences && age <= MIN(fences->count, KEPT_FENCES); age++) {
        const ProxyFence *fence = &fences->ring[(fences->count - age) % KEPT_FENCES];
        if (fence->stamp.time <= write.time) {
            break;
        }
        if (proxy_fence_follows(warp, fence, write) &&
            (age == KEPT_FENCES || proxy_fence_precedes(fence, reader, lane))) {
            return true;
        }
    }
    return false;
}

bool proxy_is_fenced_in_shared(const Warp *warp, unsigned lane, Stamp access)
{
    const Block *own = warp->block;
    const Warp *likeliest = &own->warps[access.thread % MAX_BLOCK_THREADS / WARP_LANES];
    bool fenced = has_fence_between(likeliest, access, warp, lane) ||
                  has_fence_between(warp, access, warp, lane);
    for (uint32_t rank = 0; rank < own->cluster->size && !fenced; rank++) {
        const Block *block = own->cluster->blocks[rank];
        for (uint32_t i = 0; i < block->warp_count && !fenced; i++) {
            fenced = has_fence_between(&block->warps[i], access, warp, lane);
        }
    }
    return fenced;
}

static bool is_visible(const Touch *touch, unsigned lane, Stamp write)
{
    const Launch *launch = touch->warp->launch;
    Observer *observer = launch->observer;
    uint32_t start = touch->region ? observer->timeline->start : touch->owner->order->start;
    if (write.time < start) {
        return true;
    }
    bool by_copy = write.site & STAMP_ASYNCHRONOUS;
    if (by_copy && (stamp_instruction(launch->program, write)->flags & FLAG_BULK)) {
        return true;
    }
    bool is_named = observer->unchecked >> UNCHECKED_MEMORY_ORDER & 1;
    if (by_copy && is_named) {
        return true;
    }
    if (!touch->region && proxy_is_fenced_in_shared(touch->warp, lane, write)) {
        return true;
    }
    /* CUTLASS and Triton have no fence after cp.async. Global memory may come from blocks that
     * have ended, so any later fence is taken for it. Neither is promised to work. */
    bool tolerated = by_copy || (touch->region && observer->global_proxy_fence > write.time);
    if (tolerated) {
        unchecked_add(&observer->unchecked, UNCHECKED_MEMORY_ORDER);
    }
    return tolerated;
}

/* Whether the warp that made a write has come to a barrier since. An mbarrier does not count. */
static bool has_barrier_after(const Cluster *cluster, Stamp write)
{
    for (uint32_t rank = 0; rank < cluster->size; rank++) {
        const BlockOrder *order = cluster->blocks[rank]->order;
        if (order->ticket == write.thread / MAX_BLOCK_THREADS) {
            const WarpOrder *writer = &order->warps[write.thread % MAX_BLOCK_THREADS / WARP_LANES];
            return write.time < MAX(order->barrier, writer->met);
        }
    }
    return false;
}

/* False if it is a fault. CUTLASS's first tutorial has only a barrier before its tcgen05.mma. */
static bool report(const Touch *touch, unsigned lane, Stamp write)
{
    const Instruction *reader = touch->instruction;
    char site[128] = "";
    char text[320];
    append_site(stamp_instruction(touch->warp->launch->program, write), site, sizeof site);
    text_format(text, sizeof text,
                "no fence.proxy.async lies between a store to %s memory%s and this %s, which may "
                "read the older value",
                spaces[touch->space].name, site,
                reader->flags & FLAG_BULK ? "bulk copy" : reader->source->words[0]);
    if (reader->opcode == OP_TCGEN05 && has_barrier_after(touch->warp->block->cluster, write)) {
        observer_doubt(touch->warp, reader, text);
        return true;
    }
    warp_fault(touch->warp, reader, lane, FINDING_SYNC, "%s", text);
    return false;
}

static bool is_settled(const Touch *touch, unsigned lane, Stamp write)
{
    return write.time < touch->owner->order->start ||
           (order_precedes(touch->warp, lane, write) && !(write.site & STAMP_INCOMPLETE) &&
            ((write.site & STAMP_ASYNCHRONOUS) || order_is_promised(touch->warp, lane, write)) &&
            is_visible(touch, lane, write));
}

typedef bool (*WriteTest)(const Touch *touch, unsigned lane, Stamp write);

/* Neighbours mostly have one writer. So `last` is a write that has passed, or else the culprit. */
static inline bool test_writes(const Touch *touch, unsigned lane, uint64_t offset, WriteTest test,
                               Stamp *last)
{
    const Shadow *shadow = order_shadow(touch);
    for (uint64_t end = offset + touch->size; shadow->splits && offset < end;) {
        Stamp write = shadow_look(shadow, &offset)->write;
        if (memcmp(&write, last, sizeof write) != 0 && !test(touch, lane, *last = write)) {
            return false;
        }
    }
    return true;
}

bool proxy_check(const Touch *touch, unsigned lane)
{
    Stamp last = {0};
    return test_writes(touch, lane, touch->base, is_visible, &last) || report(touch, lane, last);
}

/* The lanes are in step, so the first stands for them all. */
static inline bool test_all_writes(const Touch *touch, const uint32_t offsets[WARP_LANES],
                                   WriteTest test, Stamp *last)
{
    FOR_EACH_LANE (lane, touch->warp->mask) {
        if (!test_writes(touch, 0, touch->base + offsets[lane], test, last)) {
            return false;
        }
    }
    return true;
}

bool proxy_check_all(const Touch *touch, const uint32_t offsets[WARP_LANES])
{
    Stamp last = {0};
    return test_all_writes(touch, offsets, is_visible, &last) || report(touch, 0, last);
}

bool proxy_finds_all_settled(const Touch *touch, const uint32_t offsets[WARP_LANES])
{
    return test_all_writes(touch, offsets, is_settled, &(Stamp){0});
}
