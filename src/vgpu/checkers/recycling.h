/*
 * PyTorch keeps a freed tensor's memory for the stream that allocated it, and gives it to that
 * stream's next tensors at once. It waits for other streams only if record_stream named them.
 *
 * Here no memory is given out twice, so that bounds stay exact. Instead, the first use of a later
 * tensor of that stream is checked as if it overwrote the freed one.
 */
#ifndef KERNVET_VGPU_CHECKERS_RECYCLING_H
#define KERNVET_VGPU_CHECKERS_RECYCLING_H

#include "vgpu/checkers/ledger.h"
#include "vgpu/exec/timeline.h"

typedef struct {
    uint64_t address;
    uint64_t serial;     /* of the last allocation before it was freed */
    VectorClock awaited; /* the work of its recorded streams */
} FreedTensor;

/* Starts as all zeros. */
typedef struct {
    Arena arena;
    FreedTensor *freed;
    size_t count;
    uint64_t serial;
} Recycling;

void recycling_allocate(Recycling *recycling, CachedTensor *tensor, uint64_t stream);
void recycling_record(CachedTensor *tensor, uint64_t stream);
void recycling_free(Recycling *recycling, const Timeline *timeline, const Ledger *ledger,
                    const Region *tensor);

/* The timeline's current operation uses the region. False if that may spoil other work. */
bool recycling_check(Recycling *recycling, const Timeline *timeline, const Ledger *ledger,
                     const Region *region, Error *error);
void recycling_forget(Recycling *recycling);

#endif
