/*
 * Happens-before, within a launch. An access is stamped with the time; each synchronisation
 * advances it, and records up to when its participants now know of each other's accesses.
 *
 * Where the PTX model and what GPUs do differ, the order here is the more generous: a false report
 * would reject an honest kernel. The manual lists those places. What the model promises is
 * kept too, so that a kernel which relies on more is named as unchecked.
 *
 * What tcgen05 hands to the tensor core is stamped as if another block did it, with a ticket of its
 * own. So no barrier tells of it, and only a commit publishes it.
 */
#ifndef KERNVET_VGPU_CHECKERS_ORDER_H
#define KERNVET_VGPU_CHECKERS_ORDER_H

#include "vgpu/checkers/observer.h"

typedef struct ProxyFences ProxyFences;
typedef struct Overwrites Overwrites;

typedef struct {
    uint32_t known[MAX_BLOCK_WARPS]; /* each warp's accesses before this time are ordered */
    uint32_t arrival;                /* at a barrier that it did not wait at */
    uint32_t met; /* it last came to a barrier for some warps, or to the cluster's */
    uint32_t (*lanes)[WARP_LANES]; /* as `known`, between lanes, after a partial sync */
    uint32_t synced;               /* its lanes last met at more than a shuffle or a vote */
    const Knowledge *acquired;
    const Knowledge *promised; /* the part of that which came by an acquire, or before a fence */
    const Knowledge *released; /* what its next strong write publishes */
    LaneMask waited;           /* known to come after a griddepcontrol.wait */
    const Instruction *unfenced_init; /* of an mbarrier, since its last fence */
    ProxyFences *proxy_fences;
} WarpOrder;

/*
 * A stamp has room for only so many blocks, and a grid may have far more. So a block is known by a
 * ticket, which it draws as it starts. If a launch runs more blocks than there are tickets, they
 * are used again, and its order is named as unchecked.
 */
enum { TICKET_COUNT = (1ULL << 32) / MAX_BLOCK_THREADS };

struct BlockOrder {
    uint32_t ticket;
    uint32_t tensor_ticket; /* of its tensor core */
    uint32_t start;
    uint32_t barrier; /* the time of the last barrier of the whole block */
    bool triggered;   /* it has let dependent launches start */
    Shadow shared;
    Overwrites *overwrites; /* or NULL; see overwrites.h */
    WarpOrder warps[MAX_BLOCK_WARPS];
};

void order_end_launch(Observer *observer);
void order_block_start(Block *block);
void order_block_destroy(Block *block);

/* The number in the grid of the block that made an access in this launch. */
uint64_t order_block_of(const Observer *observer, Stamp stamp);

static inline uint32_t order_first_thread(const Block *block)
{
    return block->order->ticket * MAX_BLOCK_THREADS;
}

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
                   order_first_thread(warp->block) + thread_number(warp, lane),
                   (uint32_t)(instruction - warp->launch->program->code) << STAMP_FLAG_BITS};
}

/* The same stamp for the tensor core, which makes the access on the thread's behalf. */
static inline Stamp order_detach(const Block *block, Stamp stamp)
{
    stamp.thread =
        block->order->tensor_ticket * MAX_BLOCK_THREADS + stamp.thread % MAX_BLOCK_THREADS;
    return stamp;
}

/* What a warp knew at a fence that orders more than its own accesses. */
typedef struct {
    uint32_t first_thread; /* of its block */
    uint32_t known[MAX_BLOCK_WARPS];
    const Knowledge *acquired;
} Recollection;

void order_recollect(const Warp *warp, Recollection *recollection);
bool order_recalls(const Warp *asker, const Recollection *recollection, Stamp earlier);

/* Whether something that a warp has acquired tells of an access. */
bool order_knows(const Warp *warp, const Knowledge *knowledge, Stamp earlier);

/* For an access that precedes what a lane does now: whether the PTX model says so too. */
bool order_is_promised(const Warp *warp, unsigned lane, Stamp earlier);

/* Whether an access of this launch happens before whatever a lane does now. */
static inline bool order_precedes(const Warp *warp, unsigned lane, Stamp earlier)
{
    const BlockOrder *block = warp->block->order;
    const WarpOrder *order = &block->warps[warp->index];
    uint32_t thread = earlier.thread - order_first_thread(warp->block);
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

/* Of the memory that a touch is in, which must be global or shared. */
static inline Shadow *order_shadow(const Touch *touch)
{
    return touch->region
               ? &ledger_record(&touch->warp->launch->observer->ledger, touch->region)->shadow
               : &touch->owner->order->shared;
}

#endif
