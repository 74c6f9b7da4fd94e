#include "vgpu/checkers/order.h"

#include "vgpu/checkers/unset.h"
#include "vgpu/exec/cluster.h"

#include <stdlib.h>
#include <sys/param.h>

/* What a fence published, or the union of two such things. Never changed once made. */
struct Knowledge {
    const Knowledge *parts[2];
    uint32_t *times; /* for each warp of `block`; NULL in a mere union */
    uint64_t block;  /* its ticket */
    uint32_t made;   /* it can tell of no access from this time on */
    bool block_scope;
    bool is_relaxed; /* its own `times` are not promised */
    uint32_t warp;   /* that fenced */
    LaneMask
        lanes; /* of that warp; of its other lanes, only accesses before `synced` are promised */
    uint32_t synced;
    uint32_t *visited; /* for each kind of search, the generation that last came by */
};

typedef struct {
    uint32_t generation;
    uint32_t times[MAX_BLOCK_WARPS];
    const Knowledge *newest[MAX_BLOCK_WARPS]; /* each warp's own last fence */
} Found;

typedef enum { SEARCH_ACQUIRED, SEARCH_PROMISED, SEARCH_KINDS } SearchKind;

static Knowledge *knowledge_create(Observer *observer, const Knowledge *first,
                                   const Knowledge *second)
{
    Knowledge *knowledge = ARENA_NEW(&observer->arena, Knowledge, 1);
    observer->knowledge_count++;
    *knowledge = (Knowledge){.parts = {first, second},
                             .made = MAX(first ? first->made : 0, second ? second->made : 0),
                             .visited = ARENA_NEW(&observer->arena, uint32_t, SEARCH_KINDS)};
    return knowledge;
}

static bool includes(const Knowledge *whole, const Knowledge *part)
{
    return !part || whole == part ||
           (whole && (whole->parts[0] == part || whole->parts[1] == part));
}

static const Knowledge *join(Observer *observer, const Knowledge *older, const Knowledge *newer)
{
    if (includes(older, newer)) {
        return older;
    }
    return includes(newer, older) ? newer : knowledge_create(observer, older, newer);
}

void order_end_launch(Observer *observer)
{
    arena_free(&observer->arena);
    observer->blocks = NULL;
    observer->block_count = observer->knowledge_count = 0;
    observer->locations = (Map){0};
    memset(observer->searches, 0, sizeof observer->searches);
    observer->suspects = (Suspects){0};
    observer->undo = (Undo){0};
    observer->tensor_maps = (TensorMaps){0};
}

static uint32_t draw_ticket(Block *block)
{
    Observer *observer = block->launch->observer;
    /* A screen compares no stamp with another block's, but for those of one cluster. */
    if (observer->block_count == TICKET_COUNT && !observer->screener) {
        unchecked_add(&observer->unchecked, UNCHECKED_MEMORY_ORDER);
    }
    uint32_t ticket = observer->block_count % TICKET_COUNT;
    *ARENA_PUSH(&observer->arena, observer->blocks, observer->block_count) =
        (BlockStart){block->number, block->order->start};
    return ticket;
}

uint64_t order_block_of(const Observer *observer, Stamp stamp)
{
    size_t index = stamp.thread / MAX_BLOCK_THREADS;
    while (index + TICKET_COUNT < observer->block_count &&
           observer->blocks[index + TICKET_COUNT].time <= stamp.time) {
        index += TICKET_COUNT;
    }
    return observer->blocks[index].number;
}

/* What an earlier block left in this storage is older than the start, and so means nothing. */
void order_block_start(Block *block)
{
    block->order = block->order ? block->order : allocate_zeroed(sizeof *block->order);
    block->order->start = block->order->barrier = order_tick(block);
    shadow_clear(&block->order->shared);
    block->order->triggered = false;
    block->order->ticket = draw_ticket(block);
    if (block->launch->observer->has_tensor_memory) {
        block->order->tensor_ticket = draw_ticket(block);
    }
    for (uint32_t i = 0; i < block->warp_count; i++) {
        WarpOrder *order = &block->order->warps[i];
        order->acquired = order->promised = order->released = NULL;
        order->waited = 0;
        order->unfenced_init = NULL;
    }
}

