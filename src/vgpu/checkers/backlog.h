/*
 * Accesses that are known to race with nothing earlier, and have not been entered in a shadow's
 * cells. Most are ordered before anything else touches their bytes, and are then dropped for
 * nothing. Whoever is about to use the cells settles the backlog first.
 *
 * It has two parts. Reads wait one instruction at a time, since most memory is only read between
 * two barriers, or in one launch. A whole launch that has passed the screen (screen.h) waits as a
 * few footprints, which are older than all those reads.
 */
#ifndef KERNVET_VGPU_CHECKERS_BACKLOG_H
#define KERNVET_VGPU_CHECKERS_BACKLOG_H

#include "vgpu/checkers/byte_set.h"
#include "vgpu/checkers/shadow.h"
#include "vgpu/exec/events.h"
#include "vgpu/exec/timeline.h"

struct DeferredRead {
    Stamp stamp; /* of lane 0 */
    uint32_t lanes;
    uint32_t size;
    uint64_t base; /* of the offsets */
    uint32_t offsets[WARP_LANES];
};

/* The bytes of an allocation that one source line of a launch has accessed in one way. */
struct Footprint {
    Footprint *next;
    Operation operation;
    Stamp stamp; /* of the launch's start, and of no thread */
    AccessKind kind;
    bool is_only_possible; /* see observe_possible_read */
    ByteSet bytes;
};

/* False if there may be no more reads, for memory of `extent` bytes. */
bool backlog_grow(Backlog *backlog, uint64_t extent);

/* Room for a read, or NULL. What is older than `forget_before` precedes all that is to come. */
static inline DeferredRead *backlog_add_read(Backlog *backlog, uint64_t extent,
                                             uint32_t forget_before)
{
    if (backlog->read_count > 0 &&
        backlog->reads[backlog->read_count - 1].stamp.time < forget_before) {
        backlog->read_count = 0;
    }
    bool has_room = backlog->read_count < backlog->read_capacity || backlog_grow(backlog, extent);
    return has_room ? &backlog->reads[backlog->read_count++] : NULL;
}

/* Takes over a list of footprints of the timeline's current operation. False without memory. */
bool backlog_add_footprints(Shadow *shadow, Footprint *list, const Timeline *timeline,
                            uint32_t forget_before);

static inline bool backlog_is_empty(const Backlog *backlog)
{
    return backlog->read_count == 0 && !backlog->footprints;
}

/* Enters what may still matter in the cells, which must exist. False without memory. */
bool backlog_settle(Shadow *shadow, const Timeline *timeline, uint32_t forget_before);

void footprints_free(Footprint *list);
void backlog_free(Backlog *backlog);

#endif
