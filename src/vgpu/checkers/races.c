#include "vgpu/checkers/races.h"

#include "base/file.h"
#include "base/text.h"
#include "vgpu/cluster.h"
#include "vgpu/ops/access.h"

#include <inttypes.h>

/* An access being checked. */
typedef struct {
    const Touch *touch;
    const Timeline *timeline;
    unsigned lane;
    uint64_t offset;
    Stamp stamp;
    uint32_t harmless_before; /* anything older precedes it */
} Check;

static void describe_site(const Program *program, Stamp stamp, char *text, size_t size)
{
    const PtxLocation *location =
        program ? program->code[stamp.site >> STAMP_FLAG_BITS].source->location : NULL;
    if (location && location->file) {
        text_append(text, size, " at %s:%d", path_name(location->file), location->line);
    }
}

static void describe_operation(const Operation *operation, Stamp stamp, char *text, size_t size)
{
    text_append(text, size, "%s%s", operation->program ? "kernel " : "a copy or memset",
                operation->program ? operation->program->name : "");
    describe_site(operation->program, stamp, text, size);
    text_append(text, size, ", on another stream, with no wait between them");
}

static void describe_race(const Check *check, Stamp earlier, bool earlier_writes, char *text,
                          size_t size)
{
    const Touch *touch = check->touch;
    const Launch *launch = touch->warp->launch;
    const SharedVariable *variable =
        touch->region ? NULL : shared_variable(touch->owner, check->offset);
    text_format(text, size, "this %s of byte %" PRIu64 " of %s%s races with a %s by ",
                access_verb(touch->kind), check->offset - (variable ? variable->address : 0),
                variable ? "shared " : "", variable ? variable->name : touch->region->name,
                earlier_writes ? "write" : "read");
    if (earlier.time < check->timeline->start) {
        describe_operation(timeline_concurrent(check->timeline, earlier.time), earlier, text, size);
        return;
    }
    char thread[96];
    launch_name_thread(launch, earlier.thread / MAX_BLOCK_THREADS,
                       earlier.thread % MAX_BLOCK_THREADS, thread, sizeof thread);
    text_append(text, size, "%s", thread);
    describe_site(launch->program, earlier, text, size);
}

static void warn(const Check *check, Stamp earlier, bool earlier_writes, const char *excuse)
{
    Error *warning = &check->touch->warp->launch->observer->warning;
    if (warning->kind == ERROR_NONE) {
        char race[512];
        describe_race(check, earlier, earlier_writes, race, sizeof race);
        error_format(warning, ERROR_CANDIDATE, "%s: %s", excuse, race);
        error_locate_instruction(warning, check->touch->instruction);
    }
}

/* Two unordered accesses conflict. Returns whether that is tolerated. */
static bool tolerate(Check *check, Stamp earlier, bool earlier_writes)
{
    const Touch *touch = check->touch;
    bool writes = touch->kind != ACCESS_READ;
    uint32_t both = earlier.site & check->stamp.site;
    uint32_t either = earlier.site | check->stamp.site;
    bool same_launch = earlier.time >= check->timeline->start;
    uint32_t distance = same_launch ? earlier.thread ^ check->stamp.thread : UINT32_MAX;
    if ((both & STAMP_STRONG) && (distance < MAX_BLOCK_THREADS || !(either & STAMP_BLOCK_SCOPE))) {
        if ((both & STAMP_VOLATILE) && distance < WARP_LANES) {
            warn(check, earlier, earlier_writes,
                 "volatile relies on a warp's lanes staying in step; use __syncwarp()");
        }
        return true;
    }
    /* A compare-and-swap loop begins with a plain read, whose staleness it corrects. */
    if (writes != earlier_writes && (either & STAMP_SWAPS)) {
        return true;
    }
    if (writes ? touch->unchanged : earlier.site & STAMP_SAME_VALUE) {
        check->stamp.site |= writes ? STAMP_SAME_VALUE : 0;
        warn(check, earlier, earlier_writes, "threads write one and the same value");
        return true;
    }
    char race[512];
    describe_race(check, earlier, earlier_writes, race, sizeof race);
    warp_fault(touch->warp, touch->instruction, check->lane, FAULT_RACE, "%s", race);
    return false;
}

static inline bool is_concurrent(const Check *check, Stamp earlier)
{
    if (earlier.time < check->harmless_before) {
        return false;
    }
    return earlier.time < check->timeline->start
               ? timeline_concurrent(check->timeline, earlier.time) != NULL
               : !order_precedes(check->touch->warp, check->lane, earlier);
}

/* A later write must be ordered after every reader, so the one kept is the hardest to reach. */
static void record_read(const Check *check, Cell *cell)
{
    Stamp latest = cell->reads[0];
    Stamp kept = cell->reads[1];
    uint32_t self = check->stamp.thread;
    if (is_concurrent(check, latest) &&
        (latest.time < check->timeline->start || (latest.thread ^ self) > (kept.thread ^ self) ||
         !is_concurrent(check, kept))) {
        cell->reads[1] = latest;
    }
    cell->reads[0] = check->stamp;
}

