#include "vgpu/exec/deferred.h"

#include "vgpu/exec/cluster.h"

#include <stdlib.h>
#include <string.h>

/* Operations of different sizes, one after another, oldest first. */
typedef struct {
    char *bytes;
    size_t used;
    size_t capacity;
} Queue;

struct DeferredWork {
    Arena arena;
    Queue at_barriers;
    Queue in_order;
    struct {
        Queue queue;
        uint32_t commits[DEFERRED_KINDS][WARP_LANES];
    } warps[MAX_BLOCK_WARPS];
};

/* What a wait for groups is for. */
typedef struct {
    LaneMask lanes;
    DeferredKind kind;
    uint32_t commits; /* of each of the lanes */
    int64_t groups_left;
} Wait;

static DeferredWork *work_of(Block *block)
{
    if (!block->deferred) {
        block->deferred = allocate_zeroed(sizeof *block->deferred);
    }
    return block->deferred;
}

void deferred_free(Block *block)
{
    if (block->deferred) {
        arena_free(&block->deferred->arena);
        free(block->deferred);
        block->deferred = NULL;
    }
}

static void append(Arena *arena, Queue *queue, Deferred *operation, size_t size)
{
    if (queue->used + size > queue->capacity) {
        queue->capacity = 2 * (queue->used + size);
        char *grown = arena_allocate(arena, queue->capacity);
        queue->bytes = queue->used ? memcpy(grown, queue->bytes, queue->used) : grown;
    }
    operation->size = (uint16_t)size;
    memcpy(queue->bytes + queue->used, operation, size);
    queue->used += size;
}

/* Of some lanes, those that have committed as often as the first; nearly always all. */
static LaneMask lanes_in_step(const uint32_t commits[WARP_LANES], LaneMask lanes)
{
    if (memcmp(commits, commits + 1, (WARP_LANES - 1) * sizeof *commits) == 0) {
        return lanes;
    }
    LaneMask in_step = 0;
    FOR_EACH_LANE (lane, lanes) {
        in_step |= (LaneMask)(commits[lane] == commits[first_lane(lanes)]) << lane;
    }
    return in_step;
}

void deferred_add(Warp *warp, LaneMask lanes, DeferredKind kind, Deferred *operation, size_t size)
{
    DeferredWork *work = work_of(warp->block);
    const uint32_t *commits = work->warps[warp->index].commits[kind];
    operation->kind = (uint8_t)kind;
    for (; lanes; lanes &= ~operation->lanes) {
        operation->lanes = lanes_in_step(commits, lanes);
        operation->awaited_by = commits[first_lane(lanes)];
        append(&work->arena, &work->warps[warp->index].queue, operation, size);
    }
}

void deferred_add_at_barrier(Block *block, uint32_t barrier, Deferred *operation, size_t size)
{
    DeferredWork *work = work_of(block);
    operation->awaited_by = barrier;
    append(&work->arena, &work->at_barriers, operation, size);
}

void deferred_add_in_order(Block *block, uint32_t barrier, Deferred *operation, size_t size)
{
    DeferredWork *work = work_of(block);
    operation->awaited_by = barrier;
    append(&work->arena, &work->in_order, operation, size);
}

void deferred_commit(Warp *warp, LaneMask lanes, DeferredKind kind)
{
    uint32_t *commits = work_of(warp->block)->warps[warp->index].commits[kind];
    FOR_EACH_LANE (lane, lanes) {
        commits[lane]++;
    }
}

static LaneMask lanes_due(const Wait *wait, const Deferred *operation)
{
    bool is_due = operation->kind == wait->kind &&
                  (int64_t)(wait->commits - operation->awaited_by) > wait->groups_left;
    return is_due ? operation->lanes & wait->lanes : 0;
}

static bool complete(Warp *warp, unsigned lane, const Deferred *operation)
{
    warp->is_completing = true;
    bool completed = operation->complete(warp, lane, operation);
    warp->is_completing = false;
    return completed;
}

