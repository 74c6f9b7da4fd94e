#include "vgpu/checkers/dependent.h"

#include "vgpu/checkers/order.h"

static const Operation *current_operation(const Timeline *timeline)
{
    return &timeline->pending[timeline->pending_count - 1];
}

/* The start of the operation before this one in its stream, unless the host has waited for it. */
static uint32_t unfinished_predecessor(const Timeline *timeline)
{
    uint32_t stream = current_operation(timeline)->stream;
    for (size_t i = timeline->pending_count - 1; i-- > 0;) {
        const Operation *earlier = &timeline->pending[i];
        if (earlier->stream == stream) {
            return earlier->start > timeline->host.started[stream] ? earlier->start : 0;
        }
    }
    return 0;
}

void dependent_begin_launch(const Launch *launch)
{
    const Timeline *timeline = launch->observer->timeline;
    Dependents *dependents = &launch->observer->dependents;
    dependents->current = &dependents->streams[current_operation(timeline)->stream];
    Dependency before = *dependents->current;
    *dependents->current = (Dependency){.start = timeline->start, .overlap_from = timeline->start};
    dependents->overlaps_reads = before.triggers;
    dependents->waits = NULL;
    dependents->wait_count = 0;
    if (launch->programmatic && before.start && before.start == unfinished_predecessor(timeline)) {
        dependents->current->overlap_from = before.holds ? before.start : before.overlap_from;
    }
}

const Operation *dependent_predecessor(const Observer *observer, uint32_t time)
{
    const Timeline *timeline = observer->timeline;
    if (time < observer->dependents.current->overlap_from || time < timeline->pending->start) {
        return NULL;
    }
    const Operation *operation = current_operation(timeline);
    uint32_t stream = operation->stream;
    while (operation->start > time) {
        operation--;
    }
    bool unfinished = operation->start > timeline->host.started[stream];
    return operation->stream == stream && unfinished ? operation : NULL;
}

static bool has_waited(const Warp *warp, unsigned lane)
{
    const Dependents *dependents = &warp->launch->observer->dependents;
    WarpOrder *order = order_of(warp);
    for (size_t i = dependents->wait_count; i-- > 0 && !(order->waited >> lane & 1);) {
        order->waited |= (LaneMask)order_precedes(warp, lane, dependents->waits[i]) << lane;
    }
    return order->waited >> lane & 1;
}

bool dependent_overlaps(const Warp *warp, unsigned lane, Stamp earlier, bool earlier_writes)
{
    const Observer *observer = warp->launch->observer;
    return (earlier_writes || observer->dependents.overlaps_reads) &&
           dependent_predecessor(observer, earlier.time) && !has_waited(warp, lane);
}

void observe_dependency_wait(Warp *warp, const Instruction *instruction)
{
    Observer *observer = warp->launch->observer;
    Dependents *dependents = &observer->dependents;
    if (!dependents->current) {
        return; /* in a replay */
    }
    dependents->current->holds |= !warp->block->order->triggered;
    if (warp->mask & ~order_of(warp)->waited) {
        order_of(warp)->waited |= warp->mask;
        *ARENA_PUSH(&observer->arena, dependents->waits, dependents->wait_count) =
            order_stamp(warp, instruction, first_lane(warp->mask));
    }
}

void observe_dependency_trigger(Warp *warp)
{
    Dependency *current = warp->launch->observer->dependents.current;
    if (current) {
        current->triggers = warp->block->order->triggered = true;
    }
}
