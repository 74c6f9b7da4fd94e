/*
 * Happens-before, within a launch. An access is stamped with the time; each synchronisation
 * advances it, and records up to when its participants now know of each other's accesses.
 *
 * Where the PTX model and what GPUs do differ, the order here is the more generous: a false report
 * would reject an honest kernel. docs/virtual-gpu.md lists those places.
 */
#ifndef KERNVET_VGPU_CHECKERS_ORDER_H
#define KERNVET_VGPU_CHECKERS_ORDER_H

#include "vgpu/checkers/profile.h"
#include "vgpu/checkers/timeline.h"

/* What a fence published, or the union of two such things. Never changed once made. */
typedef struct Knowledge Knowledge;

typedef struct {
    uint32_t known[MAX_BLOCK_WARPS]; /* each warp's accesses before this time are ordered */
    uint32_t arrival;                /* at a barrier that it did not wait at */
    uint32_t (*lanes)[WARP_LANES];   /* as `known`, between lanes, after a partial sync */
    const Knowledge *acquired;
    const Knowledge *released; /* what its next strong write publishes */
} WarpOrder;

struct BlockOrder {
    uint32_t start;
    uint32_t barrier; /* the time of the last barrier of the whole block */
    Shadow shared;
    WarpOrder warps[MAX_BLOCK_WARPS];
};

typedef struct {
    uint64_t key; /* 0 for an empty entry */
    void *value;
} MapEntry;

typedef struct {
    MapEntry *entries;
    size_t capacity;
    size_t count;
} Map;

/* A search through one Knowledge, kept so that the next question about it goes on from here. */
typedef struct {
    const Knowledge *root;
    uint64_t asker;
    uint32_t generation;
    const Knowledge **pending; /* a heap, with the newest on top */
    size_t pending_count;
    size_t pending_capacity;
    Map blocks;
} Search;

struct Observer {
    bool traces;      /* follow data flow */
    Profile *profile; /* or NULL; needs `traces` */
    FlowFindings flow;
    Timeline *timeline;
    Arena arena;   /* of the launch */
    Map locations; /* host address to the Knowledge that a strong read acquires there */
    Search search;
    Error warning; /* the first race that is only a warning */
    UncheckedSet unchecked;
};

void order_end_launch(Observer *observer);
void order_block_start(Block *block);
void order_block_destroy(Block *block);

bool order_is_acquired(const Warp *warp, Stamp earlier);

/* Whether an access of this launch happens before whatever a lane does now. */
static inline bool order_precedes(const Warp *warp, unsigned lane, Stamp earlier)
{
    const BlockOrder *block = warp->block->order;
    const WarpOrder *order = &block->warps[warp->index];
    uint32_t thread = earlier.thread - (uint32_t)(warp->block->number * MAX_BLOCK_THREADS);
    if (thread < MAX_BLOCK_THREADS &&
        (earlier.time < block->barrier || thread == thread_number(warp, lane) ||
         earlier.time < order->known[thread / WARP_LANES] ||
         (thread / WARP_LANES == warp->index && order->lanes &&
          earlier.time < order->lanes[lane][thread % WARP_LANES]))) {
        return true;
    }
    return order->acquired && order_is_acquired(warp, earlier);
}

/* A strong read or write at a host address. */
void order_acquire(Warp *warp, const void *location);
void order_release(Warp *warp, const void *location, bool keeps_earlier);

#endif
