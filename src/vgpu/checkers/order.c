#include "vgpu/checkers/order.h"

#include <stdlib.h>
#include <sys/param.h>

struct Knowledge {
    const Knowledge *parts[2];
    uint32_t *times; /* for each warp of `block`; NULL in a mere union */
    uint64_t block;
    uint32_t made; /* it can tell of no access from this time on */
    bool block_scope;
    uint32_t *visited; /* the generation of the search that last came by */
};

typedef struct {
    uint32_t generation;
    uint32_t times[MAX_BLOCK_WARPS];
} Found;

static MapEntry *map_probe(const Map *map, uint64_t key)
{
    size_t index = random_mix(key) & (map->capacity - 1);
    while (map->entries[index].key && map->entries[index].key != key) {
        index = (index + 1) & (map->capacity - 1);
    }
    return &map->entries[index];
}

static void *map_get(const Map *map, uint64_t key)
{
    return map->count ? map_probe(map, key)->value : NULL;
}

static void map_put(Arena *arena, Map *map, uint64_t key, void *value)
{
    if (2 * map->count >= map->capacity) {
        Map grown = {.capacity = MAX(64, 2 * map->capacity), .count = map->count};
        grown.entries = ARENA_NEW(arena, MapEntry, grown.capacity);
        for (size_t i = 0; i < map->capacity; i++) {
            if (map->entries[i].key) {
                *map_probe(&grown, map->entries[i].key) = map->entries[i];
            }
        }
        *map = grown;
    }
    MapEntry *entry = map_probe(map, key);
    map->count += !entry->key;
    *entry = (MapEntry){key, value};
}

static Knowledge *knowledge_create(Observer *observer, const Knowledge *first,
                                   const Knowledge *second)
{
    Knowledge *knowledge = ARENA_NEW(&observer->arena, Knowledge, 1);
    *knowledge = (Knowledge){.parts = {first, second},
                             .made = MAX(first ? first->made : 0, second ? second->made : 0),
                             .visited = ARENA_NEW(&observer->arena, uint32_t, 1)};
    return knowledge;
}

static bool includes(const Knowledge *whole, const Knowledge *part)
{
    return !part || whole == part ||
           (whole && (whole->parts[0] == part || whole->parts[1] == part));
}

static const Knowledge *join(Observer *observer, const Knowledge *older, const Knowledge *newer)
{
    return includes(older, newer)   ? older
           : includes(newer, older) ? newer
                                    : knowledge_create(observer, older, newer);
}

static uint32_t tick(const Block *block)
{
    return ++block->launch->observer->timeline->now;
}

static WarpOrder *order_of(const Warp *warp)
{
    return &warp->block->order->warps[warp->index];
}

void order_end_launch(Observer *observer)
{
    arena_free(&observer->arena);
    observer->locations = (Map){0};
    observer->search = (Search){0};
}

/* What an earlier block left in this storage is older than the start, and so means nothing. */
void order_block_start(Block *block)
{
    block->order = block->order ? block->order : allocate_zeroed(sizeof *block->order);
    block->order->start = block->order->barrier = tick(block);
    for (uint32_t i = 0; i < block->warp_count; i++) {
        block->order->warps[i].acquired = block->order->warps[i].released = NULL;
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
    order_of(warp)->arrival = tick(warp->block);
}

void observe_barrier(Block *block, uint32_t arrived, uint32_t waited)
{
    Observer *observer = block->launch->observer;
    WarpOrder *warps = block->order->warps;
    uint32_t now = tick(block);
    bool whole = (block->live_warps & ~waited) == 0;
    WarpOrder shared = {0};
    FOR_EACH_LANE (index, arrived) {
        shared.acquired = join(observer, shared.acquired, warps[index].acquired);
        shared.released = join(observer, shared.released, warps[index].released);
        if (!whole) {
            merge_times(shared.known, warps[index].known);
            shared.known[index] = waited >> index & 1 ? now : warps[index].arrival;
        }
    }
    FOR_EACH_LANE (index, waited) {
        warps[index].acquired = shared.acquired;
        warps[index].released = shared.released;
        if (!whole) {
            merge_times(warps[index].known, shared.known);
        }
    }
    block->order->barrier = whole ? now : block->order->barrier;
}

void observe_warp_sync(Warp *warp, LaneMask lanes)
{
    WarpOrder *order = order_of(warp);
    uint32_t now = tick(warp->block);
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

void observe_fence(Warp *warp, bool block_scope)
{
    Observer *observer = warp->launch->observer;
    WarpOrder *order = order_of(warp);
    Knowledge *knowledge = knowledge_create(observer, order->released, order->acquired);
    knowledge->block = warp->block->number;
    knowledge->block_scope = block_scope;
    knowledge->times = ARENA_NEW(&observer->arena, uint32_t, MAX_BLOCK_WARPS);
    for (int i = 0; i < MAX_BLOCK_WARPS; i++) {
        knowledge->times[i] = MAX(order->known[i], warp->block->order->barrier);
    }
    knowledge->made = knowledge->times[warp->index] = tick(warp->block);
    order->released = knowledge;
}

void order_acquire(Warp *warp, const void *location)
{
    Observer *observer = warp->launch->observer;
    WarpOrder *order = order_of(warp);
    order->acquired =
        join(observer, order->acquired, map_get(&observer->locations, (uintptr_t)location));
}

void order_release(Warp *warp, const void *location, bool keeps_earlier)
{
    Observer *observer = warp->launch->observer;
    const Knowledge *earlier = map_get(&observer->locations, (uintptr_t)location);
    const Knowledge *published =
        join(observer, keeps_earlier ? earlier : NULL, order_of(warp)->released);
    if (published != earlier) {
        map_put(&observer->arena, &observer->locations, (uintptr_t)location, (void *)published);
    }
}

static void search_push(Observer *observer, const Knowledge *knowledge)
{
    Search *search = &observer->search;
    if (!knowledge || *knowledge->visited == search->generation) {
        return;
    }
    *knowledge->visited = search->generation;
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

static Found *found_for(Observer *observer, uint64_t block)
{
    Search *search = &observer->search;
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

bool order_is_acquired(const Warp *warp, Stamp earlier)
{
    Observer *observer = warp->launch->observer;
    Search *search = &observer->search;
    if (search->root != order_of(warp)->acquired || search->asker != warp->block->number) {
        search->root = order_of(warp)->acquired;
        search->asker = warp->block->number;
        search->generation++;
        search->pending_count = 0;
        search_push(observer, search->root);
    }
    const uint32_t *time = &found_for(observer, earlier.thread / MAX_BLOCK_THREADS)
                                ->times[earlier.thread % MAX_BLOCK_THREADS / WARP_LANES];
    while (earlier.time >= *time && search->pending_count > 0 &&
           search->pending[0]->made > earlier.time) {
        const Knowledge *knowledge = search_pop(search);
        if (knowledge->times && (!knowledge->block_scope || knowledge->block == search->asker)) {
            merge_times(found_for(observer, knowledge->block)->times, knowledge->times);
        }
        search_push(observer, knowledge->parts[0]);
        search_push(observer, knowledge->parts[1]);
    }
    return earlier.time < *time;
}
