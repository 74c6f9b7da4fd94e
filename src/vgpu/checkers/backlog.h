/*
 * Accesses that are known to race with nothing earlier, and have not been entered in a shadow's
 * cells. Most are ordered before anything else touches their bytes, and are then dropped for
 * nothing. Whoever is about to use the cells settles the backlog first.
 *
 * Reads wait here, one instruction at a time, since most memory is only read between two barriers,
 * or in one launch. So do writes to shared memory, while the few accesses since the last barrier
 * plainly keep apart. A whole launch that has passed the screen (screen.h) waits as a few
 * footprints, which are older than all those accesses. Accesses to global memory are dropped only
 * once the host has waited for them.
 */
#ifndef KERNVET_VGPU_CHECKERS_BACKLOG_H
#define KERNVET_VGPU_CHECKERS_BACKLOG_H

#include "vgpu/checkers/byte_set.h"
#include "vgpu/checkers/shadow.h"
#include "vgpu/exec/events.h"
#include "vgpu/exec/timeline.h"

/* From the least byte of an instruction's lanes to the greatest. */
typedef struct {
    uint32_t start;
    uint32_t end;    /* 0 until the span has been found */
    uint32_t origin; /* if lane i is at origin + i * size; else NO_ORIGIN */
} Span;

#define NO_ORIGIN UINT32_MAX

struct DeferredAccess {
    Stamp stamp;              /* of lane 0 */
    uint32_t harmless_before; /* anything older precedes it */
    uint32_t lanes;
    uint32_t size;
    bool writes;
    Span span;
    uint64_t base; /* of the offsets */
    uint32_t offsets[WARP_LANES];
};

/* The bytes of an allocation that one source line of a launch has accessed in one way. */
struct Footprint {
    Footprint *next;
    Operation operation;
    Stamp stamp; /* of the launch's start, and of no thread */
    uint32_t harmless_before;
    AccessKind kind;
    bool is_only_possible; /* see observe_possible_read */
    ByteSet bytes;
};

static inline void backlog_empty(Backlog *backlog)
{
    backlog->count = backlog->last_write = 0;
}

/* False if there may be no more accesses, for memory of `extent` bytes. */
bool backlog_grow(Backlog *backlog, uint64_t extent);

/*
 * Room for an access, which counts only once `count` is raised; or NULL. What is older than
 * `forget_before` precedes all that is to come.
 */
static inline DeferredAccess *backlog_room(Backlog *backlog, uint64_t extent,
                                           uint32_t forget_before)
{
    if (backlog->count > 0 && backlog->accesses[backlog->count - 1].stamp.time < forget_before) {
        backlog_empty(backlog);
    }
    bool has_room = backlog->count < backlog->capacity || backlog_grow(backlog, extent);
    return has_room ? &backlog->accesses[backlog->count] : NULL;
}

/*
 * For shared memory: whether the access in that room is sure to conflict neither with itself nor
 * with those before it. `is_contiguous` is the touch's.
 */
bool backlog_keeps_apart(Backlog *backlog, bool is_contiguous);

/* Takes over a list of footprints of the timeline's current operation. False without memory. */
bool backlog_add_footprints(Shadow *shadow, Footprint *list, const Timeline *timeline,
                            uint32_t forget_before);

static inline bool backlog_is_empty(const Backlog *backlog)
{
    return backlog->count == 0 && !backlog->footprints;
}

/* Enters what may still matter in the cells, which must exist. False without memory. */
bool backlog_settle(Shadow *shadow, const Timeline *timeline, uint32_t forget_before);

void footprints_free(Footprint *list);
void backlog_free(Backlog *backlog);

#endif
