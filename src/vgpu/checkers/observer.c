/* Hands events to each checker. Those that only create order go straight to order.c. */
#include "vgpu/checkers/coverage.h"
#include "vgpu/checkers/flow.h"
#include "vgpu/checkers/races.h"

/* Data flow is followed in the first 4 GiB of an allocation. */
static void follow(const Touch *touch, LaneMask lanes, const uint32_t *offsets)
{
    Observer *observer = touch->warp->launch->observer;
    if (observer->traces) {
        flow_access(touch, lanes, offsets);
    }
    if (observer->profile) {
        profile_access(observer->profile, touch, lanes, offsets);
    }
}

static bool observe_strong_access(const Touch *touch, unsigned lane, uint64_t offset)
{
    Warp *warp = touch->warp;
    uint32_t flags = touch->instruction->flags;
    const char *location = (touch->region ? touch->region->bytes : touch->owner->shared) + offset;
    if (touch->kind != ACCESS_WRITE) {
        order_acquire(warp, location);
    }
    if (!races_check(touch, lane, offset)) {
        return false;
    }
    if (flags & FLAG_RELEASE) {
        observe_fence(warp, flags & FLAG_BLOCK_SCOPE);
    }
    if (touch->kind != ACCESS_READ) {
        order_release(warp, location, touch->kind == ACCESS_UPDATE);
    }
    return true;
}

bool observe_access(const Touch *touch, unsigned lane, uint64_t offset)
{
    Region *region = touch->region;
    uint32_t offsets[WARP_LANES];
    offsets[lane] = (uint32_t)offset;
    follow(touch, 1U << lane, offsets);
    if (region) {
        coverage_mark(region, offset, touch->size,
                      (touch->kind != ACCESS_WRITE ? TOUCH_DEVICE_READ : 0) |
                          (touch->kind != ACCESS_READ ? TOUCH_DEVICE_WRITE : 0));
    }
    return (region && region->read_only) ||
           (touch->strong ? observe_strong_access : races_check)(touch, lane, offset);
}

bool observe_reads(const Touch *touch, const uint32_t offsets[WARP_LANES])
{
    Region *region = touch->region;
    follow(touch, touch->warp->mask, offsets);
    if (region && region->touches) {
        coverage_mark_reads(region, offsets, touch->warp->mask, touch->size);
    }
    return (region && region->read_only) || races_check_reads(touch, offsets);
}

bool observe_plain_writes(const Touch *touch, const uint32_t offsets[WARP_LANES])
{
    if (!races_try_writes(touch, offsets)) {
        return false;
    }
    follow(touch, touch->warp->mask, offsets);
    FOR_EACH_LANE (lane, touch->region && touch->region->touches ? touch->warp->mask : 0) {
        coverage_mark(touch->region, offsets[lane], touch->size, TOUCH_DEVICE_WRITE);
    }
    return true;
}

const Instruction *observe_instructions(Warp *warp, const Instruction *at)
{
    Observer *observer = warp->launch->observer;
    while (at < warp->limit) {
        const Instruction *instruction = at;
        LaneMask group = warp->mask;
        LaneMask lanes = at->guard.width ? group & predicate_read(warp, at->guard) : group;
        if (observer->profile) {
            profile_before(observer->profile, warp);
        }
        flow_before(warp, instruction, lanes);
        at = at->run(warp, at);
        flow_after(warp, instruction, lanes);
        if (observer->profile) {
            profile_after(observer->profile, warp, instruction, group, lanes);
        }
    }
    return at;
}

void observe_oddity(const Warp *warp, const Instruction *instruction, const char *what)
{
    Error *oddity = &warp->launch->observer->flow.oddity;
    if (oddity->kind == ERROR_NONE) {
        error_format(oddity, ERROR_CANDIDATE, "%s\nin kernel %s", what,
                     warp->launch->program->name);
        error_locate_instruction(oddity, instruction);
    }
}

void observe_block_start(Block *block)
{
    order_block_start(block);
    if (block->launch->observer->traces) {
        flow_block_start(block);
    }
}

void observe_block_destroy(Block *block)
{
    order_block_destroy(block);
    flow_block_destroy(block);
}

void observer_end_launch(Observer *observer, const Program *program)
{
    order_end_launch(observer);
    if (observer->profile) {
        profile_end_launch(observer->profile, program);
    }
}
