/*
 * Happens-before, within a launch. An access is stamped with the time; each synchronisation
 * advances it, and records up to when its participants now know of each other's accesses.
 *
 * Where the PTX model and what GPUs do differ, the order here is the more generous: a false report
 * would reject an honest kernel. docs/reference/virtual-gpu.md lists those places. What the model promises is
 * kept too, so that a kernel which relies on more is named as unchecked.
 */
#ifndef KERNVET_VGPU_CHECKERS_ORDER_H
#define KERNVET_VGPU_CHECKERS_ORDER_H

#include "vgpu/checkers/dependent.h"
#include "vgpu/checkers/profile.h"
#include "vgpu/checkers/suspects.h"

/* What a fence published, or the union of two such things. Never changed once made. */
typedef struct Knowledge Knowledge;

typedef struct ProxyFences ProxyFences;

typedef struct {
    uint32_t known[MAX_BLOCK_WARPS]; /* each warp's accesses before this time are ordered */
    uint32_t arrival;                /* at a barrier that it did not wait at */
    uint32_t (*lanes)[WARP_LANES];   /* as `known`, between lanes, after a partial sync */
    uint32_t synced;                 /* its lanes last met at more than a shuffle or a vote */
    const Knowledge *acquired;
    const Knowledge *promised; /* the part of that which came by an acquire, or before a fence */
    const Knowledge *released; /* what its next strong write publishes */
    LaneMask waited;           /* known to come after a griddepcontrol.wait */
    ProxyFences *proxy_fences;
} WarpOrder;

struct BlockOrder {
    uint32_t start;
    uint32_t barrier; /* the time of the last barrier of the whole block */
    bool triggered;   /* it has let dependent launches start */
    Shadow shared;
    WarpOrder warps[MAX_BLOCK_WARPS];
};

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
    Arena arena;        /* of the launch */
    Map locations;      /* host address to the Knowledge that a strong read acquires there */
    Search searches[2]; /* of what is acquired, and of what is promised */
    bool stepped;       /* each instruction is announced */
    bool has_wgmma;
    bool has_read_wait;     /* cp.async.bulk.wait_group.read */
    bool irreversible;      /* the launch cannot be replayed */
    uint32_t forget_before; /* accesses to global memory before this can race with nothing more */
    const bool *unbounded;  /* see locals.h */
    uint32_t global_proxy_fence; /* the time of the last */
    Dependents dependents;
    Suspects suspects;
    const Suspects *followed; /* in a replay, which checks nothing else */
    const Race *used;         /* what a replay found */
    Error warning;            /* the first race that is only a warning */
    UncheckedSet unchecked;
    bool touched_mapped; /* pinned or managed memory, in this launch */
};

void order_end_launch(Observer *observer);
void order_block_start(Block *block);
void order_block_destroy(Block *block);

static inline WarpOrder *order_of(const Warp *warp)
{
    return &warp->block->order->warps[warp->index];
}

static inline uint32_t order_tick(const Block *block)
{
    return ++block->launch->observer->timeline->now;
}

/* Of what a lane does now, with no flags. */
static inline Stamp order_stamp(const Warp *warp, const Instruction *instruction, unsigned lane)
{
    return (Stamp){warp->launch->observer->timeline->now,
                   (uint32_t)(warp->block->number * MAX_BLOCK_THREADS) + thread_number(warp, lane),
                   (uint32_t)(instruction - warp->launch->program->code) << STAMP_FLAG_BITS};
}

/* Whether something that a warp has acquired tells of an access. */
bool order_knows(const Warp *warp, const Knowledge *knowledge, Stamp earlier);

/* For an access that precedes what a lane does now: whether the PTX model says so too. */
bool order_is_promised(const Warp *warp, unsigned lane, Stamp earlier);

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
    return order->acquired && order_knows(warp, order->acquired, earlier);
}

/* A strong read or write at a host address. A relaxed read is not `promised` to acquire. */
void order_acquire(Warp *warp, const void *location, bool promised);
void order_release(Warp *warp, const void *location, bool keeps_earlier);

#endif
