#include "vgpu/checkers/backlog.h"

#include "vgpu/checkers/readers.h"

#include <stdlib.h>
#include <sys/param.h>

/* It may grow to a few times the memory that it is about. */
bool backlog_grow(Backlog *backlog, uint64_t extent)
{
    enum { FEWEST_ACCESSES = 64, BYTES_PER_BYTE = 6, LARGEST_EXTENT = 1 << 28 };
    size_t capacity = MAX(FEWEST_ACCESSES, 2 * backlog->capacity);
    bool allowed = backlog->capacity * sizeof(DeferredAccess) <
                   MAX(BYTES_PER_BYTE * MIN(extent, LARGEST_EXTENT), 1U << 20);
    DeferredAccess *grown = allowed ? realloc(backlog->accesses, capacity * sizeof *grown) : NULL;
    if (grown) {
        backlog->accesses = grown;
        backlog->capacity = capacity;
    }
    return grown != NULL;
}

static Span span_of(const DeferredAccess *access, bool is_contiguous)
{
    const uint32_t size = access->size;
    uint32_t least = access->offsets[first_lane(access->lanes)];
    uint32_t most = is_contiguous ? least + (WARP_LANES - 1) * size : least;
    const uint32_t origin = least - first_lane(access->lanes) * size;
    uint32_t strays = 0;
    FOR_EACH_LANE (lane, is_contiguous ? 0 : access->lanes) {
        uint32_t offset = access->offsets[lane];
        least = MIN(least, offset);
        most = MAX(most, offset);
        strays |= offset ^ (origin + lane * size);
    }
    uint32_t base = (uint32_t)access->base;
    return (Span){base + least, base + most + size, strays ? NO_ORIGIN : base + origin};
}

/* Whether each byte that both touch is the same thread's. */
static bool are_in_step(const DeferredAccess *left, const DeferredAccess *right)
{
    return left->span.origin != NO_ORIGIN && left->span.origin == right->span.origin &&
           left->size == right->size && left->stamp.thread == right->stamp.thread;
}

bool backlog_keeps_apart(Backlog *backlog, bool is_contiguous)
{
    enum { MOST_COMPARED = 96 }; /* beyond this, the cells take less time */
    DeferredAccess *access = &backlog->accesses[backlog->count];
    if (backlog->count > MOST_COMPARED || !access->lanes) {
        return false;
    }
    const Span span = access->span = span_of(access, is_contiguous);
    const bool writes = access->writes;
    if (writes && span.origin == NO_ORIGIN) {
        return false;
    }
    for (DeferredAccess *earlier = backlog->accesses; earlier < access; earlier++) {
        if (!(writes || earlier->writes) || !earlier->lanes) {
            continue;
        }
        if (!earlier->span.end) {
            earlier->span = span_of(earlier, false);
        }
        if (earlier->span.start < span.end && span.start < earlier->span.end &&
            !are_in_step(earlier, access)) {
            return false;
        }
    }
    return true;
}

static __attribute__((noinline)) bool enter_lane(Shadow *shadow, const DeferredAccess *access,
                                                 unsigned lane)
{
    uint64_t offset = access->base + access->offsets[lane];
    for (uint64_t end = offset + access->size; offset < end;) {
        Cell *cell = shadow_take(shadow, &offset, end);
        if (!cell) {
            return false;
        }
        if (access->writes) {
            readers_clear(shadow, &cell->readers);
            cell->write = access->stamp;
            cell->write.thread += lane;
        } else {
            readers_add(shadow, &cell->readers, access->stamp, 1U << lane, access->harmless_before);
        }
    }
    return true;
}

static bool enter_access(Shadow *shadow, const DeferredAccess *access)
{
    const Level level = shadow_level(shadow, access->size);
    const uint64_t base = access->base;
    const Stamp stamp = access->stamp;
    const bool writes = access->writes;
    const uint32_t harmless_before = access->harmless_before;
    LaneMask others = 0;
    FOR_EACH_LANE (lane, access->lanes) {
        uint64_t offset = base + access->offsets[lane];
        Cell *cell = level_has(level, offset) ? &level.cells[offset >> level.shift] : NULL;
        if (!cell || cell->readers.stamp.time >= harmless_before || cell->readers.next) {
            others |= 1U << lane;
        } else if (writes) {
            *cell = (Cell){.write = {stamp.time, stamp.thread + lane, stamp.site}};
        } else {
            cell->readers.stamp = stamp;
            cell->readers.lanes = 1U << lane;
        }
    }
    bool entered = true;
    FOR_EACH_LANE (lane, others) {
        entered = entered && enter_lane(shadow, access, lane);
    }
    return entered;
}

