/*
 * Happens-before between launches and copies. They all run at once, in the order of the calls; the
 * timeline records which of them streams and events really order, so that a missing wait shows as
 * a race.
 */
#ifndef KERNVET_VGPU_EXEC_TIMELINE_H
#define KERNVET_VGPU_EXEC_TIMELINE_H

#include "vgpu/ir/program.h"

/* Streams beyond this many take turns with the clocks. Stream 0 is the default. */
enum { STREAM_CLOCKS = 64 };

/* For each stream, the start of its last operation that is known to be complete. */
typedef struct {
    uint32_t started[STREAM_CLOCKS];
} VectorClock;

typedef struct {
    uint32_t start;
    uint32_t stream;
    const Program *program; /* NULL for a copy or a memset */
} Operation;

/* Starts as all zeros. */
typedef struct {
    uint32_t now;
    VectorClock host;
    VectorClock streams[STREAM_CLOCKS];
    bool non_blocking[STREAM_CLOCKS];
    uint64_t holders[STREAM_CLOCKS]; /* the stream that last used each clock */
    bool *is_blocking;               /* of each stream after the default */
    size_t stream_count;
    bool is_incomplete; /* it has had to order work that nothing really does */
    Arena arena;
    Operation *pending; /* since the last device-wide wait, the current one last */
    size_t pending_count;
    uint32_t start;          /* of the current operation */
    uint32_t ordered_before; /* every access before this time precedes the current operation */
} Timeline;

void timeline_begin(Timeline *timeline, uint64_t stream, const Program *program);

/* A point in a stream that later work may or may not come after. It touches no memory. */
Operation timeline_mark(Timeline *timeline, uint64_t stream);

/* The earlier operation that was running at a time, if nothing orders it before the current one. */
const Operation *timeline_concurrent(const Timeline *timeline, uint32_t time);

const Operation *timeline_current(const Timeline *timeline);
bool timeline_is_awaited(const Timeline *timeline, const VectorClock *work);
bool timeline_host_has_waited(const Timeline *timeline, const Operation *operation);

/* A set of streams is these bits together. */
uint64_t timeline_stream_bit(uint64_t stream);
VectorClock timeline_work_so_far(const Timeline *timeline, uint64_t streams);

/* Makes the current operation follow some work. This is for a copy of the timeline. */
void timeline_assume(Timeline *timeline, const VectorClock *work);

/* Streams are numbered from 1, in the order in which they are added. */
void timeline_add_stream(Timeline *timeline, bool blocking);
VectorClock timeline_record(Timeline *timeline, uint64_t stream);
void timeline_stream_waits(Timeline *timeline, uint64_t stream, const VectorClock *event);
void timeline_host_waits(Timeline *timeline, const VectorClock *event);
void timeline_host_waits_for_all(Timeline *timeline);

#endif
