/*
 * A programmatic dependent launch may start while the kernel before it in its stream is running.
 * That kernel's writes reach a thread only after griddepcontrol.wait: its own, or that of a thread
 * that it is ordered after. Until then, its accesses race with that kernel's as with another
 * stream's. The overlap reaches further back through kernels that let their dependents start
 * before they themselves have waited.
 */
#ifndef KERNVET_VGPU_CHECKERS_DEPENDENT_H
#define KERNVET_VGPU_CHECKERS_DEPENDENT_H

#include "vgpu/checkers/shadow.h"
#include "vgpu/exec/events.h"
#include "vgpu/exec/timeline.h"

/* What one launch means to a dependent that follows it. */
typedef struct {
    uint32_t start;
    uint32_t overlap_from; /* the start of the earliest kernel that may run beside it */
    bool triggers;         /* it executed launch_dependents */
    bool holds;            /* one of its blocks waited before it did so */
} Dependency;

typedef struct {
    Dependency streams[STREAM_CLOCKS]; /* the last launch of each */
    Dependency *current;
    bool overlaps_reads; /* else its predecessor's threads have ended when it starts */
    Stamp *waits;        /* one for each warp that has waited; in the launch's arena */
    size_t wait_count;
} Dependents;

void dependent_begin_launch(const Launch *launch);

/* Whether an access of an earlier launch in the stream may not be over for a lane. */
bool dependent_overlaps(const Warp *warp, unsigned lane, Stamp earlier, bool earlier_writes);

/* The kernel that was running at a time, if the current launch may overlap it. */
const Operation *dependent_predecessor(const Observer *observer, uint32_t time);

#endif
