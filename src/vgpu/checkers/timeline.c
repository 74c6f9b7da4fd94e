#include "vgpu/checkers/timeline.h"

#include <sys/param.h>

/* Beyond this many operations with no device-wide wait, the older half count as complete. */
enum { MAX_PENDING = 1024 };

static uint32_t clock_index(uint64_t stream)
{
    return stream == 0 ? 0 : (uint32_t)(1 + (stream - 1) % (STREAM_CLOCKS - 1));
}

static void merge(VectorClock *clock, const VectorClock *other)
{
    for (int i = 0; i < STREAM_CLOCKS; i++) {
        clock->started[i] = MAX(clock->started[i], other->started[i]);
    }
}

/* The default stream and the blocking streams wait for each other. */
static VectorClock *enqueue(Timeline *timeline, uint64_t stream)
{
    uint32_t index = clock_index(stream);
    VectorClock *clock = &timeline->streams[index];
    merge(clock, &timeline->host);
    for (uint32_t other = 0; other < (index == 0 ? STREAM_CLOCKS : 1); other++) {
        if (!timeline->non_blocking[index] && !timeline->non_blocking[other]) {
            merge(clock, &timeline->streams[other]);
        }
    }
    return clock;
}

void timeline_begin(Timeline *timeline, uint64_t stream, const Program *program)
{
    if (!timeline->pending) {
        timeline->pending = ARENA_NEW(&timeline->arena, Operation, MAX_PENDING);
    }
    if (timeline->pending_count == MAX_PENDING) {
        timeline->pending_count /= 2;
        memcpy(timeline->pending, timeline->pending + MAX_PENDING / 2,
               MAX_PENDING / 2 * sizeof(Operation));
    }
    VectorClock *clock = enqueue(timeline, stream);
    timeline->ordered_before = timeline->start = ++timeline->now;
    clock->started[clock_index(stream)] = timeline->start;
    for (size_t i = timeline->pending_count; i-- > 0;) {
        const Operation *earlier = &timeline->pending[i];
        if (earlier->start > clock->started[earlier->stream]) {
            timeline->ordered_before = earlier->start;
        }
    }
    timeline->pending[timeline->pending_count++] =
        (Operation){timeline->start, clock_index(stream), program};
}

const Operation *timeline_concurrent(const Timeline *timeline, uint32_t time)
{
    if (time < timeline->ordered_before) {
        return NULL;
    }
    const Operation *current = &timeline->pending[timeline->pending_count - 1];
    const Operation *low = timeline->pending;
    for (const Operation *high = current; high - low > 1;) {
        const Operation *middle = low + (high - low) / 2;
        *(middle->start <= time ? &low : &high) = middle;
    }
    return low->start > timeline->streams[current->stream].started[low->stream] ? low : NULL;
}

void timeline_set_blocking(Timeline *timeline, uint64_t stream, bool blocking)
{
    uint32_t index = clock_index(stream);
    bool shared = stream >= STREAM_CLOCKS;
    timeline->non_blocking[index] = !blocking && (!shared || timeline->non_blocking[index]);
}

VectorClock timeline_record(Timeline *timeline, uint64_t stream)
{
    return *enqueue(timeline, stream);
}

void timeline_stream_waits(Timeline *timeline, uint64_t stream, const VectorClock *event)
{
    merge(enqueue(timeline, stream), event);
}

void timeline_host_waits(Timeline *timeline, const VectorClock *event)
{
    merge(&timeline->host, event);
}

void timeline_host_waits_for_all(Timeline *timeline)
{
    for (int i = 0; i < STREAM_CLOCKS; i++) {
        merge(&timeline->host, &timeline->streams[i]);
    }
    timeline->pending_count = 0;
}