static void mark_cell(Shadow *shadow, Cell *cell, const Footprint *footprint)
{
    if (footprint->kind == ACCESS_READ) {
        readers_add(shadow, &cell->readers, footprint->stamp, 1, footprint->harmless_before);
        return;
    }
    if (!(footprint->stamp.site & STAMP_STRONG)) {
        readers_clear(shadow, &cell->readers);
    }
    cell->write = footprint->stamp;
}

static bool enter_footprint(Shadow *shadow, const Footprint *footprint)
{
    for (AddressRange run = {0}; byte_set_next_run(&footprint->bytes, &run);) {
        for (uint64_t offset = run.address, end = offset + run.size; offset < end;) {
            Cell *cell = shadow_take(shadow, &offset, end);
            if (!cell) {
                return false;
            }
            mark_cell(shadow, cell, footprint);
        }
    }
    return true;
}

/* Drops those that the host has waited for, and returns how many are left. */
static size_t drop_footprints(Backlog *backlog, const Timeline *timeline)
{
    size_t count = 0;
    for (Footprint **link = &backlog->footprints; *link;) {
        Footprint *footprint = *link;
        if (!timeline_host_has_waited(timeline, &footprint->operation)) {
            link = &footprint->next;
            count++;
        } else {
            *link = footprint->next;
            footprint->next = NULL;
            footprints_free(footprint);
        }
    }
    return count;
}

static bool settle_footprints(Shadow *shadow, const Timeline *timeline)
{
    Backlog *backlog = &shadow->backlog;
    bool settled = true;
    drop_footprints(backlog, timeline);
    for (const Footprint *each = backlog->footprints; each && settled; each = each->next) {
        settled = enter_footprint(shadow, each);
    }
    footprints_free(backlog->footprints);
    backlog->footprints = NULL;
    return settled;
}

bool backlog_settle(Shadow *shadow, const Timeline *timeline, uint32_t forget_before)
{
    Backlog *backlog = &shadow->backlog;
    bool settled = !backlog->footprints || settle_footprints(shadow, timeline);
    for (size_t i = 0; i < backlog->count && settled; i++) {
        const DeferredAccess *access = &backlog->accesses[i];
        settled = access->stamp.time < forget_before || enter_access(shadow, access);
    }
    backlog_empty(backlog);
    return settled;
}

bool backlog_add_footprints(Shadow *shadow, Footprint *list, const Timeline *timeline,
                            uint32_t forget_before)
{
    enum { MOST_FOOTPRINTS = 8 }; /* which together are as large as the memory */
    Backlog *backlog = &shadow->backlog;
    bool has_reads =
        backlog->count > 0 && backlog->accesses[backlog->count - 1].stamp.time >= forget_before;
    bool settled = true;
    shadow->launch_start = timeline->start;
    if (drop_footprints(backlog, timeline) >= MOST_FOOTPRINTS || has_reads) {
        settled = shadow_prepare(shadow, shadow->region->size) &&
                  backlog_settle(shadow, timeline, forget_before);
    }
    backlog_empty(backlog);
    Footprint **end = &backlog->footprints;
    while (*end) {
        end = &(*end)->next;
    }
    *end = list;
    for (; list; list = list->next) {
        shadow_note(shadow, timeline->start, list->kind != ACCESS_READ);
    }
    return settled;
}

void footprints_free(Footprint *list)
{
    while (list) {
        Footprint *next = list->next;
        byte_set_free(&list->bytes);
        free(list);
        list = next;
    }
}

void backlog_free(Backlog *backlog)
{
    free(backlog->accesses);
    footprints_free(backlog->footprints);
    *backlog = (Backlog){0};
}