static bool check_cell(Check *check, Cell *cell)
{
    if (is_concurrent(check, cell->write) && !tolerate(check, cell->write, true)) {
        return false;
    }
    if (check->touch->kind == ACCESS_READ) {
        record_read(check, cell);
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(cell->reads); i++) {
        if (is_concurrent(check, cell->reads[i]) && !tolerate(check, cell->reads[i], false)) {
            return false;
        }
    }
    cell->write = check->stamp;
    return true;
}

static uint32_t site_of(const Touch *touch)
{
    uint32_t flags = touch->instruction->flags;
    return (uint32_t)(touch->instruction - touch->warp->launch->program->code) << STAMP_FLAG_BITS |
           (touch->strong ? STAMP_STRONG : 0) | (flags & FLAG_VOLATILE ? STAMP_VOLATILE : 0) |
           (flags & FLAG_SWAPS ? STAMP_SWAPS : 0) |
           (flags & FLAG_BLOCK_SCOPE ? STAMP_BLOCK_SCOPE : 0);
}

/* Returns the shadow that the access goes to, or NULL after faulting the block. */
static Shadow *begin_check(Check *check, const Touch *touch, uint64_t offset)
{
    Warp *warp = touch->warp;
    Block *block = touch->owner;
    Region *region = touch->region;
    /* Its own barrier says nothing of what the other blocks of a cluster did there. */
    uint32_t settled = block->cluster->size > 1 ? block->order->start : block->order->barrier;
    const Timeline *timeline = warp->launch->observer->timeline;
    *check = (Check){.touch = touch,
                     .timeline = timeline,
                     .stamp = {.time = timeline->now, .site = site_of(touch)},
                     .harmless_before = region ? timeline->ordered_before : settled};
    Shadow *shadow = region ? &region->shadow : &block->order->shared;
    if (!shadow_prepare(shadow, region ? region->size : block->shared_bytes, offset, touch->size)) {
        warp_fault(warp, touch->instruction, first_lane(warp->mask), FAULT_UNDECIDED,
                   "no memory for the race checker");
        return NULL;
    }
    return shadow;
}

static inline bool check_lane(Check *check, const Shadow *shadow, unsigned lane, uint64_t offset)
{
    const Warp *warp = check->touch->warp;
    check->lane = lane;
    check->offset = offset;
    check->stamp.thread =
        (uint32_t)(warp->block->number * MAX_BLOCK_THREADS) + thread_number(warp, lane);
    Cell *end = &shadow->cells[(offset + check->touch->size) >> shadow->shift];
    for (Cell *cell = &shadow->cells[offset >> shadow->shift]; cell < end; cell++) {
        if (!check_cell(check, cell)) {
            return false;
        }
    }
    return true;
}

bool races_check(const Touch *touch, unsigned lane, uint64_t offset)
{
    Check check;
    const Shadow *shadow = begin_check(&check, touch, offset);
    return shadow && check_lane(&check, shadow, lane, offset);
}

bool races_check_reads(const Touch *touch, const uint32_t offsets[WARP_LANES])
{
    Check check;
    const Shadow *shadow = begin_check(&check, touch, 0);
    FOR_EACH_LANE (lane, touch->warp->mask) {
        if (!shadow || !check_lane(&check, shadow, lane, offsets[lane])) {
            return false;
        }
    }
    return true;
}

static bool copy_is_ordered(const Timeline *timeline, const Region *region, Stamp earlier,
                            Fault *fault)
{
    const Operation *other =
        earlier.time < timeline->start ? timeline_concurrent(timeline, earlier.time) : NULL;
    if (other) {
        fault->kind = FAULT_RACE;
        error_format(&fault->error, ERROR_CANDIDATE, "a copy or memset of %s races with ",
                     region->name);
        describe_operation(other, earlier, fault->error.message, sizeof fault->error.message);
    }
    return !other;
}

bool races_check_copy(const Timeline *timeline, Region *region, uint64_t offset, uint64_t size,
                      AccessKind kind, Fault *fault)
{
    Shadow *shadow = &region->shadow;
    if (!shadow_prepare(shadow, region->size, offset, size)) {
        fault->kind = FAULT_UNDECIDED;
        return error_set(&fault->error, ERROR_RESOURCES, "no memory for the race checker");
    }
    Cell *end = &shadow->cells[(offset + size) >> shadow->shift];
    for (Cell *cell = &shadow->cells[offset >> shadow->shift]; cell < end; cell++) {
        if (!copy_is_ordered(timeline, region, cell->write, fault) ||
            (kind != ACCESS_READ && (!copy_is_ordered(timeline, region, cell->reads[0], fault) ||
                                     !copy_is_ordered(timeline, region, cell->reads[1], fault)))) {
            return false;
        }
        *(kind == ACCESS_READ ? &cell->reads[0] : &cell->write) = (Stamp){.time = timeline->now};
    }
    return true;
}
