#include "vgpu/exec/timeline.h"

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

bool timeline_is_awaited(const Timeline *timeline, const VectorClock *work)
{
    bool awaited = true;
    for (int i = 0; i < STREAM_CLOCKS; i++) {
        awaited &= work->started[i] <= timeline->host.started[i];
    }
    return awaited;
}

/* A clock passes cleanly to another stream once the host has waited for all that it knows of. */
static void take_clock(Timeline *timeline, uint64_t stream)
{
    uint32_t index = clock_index(stream);
    bool is_idle = timeline_is_awaited(timeline, &timeline->streams[index]);
    bool blocking = stream > timeline->stream_count || timeline->is_blocking[stream - 1];
    timeline->non_blocking[index] = !blocking && (is_idle || timeline->non_blocking[index]);
    timeline->holders[index] = stream;
    timeline->is_incomplete |= !is_idle;
}

/* The default stream and the blocking streams wait for each other. */
static VectorClock *enqueue(Timeline *timeline, uint64_t stream)
{
    uint32_t index = clock_index(stream);
    VectorClock *clock = &timeline->streams[index];
    if (timeline->holders[index] != stream) {
        take_clock(timeline, stream);
    }
    merge(clock, &timeline->host);
    for (uint32_t other = 0; other < (index == 0 ? STREAM_CLOCKS : 1); other++) {
        if (!timeline->non_blocking[index] && !timeline->non_blocking[other]) {
            merge(clock, &timeline->streams[other]);
        }
    }
    return clock;
}

static void drop_older_half(Timeline *timeline)
{
    uint64_t busy = 0;
    bool drops_unawaited = false;
    for (size_t i = 0; i < MAX_PENDING; i++) {
        if (!timeline_host_has_waited(timeline, &timeline->pending[i])) {
            busy |= 1ULL << timeline->pending[i].stream;
            drops_unawaited |= i < MAX_PENDING / 2;
        }
    }
    timeline->is_incomplete |= drops_unawaited && __builtin_popcountll(busy) > 1;
    timeline->pending_count /= 2;
    memcpy(timeline->pending, timeline->pending + MAX_PENDING / 2,
           MAX_PENDING / 2 * sizeof(Operation));
}

static void find_first_unordered(Timeline *timeline)
{
    const VectorClock *clock = &timeline->streams[timeline_current(timeline)->stream];
    timeline->ordered_before = timeline->start;
    for (size_t i = timeline->pending_count; i-- > 0;) {
        const Operation *earlier = &timeline->pending[i];
        if (earlier->start > clock->started[earlier->stream]) {
            timeline->ordered_before = earlier->start;
        }
    }
}

void timeline_begin(Timeline *timeline, uint64_t stream, const Program *program)
{
    if (!timeline->pending) {
        timeline->pending = ARENA_NEW(&timeline->arena, Operation, MAX_PENDING);
    }
    if (timeline->pending_count == MAX_PENDING) {
        drop_older_half(timeline);
    }
    VectorClock *clock = enqueue(timeline, stream);
    timeline->start = ++timeline->now;
    clock->started[clock_index(stream)] = timeline->start;
    timeline->pending[timeline->pending_count++] =
        (Operation){timeline->start, clock_index(stream), program};
    find_first_unordered(timeline);
}

Operation timeline_mark(Timeline *timeline, uint64_t stream)
{
    Operation mark = {.start = ++timeline->now, .stream = clock_index(stream)};
    enqueue(timeline, stream)->started[mark.stream] = mark.start;
    return mark;
}

const Operation *timeline_current(const Timeline *timeline)
{
    return &timeline->pending[timeline->pending_count - 1];
}

const Operation *timeline_concurrent(const Timeline *timeline, uint32_t time)
{
    if (time < timeline->ordered_before) {
        return NULL;
    }
    const Operation *current = timeline_current(timeline);
    const Operation *low = timeline->pending;
    for (const Operation *high = current; high - low > 1;) {
        const Operation *middle = low + (high - low) / 2;
        *(middle->start <= time ? &low : &high) = middle;
    }
    return low->start > timeline->streams[current->stream].started[low->stream] ? low : NULL;
}

bool timeline_host_has_waited(const Timeline *timeline, const Operation *operation)
{
    return operation->start <= timeline->host.started[operation->stream];
}

uint64_t timeline_stream_bit(uint64_t stream)
{
    return 1ULL << clock_index(stream);
}

VectorClock timeline_work_so_far(const Timeline *timeline, uint64_t streams)
{
    VectorClock work = {0};
    for (int i = 0; i < STREAM_CLOCKS; i++) {
        if (streams >> i & 1) {
            merge(&work, &timeline->streams[i]);
        }
    }
    return work;
}

void timeline_assume(Timeline *timeline, const VectorClock *work)
{
    merge(&timeline->streams[timeline_current(timeline)->stream], work);
    find_first_unordered(timeline);
}

void timeline_add_stream(Timeline *timeline, bool blocking)
{
    *ARENA_PUSH(&timeline->arena, timeline->is_blocking, timeline->stream_count) = blocking;
    if (timeline->stream_count < STREAM_CLOCKS) {
        take_clock(timeline, timeline->stream_count);
    }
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