void order_block_destroy(Block *block)
{
    if (block->order) {
        shadow_free(&block->order->shared);
        free(block->order);
    }
}

static void merge_times(uint32_t *times, const uint32_t *other)
{
    for (int i = 0; i < MAX_BLOCK_WARPS; i++) {
        times[i] = MAX(times[i], other[i]);
    }
}

void observe_barrier_arrival(Warp *warp)
{
    order_of(warp)->arrival = order_of(warp)->met = order_tick(warp->block);
}

/* Acquiring and promising nearly always agree, and then share their Knowledge. */
static void learn(Observer *observer, WarpOrder *order, const Knowledge *acquired,
                  const Knowledge *promised)
{
    bool agree = order->acquired == order->promised && acquired == promised;
    order->acquired = join(observer, order->acquired, acquired);
    order->promised = agree ? order->acquired : join(observer, order->promised, promised);
}

void observe_barrier(Block *block, uint32_t counted, uint32_t waited, uint32_t passed)
{
    Observer *observer = block->launch->observer;
    WarpOrder *warps = block->order->warps;
    uint32_t now = order_tick(block);
    bool whole = !passed && lane_count(counted) == block->warp_count;
    block->is_quiet = false;
    unset_review(block);
    if (whole && observer->knowledge_count == 0) { /* as in most kernels */
        block->order->barrier = now;
        return;
    }
    WarpOrder shared = {0};
    FOR_EACH_LANE (index, counted) {
        learn(observer, &shared, warps[index].acquired, warps[index].promised);
        shared.released = join(observer, shared.released, warps[index].released);
        if (!whole) {
            merge_times(shared.known, warps[index].known);
        }
    }
    FOR_EACH_LANE (index, whole ? 0 : counted) {
        shared.known[index] =
            MAX(shared.known[index], passed >> index & 1 ? warps[index].arrival : now);
    }
    FOR_EACH_LANE (index, waited) {
        warps[index].acquired = shared.acquired;
        warps[index].promised = shared.promised;
        warps[index].released = shared.released;
        warps[index].synced = warps[index].met = now;
        if (!whole) {
            merge_times(warps[index].known, shared.known);
        }
    }
    block->order->barrier = whole ? now : block->order->barrier;
}

void observe_warp_sync(Warp *warp, LaneMask lanes)
{
    observe_exchange(warp, lanes);
    order_of(warp)->synced = warp->launch->observer->timeline->now;
}

void observe_exchange(Warp *warp, LaneMask lanes)
{
    WarpOrder *order = order_of(warp);
    uint32_t now = order_tick(warp->block);
    if (lanes == warp->live) {
        order->known[warp->index] = now;
        return;
    }
    if (!order->lanes) {
        order->lanes =
            arena_allocate(&warp->launch->observer->arena, WARP_LANES * sizeof *order->lanes);
    }
    uint32_t shared[WARP_LANES] = {0};
    FOR_EACH_LANE (lane, lanes) {
        merge_times(shared, order->lanes[lane]);
        shared[lane] = now;
    }
    FOR_EACH_LANE (lane, lanes) {
        memcpy(order->lanes[lane], shared, sizeof shared);
    }
}

static Knowledge *make_fence(Warp *warp)
{
    Observer *observer = warp->launch->observer;
    WarpOrder *order = order_of(warp);
    Knowledge *knowledge = knowledge_create(observer, order->released, order->acquired);
    knowledge->block = warp->block->order->ticket;
    knowledge->warp = warp->index;
    knowledge->lanes = warp->mask == warp->live ? ALL_LANES : warp->mask;
    knowledge->synced = MAX(order->synced, warp->block->order->barrier);
    knowledge->times = ARENA_NEW(&observer->arena, uint32_t, MAX_BLOCK_WARPS);
    for (int i = 0; i < MAX_BLOCK_WARPS; i++) {
        knowledge->times[i] = MAX(order->known[i], warp->block->order->barrier);
    }
    knowledge->made = knowledge->times[warp->index] = order_tick(warp->block);
    order->released = knowledge;
    return knowledge;
}

void observe_fence(Warp *warp, bool block_scope)
{
    make_fence(warp)->block_scope = block_scope;
    order_of(warp)->unfenced_init = NULL;
}

