#include "vgpu/checkers/backlog.h"

#include "vgpu/checkers/readers.h"

#include <stdlib.h>
#include <sys/param.h>

/* The reads may grow to a few times the memory that they are about. */
bool backlog_grow(Backlog *backlog, uint64_t extent)
{
    enum { FEWEST_READS = 64, BYTES_PER_BYTE = 6, LARGEST_EXTENT = 1 << 28 };
    size_t capacity = MAX(FEWEST_READS, 2 * backlog->read_capacity);
    bool allowed = backlog->read_capacity * sizeof(DeferredRead) <
                   MAX(BYTES_PER_BYTE * MIN(extent, LARGEST_EXTENT), 1U << 20);
    DeferredRead *grown = allowed ? realloc(backlog->reads, capacity * sizeof *grown) : NULL;
    if (grown) {
        backlog->reads = grown;
        backlog->read_capacity = capacity;
    }
    return grown != NULL;
}

static __attribute__((noinline)) bool enter_lane(Shadow *shadow, const DeferredRead *read,
                                                 unsigned lane, uint32_t forget_before)
{
    uint64_t offset = read->base + read->offsets[lane];
    for (uint64_t end = offset + read->size; offset < end;) {
        Cell *cell = shadow_take(shadow, &offset, end);
        if (!cell) {
            return false;
        }
        readers_add(shadow, &cell->readers, read->stamp, 1U << lane, forget_before);
    }
    return true;
}

static bool enter_read(Shadow *shadow, const DeferredRead *read, uint32_t forget_before)
{
    const Level level = shadow_level(shadow, read->size);
    const uint64_t base = read->base;
    const Stamp stamp = read->stamp;
    LaneMask others = 0;
    FOR_EACH_LANE (lane, read->lanes) {
        uint64_t offset = base + read->offsets[lane];
        Readers *chain =
            level_has(level, offset) ? &level.cells[offset >> level.shift].readers : NULL;
        if (chain && chain->stamp.time < forget_before && !chain->next) {
            chain->stamp = stamp;
            chain->lanes = 1U << lane;
        } else {
            others |= 1U << lane;
        }
    }
    bool entered = true;
    FOR_EACH_LANE (lane, others) {
        entered = entered && enter_lane(shadow, read, lane, forget_before);
    }
    return entered;
}

static void mark_cell(Shadow *shadow, Cell *cell, const Footprint *footprint,
                      uint32_t forget_before)
{
    if (footprint->kind == ACCESS_READ) {
        readers_add(shadow, &cell->readers, footprint->stamp, 1, forget_before);
        return;
    }
    if (!(footprint->stamp.site & STAMP_STRONG)) {
        readers_clear(shadow, &cell->readers);
    }
    cell->write = footprint->stamp;
}

static bool enter_footprint(Shadow *shadow, const Footprint *footprint, uint32_t forget_before)
{
    for (AddressRange run = {0}; byte_set_next_run(&footprint->bytes, &run);) {
        for (uint64_t offset = run.address, end = offset + run.size; offset < end;) {
            Cell *cell = shadow_take(shadow, &offset, end);
            if (!cell) {
                return false;
            }
            mark_cell(shadow, cell, footprint, forget_before);
        }
    }
    return true;
}

/* A write may race with a stream that does not exist yet, until the host has waited for it. */
static bool may_matter(const Footprint *footprint, const Timeline *timeline, uint32_t forget_before)
{
    return !timeline_host_has_waited(timeline, &footprint->operation) &&
           (footprint->kind != ACCESS_READ || footprint->stamp.time >= forget_before);
}

/* Returns how many are left. */
static size_t drop_footprints(Backlog *backlog, const Timeline *timeline, uint32_t forget_before)
{
    size_t count = 0;
    for (Footprint **link = &backlog->footprints; *link;) {
        Footprint *footprint = *link;
        if (may_matter(footprint, timeline, forget_before)) {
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

static bool settle_footprints(Shadow *shadow, const Timeline *timeline, uint32_t forget_before)
{
    Backlog *backlog = &shadow->backlog;
    bool settled = true;
    drop_footprints(backlog, timeline, forget_before);
    for (const Footprint *each = backlog->footprints; each && settled; each = each->next) {
        settled = enter_footprint(shadow, each, forget_before);
    }
    footprints_free(backlog->footprints);
    backlog->footprints = NULL;
    return settled;
}

bool backlog_settle(Shadow *shadow, const Timeline *timeline, uint32_t forget_before)
{
    Backlog *backlog = &shadow->backlog;
    bool settled = !backlog->footprints || settle_footprints(shadow, timeline, forget_before);
    for (size_t i = 0; i < backlog->read_count && settled; i++) {
        const DeferredRead *read = &backlog->reads[i];
        settled = read->stamp.time < forget_before || enter_read(shadow, read, forget_before);
    }
    backlog->read_count = 0;
    return settled;
}

bool backlog_add_footprints(Shadow *shadow, Footprint *list, const Timeline *timeline,
                            uint32_t forget_before)
{
    enum { MOST_FOOTPRINTS = 8 }; /* which together are as large as the memory */
    Backlog *backlog = &shadow->backlog;
    bool has_reads = backlog->read_count > 0 &&
                     backlog->reads[backlog->read_count - 1].stamp.time >= forget_before;
    bool settled = true;
    shadow->launch_start = timeline->start;
    if (drop_footprints(backlog, timeline, forget_before) >= MOST_FOOTPRINTS || has_reads) {
        settled = shadow_prepare(shadow, shadow->region->size) &&
                  backlog_settle(shadow, timeline, forget_before);
    }
    backlog->read_count = 0;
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
    free(backlog->reads);
    footprints_free(backlog->footprints);
    *backlog = (Backlog){0};
}