static bool complete_due(Warp *warp, Queue *queue, const Wait *wait)
{
    size_t kept = 0;
    bool completed = true;
    for (size_t at = 0, size = 0; at < queue->used; at += size) {
        Deferred *operation = (Deferred *)(queue->bytes + at);
        size = operation->size;
        LaneMask due = lanes_due(wait, operation);
        LaneMask left = operation->lanes & ~due;
        if (due) {
            operation->lanes = due;
            completed = completed && complete(warp, first_lane(due), operation);
        }
        if (left) {
            operation->lanes = left;
            memmove(queue->bytes + kept, operation, size);
            kept += size;
        }
    }
    queue->used = kept;
    return completed;
}

bool deferred_wait(Warp *warp, LaneMask lanes, DeferredKind kind, int64_t groups_left)
{
    __auto_type own = &work_of(warp->block)->warps[warp->index];
    bool completed = true;
    while (lanes && completed) {
        Wait wait = {lanes_in_step(own->commits[kind], lanes), kind,
                     own->commits[kind][first_lane(lanes)], groups_left};
        completed = complete_due(warp, &own->queue, &wait);
        lanes &= ~wait.lanes;
    }
    return completed;
}

static const Deferred *find_awaited(const Queue *queue, uint32_t barrier)
{
    for (size_t at = 0; at < queue->used;) {
        const Deferred *operation = (const Deferred *)(queue->bytes + at);
        if (operation->awaited_by == barrier) {
            return operation;
        }
        at += operation->size;
    }
    return NULL;
}

const Deferred *deferred_at_barrier(const Block *block, uint32_t barrier)
{
    return block->deferred ? find_awaited(&block->deferred->at_barriers, barrier) : NULL;
}

/* Completes a stretch of a queue's operations, and removes them. */
static bool complete_stretch(Warp *warp, unsigned lane, Queue *queue, size_t begin, size_t end)
{
    bool completed = true;
    for (size_t at = begin; at < end && completed;) {
        Deferred *operation = (Deferred *)(queue->bytes + at);
        operation->awaited_by = 0; /* it is no longer in flight */
        completed = complete(warp, lane, operation);
        at += operation->size;
    }
    memmove(queue->bytes + begin, queue->bytes + end, queue->used - end);
    queue->used -= end - begin;
    return completed;
}

static size_t end_of(const Queue *queue, const Deferred *operation)
{
    return (size_t)((const char *)operation - queue->bytes) + operation->size;
}

bool deferred_advance_barrier(Warp *warp, unsigned lane, uint32_t barrier)
{
    const Deferred *copy = deferred_at_barrier(warp->block, barrier);
    if (copy) {
        Queue *queue = &warp->block->deferred->at_barriers;
        size_t end = end_of(queue, copy);
        return complete_stretch(warp, lane, queue, end - copy->size, end);
    }
    const Cluster *cluster = warp->block->cluster;
    for (uint32_t rank = 0; rank < cluster->size; rank++) {
        DeferredWork *work = cluster->blocks[rank]->deferred;
        const Deferred *arrival = work ? find_awaited(&work->in_order, barrier) : NULL;
        if (arrival) {
            return complete_stretch(warp, lane, &work->in_order, 0,
                                    end_of(&work->in_order, arrival));
        }
    }
    return false;
}

const Deferred *deferred_pending(const Warp *warp, LaneMask lanes, DeferredKind kind)
{
    const DeferredWork *work = warp->block->deferred;
    const Queue *queue = work ? &work->warps[warp->index].queue : NULL;
    for (size_t at = 0; queue && at < queue->used;) {
        const Deferred *operation = (const Deferred *)(queue->bytes + at);
        if (operation->kind == kind && (lanes & operation->lanes)) {
            return operation;
        }
        at += operation->size;
    }
    return NULL;
}

const Instruction *run_commit_group(Warp *warp, const Instruction *instruction)
{
    deferred_commit(warp, warp->mask, instruction->deferred_kind);
    return instruction + 1;
}

const Instruction *run_wait_group(Warp *warp, const Instruction *instruction)
{
    return deferred_wait(warp, warp->mask, instruction->deferred_kind, instruction->groups_left)
               ? instruction + 1
               : warp->end;
}