void observe_relaxed_fence(Warp *warp)
{
    make_fence(warp)->is_relaxed = true;
}

/* The tensor core works in order, so it has also done what the warp knows others to have issued. */
const Knowledge *observe_commit(Warp *warp)
{
    observe_fence(warp, false);
    const Knowledge *fence = order_of(warp)->released;
    Knowledge *commit = knowledge_create(warp->launch->observer, fence, NULL);
    commit->block = warp->block->order->tensor_ticket;
    commit->times = fence->times;
    commit->lanes = ALL_LANES;
    return commit;
}

void observe_barrier_init(Warp *warp, const Instruction *instruction)
{
    order_of(warp)->unfenced_init = warp->block->cluster->size > 1 ? instruction : NULL;
}

void observe_init_fence(Warp *warp)
{
    observe_relaxed_fence(warp);
    order_of(warp)->unfenced_init = NULL;
}

void observe_cluster_arrival(Warp *warp, bool releases)
{
    WarpOrder *order = order_of(warp);
    if (releases) {
        observe_fence(warp, false);
        order->met = warp->launch->observer->timeline->now;
        return;
    }
    observe_relaxed_fence(warp);
    if (order->unfenced_init) {
        observer_doubt(warp, order->unfenced_init,
                       "no fence.mbarrier_init lies between this and a relaxed arrival at the "
                       "cluster's barrier, so other blocks are not promised to see it");
    }
}

void observe_acquiring_fence(Warp *warp)
{
    Observer *observer = warp->launch->observer;
    observer->tensor_maps.ordinary_fence = observer->timeline->now;
    order_of(warp)->promised = order_of(warp)->acquired;
}

void order_acquire(Warp *warp, const void *location, bool promised)
{
    Observer *observer = warp->launch->observer;
    const Knowledge *published = map_get(&observer->locations, (uintptr_t)location);
    learn(observer, order_of(warp), published, promised ? published : NULL);
}

void observe_signal_seen(Warp *warp, const void *place)
{
    order_acquire(warp, place, true);
}

void observe_signal(Warp *warp, const void *place)
{
    order_release(warp, place, true);
}

static void publish(Observer *observer, const void *location, const Knowledge *knowledge,
                    bool keeps_earlier)
{
    const Knowledge *earlier = map_get(&observer->locations, (uintptr_t)location);
    const Knowledge *published = join(observer, keeps_earlier ? earlier : NULL, knowledge);
    if (published != earlier) {
        map_put(&observer->arena, &observer->locations, (uintptr_t)location, (void *)published);
    }
}

void order_release(Warp *warp, const void *location, bool keeps_earlier)
{
    publish(warp->launch->observer, location, order_of(warp)->released, keeps_earlier);
}

void observe_signal_of(Warp *warp, const void *place, const Knowledge *knowledge)
{
    publish(warp->launch->observer, place, knowledge, true);
}

void observe_signal_copied(Warp *warp, const void *place, const void *other)
{
    Observer *observer = warp->launch->observer;
    publish(observer, place, other ? map_get(&observer->locations, (uintptr_t)other) : NULL, false);
}

static void search_push(Observer *observer, SearchKind kind, const Knowledge *knowledge)
{
    Search *search = &observer->searches[kind];
    if (!knowledge || knowledge->visited[kind] == search->generation) {
        return;
    }
    knowledge->visited[kind] = search->generation;
    if (search->pending_count == search->pending_capacity) {
        *ARENA_PUSH(&observer->arena, search->pending, search->pending_capacity) = NULL;
    }
    size_t at = search->pending_count++;
    for (; at > 0 && search->pending[(at - 1) / 2]->made < knowledge->made; at = (at - 1) / 2) {
        search->pending[at] = search->pending[(at - 1) / 2];
    }
    search->pending[at] = knowledge;
}

static const Knowledge *search_pop(Search *search)
{
    const Knowledge **heap = search->pending;
    const Knowledge *newest = heap[0];
    const Knowledge *last = heap[--search->pending_count];
    size_t at = 0;
    for (size_t child = 1; child < search->pending_count; at = child, child = 2 * at + 1) {
        child += child + 1 < search->pending_count && heap[child + 1]->made > heap[child]->made;
        if (heap[child]->made <= last->made) {
            break;
        }
        heap[at] = heap[child];
    }
    heap[at] = last;
    return newest;
}

static Found *found_for(Observer *observer, Search *search, uint64_t block)
{
    Found *found = map_get(&search->blocks, block + 1);
    if (!found) {
        found = ARENA_NEW(&observer->arena, Found, 1);
        map_put(&observer->arena, &search->blocks, block + 1, found);
    }
    if (found->generation != search->generation) {
        *found = (Found){.generation = search->generation};
    }
    return found;
}

static void take_in(Found *found, SearchKind kind, const Knowledge *fence)
{
    uint32_t own = found->times[fence->warp];
    merge_times(found->times, fence->times);
    if (kind == SEARCH_PROMISED && fence->lanes != ALL_LANES) {
        found->times[fence->warp] = MAX(own, fence->synced);
        found->newest[fence->warp] =
            found->newest[fence->warp] ? found->newest[fence->warp] : fence;
    }
}

static bool tells_of(const Found *found, Stamp earlier)
{
    uint32_t warp = earlier.thread % MAX_BLOCK_THREADS / WARP_LANES;
    const Knowledge *fence = found->newest[warp];
    return earlier.time < found->times[warp] || (fence && earlier.time < fence->made &&
                                                 (fence->lanes >> earlier.thread % WARP_LANES & 1));
}

static bool search_for(const Warp *warp, SearchKind kind, const Knowledge *root, Stamp earlier)
{
    Observer *observer = warp->launch->observer;
    Search *search = &observer->searches[kind];
    if (search->root != root || search->asker != warp->block->order->ticket) {
        search->root = root;
        search->asker = warp->block->order->ticket;
        search->generation++;
        search->pending_count = 0;
        search_push(observer, kind, root);
    }
    const Found *found = found_for(observer, search, earlier.thread / MAX_BLOCK_THREADS);
    while (!tells_of(found, earlier) && search->pending_count > 0 &&
           search->pending[0]->made > earlier.time) {
        const Knowledge *knowledge = search_pop(search);
        bool counts = (!knowledge->block_scope || knowledge->block == search->asker) &&
                      !(knowledge->is_relaxed && kind == SEARCH_PROMISED);
        if (knowledge->times && counts) {
            take_in(found_for(observer, search, knowledge->block), kind, knowledge);
        }
        search_push(observer, kind, knowledge->parts[0]);
        search_push(observer, kind, knowledge->parts[1]);
    }
    return tells_of(found, earlier);
}

bool order_knows(const Warp *warp, const Knowledge *knowledge, Stamp earlier)
{
    return search_for(warp, SEARCH_ACQUIRED, knowledge, earlier);
}

void order_recollect(const Warp *warp, Recollection *recollection)
{
    const WarpOrder *order = order_of(warp);
    recollection->first_thread = order_first_thread(warp->block);
    recollection->acquired = order->acquired;
    for (int i = 0; i < MAX_BLOCK_WARPS; i++) {
        recollection->known[i] = MAX(order->known[i], warp->block->order->barrier);
    }
    /* After a partial sync the lanes know more than the warp does. */
    recollection->known[warp->index] = MAX(recollection->known[warp->index], order->synced);
}

bool order_recalls(const Warp *asker, const Recollection *recollection, Stamp earlier)
{
    uint32_t thread = earlier.thread - recollection->first_thread;
    if (thread < MAX_BLOCK_THREADS && earlier.time < recollection->known[thread / WARP_LANES]) {
        return true;
    }
    return recollection->acquired && order_knows(asker, recollection->acquired, earlier);
}

bool order_is_promised(const Warp *warp, unsigned lane, Stamp earlier)
{
    const WarpOrder *order = order_of(warp);
    uint32_t thread = earlier.thread - order_first_thread(warp->block);
    if (thread < MAX_BLOCK_THREADS) {
        uint32_t met =
            thread / WARP_LANES == warp->index ? order->synced : order->known[thread / WARP_LANES];
        if (earlier.time < MAX(met, warp->block->order->barrier) ||
            thread == thread_number(warp, lane)) {
            return true;
        }
    }
    return order->promised && search_for(warp, SEARCH_PROMISED, order->promised, earlier);
}
