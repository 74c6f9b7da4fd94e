#include "vgpu/checkers/races.h"

#include "base/file.h"
#include "base/text.h"
#include "vgpu/cluster.h"
#include "vgpu/ops/access.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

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
                shared_prefix(variable), variable ? variable->name : touch->region->name,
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

/* A value that is compared at once is a flag being polled; any other is data. */
static bool is_polled(const Program *program, Stamp read)
{
    enum { NEARBY = 4 };
    const Instruction *load = &program->code[read.site >> STAMP_FLAG_BITS];
    const Instruction *end = MIN(load + 1 + NEARBY, program->code + program->length);
    bool compared = false;
    for (const Instruction *next = load + 1; next < end; next++) {
        compared |= next->opcode == OP_SETP && ptx_types[next->type].class != CLASS_FLOAT &&
                    (next->in[0].offset == load->out.offset ||
                     next->in[1].offset == load->out.offset || next[-1].opcode == OP_AND);
    }
    return compared;
}

/* Triton fixes a kernel's block size, and its lines are those of a Python file. */
static bool is_triton(const Touch *touch)
{
    const PtxLocation *location = touch->instruction->source->location;
    return touch->warp->launch->program->kernel->required_block[0] > 0 && location &&
           location->file && text_ends_with(location->file, ".py");
}

/*
 * With more threads than elements, Triton has several threads load each element. They differ in
 * some bits of their numbers, and only the one in which those are 0 stores the result. What the
 * others load is mostly thrown away; where it is not, the order of warps shows in the values.
 */
static bool may_be_spare_reader(const Touch *touch, uint32_t reader, uint32_t writer)
{
    return touch->region && (reader ^ writer) < MAX_BLOCK_THREADS && (reader & writer) == writer &&
           is_triton(touch);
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
    /* Between warps, volatile shared memory is no substitute for a barrier. */
    bool passes_data = (both & STAMP_VOLATILE) && !touch->region && distance >= WARP_LANES &&
                       writes != earlier_writes &&
                       !is_polled(touch->warp->launch->program, writes ? earlier : check->stamp);
    if ((both & STAMP_STRONG) && !passes_data &&
        (distance < MAX_BLOCK_THREADS || !(either & STAMP_BLOCK_SCOPE))) {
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
        /* Triton's compiler does this in shared memory, where its user has no say. */
        if (touch->region || !is_triton(touch)) {
            warn(check, earlier, earlier_writes, "threads write one and the same value");
        }
        return true;
    }
    uint32_t own = check->stamp.thread;
    if (writes != earlier_writes && same_launch &&
        may_be_spare_reader(touch, writes ? earlier.thread : own, writes ? own : earlier.thread)) {
        warn(check, earlier, earlier_writes, "harmless only if the reader is a spare thread");
        return true;
    }
    char race[512];
    describe_race(check, earlier, earlier_writes, race, sizeof race);
    warp_fault(touch->warp, touch->instruction, check->lane, FINDING_RACE, "%s", race);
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

/* 0 for the same thread, then the same warp, the same block, and another block. */
static inline int remoteness(uint32_t thread, uint32_t other)
{
    uint32_t difference = thread ^ other;
    return (difference > 0) + (difference >= WARP_LANES) + (difference >= MAX_BLOCK_THREADS);
}

/* A later write must be ordered after every reader, so the one kept is the hardest to reach. */
static inline void record_read(Cell *cell, Stamp stamp, uint32_t harmless_before,
                               uint32_t launch_start)
{
    Stamp latest = cell->reads[0];
    Stamp kept = cell->reads[1];
    if (latest.time >= harmless_before &&
        (kept.time < harmless_before || latest.time < launch_start ||
         (kept.time >= launch_start &&
          remoteness(latest.thread, stamp.thread) >= remoteness(kept.thread, stamp.thread)))) {
        cell->reads[1] = latest;
    }
    cell->reads[0] = stamp;
}

/* Enters the deferred reads that may still matter. False without memory. */
static bool settle_reads(Shadow *shadow, uint64_t extent, uint32_t harmless_before,
                         uint32_t launch_start)
{
    size_t count = shadow->deferred_count;
    shadow->deferred_count = 0;
    for (const DeferredRead *read = shadow->deferred; count > 0; read++, count--) {
        if (read->stamp.time < harmless_before) {
            continue;
        }
        if (!shadow_prepare(shadow, extent, 0, read->size)) {
            return false;
        }
        uint32_t cells = read->size >> shadow->shift;
        FOR_EACH_LANE (lane, read->lanes) {
            Stamp stamp = {read->stamp.time, read->stamp.thread + lane, read->stamp.site};
            Cell *first = &shadow->cells[read->offsets[lane] >> shadow->shift];
            for (uint32_t i = 0; i < cells; i++) {
                record_read(&first[i], stamp, harmless_before, launch_start);
            }
        }
    }
    return true;
}

/* Before an access that goes to the cells. False without memory. */
static bool prepare_cells(Shadow *shadow, uint64_t extent, uint64_t offset, uint64_t size,
                          AccessKind kind, const Timeline *timeline, uint32_t harmless_before)
{
    shadow->last_write = kind == ACCESS_READ ? shadow->last_write : timeline->now;
    return (!shadow->deferred_count ||
            settle_reads(shadow, extent, harmless_before, timeline->start)) &&
           shadow_prepare(shadow, extent, offset, size);
}

static bool check_cell(Check *check, Cell *cell)
{
    if (is_concurrent(check, cell->write) && !tolerate(check, cell->write, true)) {
        return false;
    }
    if (check->touch->kind == ACCESS_READ) {
        record_read(cell, check->stamp, check->harmless_before, check->timeline->start);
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

/* Returns the shadow that the access goes to. The stamp is lane 0's. */
static inline Shadow *begin_check(Check *check, const Touch *touch)
{
    const Warp *warp = touch->warp;
    const Block *owner = touch->owner;
    const Timeline *timeline = warp->launch->observer->timeline;
    /* A block's own barrier says nothing of what the other blocks of its cluster did there. */
    uint32_t settled = owner->cluster->size > 1 ? owner->order->start : owner->order->barrier;
    uint32_t thread = (uint32_t)(warp->block->number * MAX_BLOCK_THREADS) + thread_number(warp, 0);
    *check = (Check){.touch = touch,
                     .timeline = timeline,
                     .stamp = {timeline->now, thread, site_of(touch)},
                     .harmless_before = touch->region ? timeline->ordered_before : settled};
    return touch->region ? &touch->region->shadow : &owner->order->shared;
}

static uint64_t extent_of(const Touch *touch)
{
    return touch->region ? touch->region->size : touch->owner->shared_bytes;
}

/* False after faulting the block. */
static bool prepare_check(const Check *check, Shadow *shadow, uint64_t offset)
{
    const Touch *touch = check->touch;
    bool prepared = prepare_cells(shadow, extent_of(touch), offset, touch->size, touch->kind,
                                  check->timeline, check->harmless_before);
    if (!prepared) {
        warp_fault(touch->warp, touch->instruction, 0, FINDING_UNDECIDED,
                   "no memory for the race checker");
    }
    return prepared;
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
    Shadow *shadow = begin_check(&check, touch);
    return prepare_check(&check, shadow, offset) && check_lane(&check, shadow, lane, offset);
}

/* The log may grow to a few times the memory that it is about. */
static bool defer_read(const Check *check, Shadow *shadow, const uint32_t offsets[WARP_LANES])
{
    enum { SMALLEST_LOG = 64, LOG_PER_BYTE = 6 };
    const Touch *touch = check->touch;
    if (shadow->deferred_count > 0 &&
        shadow->deferred[shadow->deferred_count - 1].stamp.time < check->harmless_before) {
        shadow->deferred_count = 0;
    }
    if (shadow->deferred_count == shadow->deferred_capacity) {
        size_t capacity = MAX(SMALLEST_LOG, 2 * shadow->deferred_capacity);
        bool allowed = shadow->deferred_capacity * sizeof(DeferredRead) <
                       MAX(LOG_PER_BYTE * extent_of(touch), 1U << 20);
        DeferredRead *grown = allowed ? realloc(shadow->deferred, capacity * sizeof *grown) : NULL;
        if (!grown) {
            return false;
        }
        shadow->deferred = grown;
        shadow->deferred_capacity = capacity;
    }
    DeferredRead *read = &shadow->deferred[shadow->deferred_count++];
    read->stamp = check->stamp;
    read->lanes = touch->warp->mask;
    read->size = touch->size;
    memcpy(read->offsets, offsets, sizeof read->offsets);
    return true;
}

/* The two commonest ways of being ordered. The check's stamp is still lane 0's. */
static inline bool is_old_or_own(const Check *check, Stamp earlier, unsigned lane)
{
    return earlier.time < check->harmless_before ||
           (earlier.thread == check->stamp.thread + lane && earlier.time >= check->timeline->start);
}

/* Whether every lane's bytes were last written long ago, or by the lane itself. */
static bool follows_its_writes(const Check *check, const Shadow *shadow,
                               const uint32_t offsets[WARP_LANES])
{
    uint32_t cells = MAX(check->touch->size >> shadow->shift, 1);
    bool follows = true;
    FOR_EACH_LANE (lane, check->touch->warp->mask) {
        const Cell *first = &shadow->cells[offsets[lane] >> shadow->shift];
        for (uint32_t i = 0; i < cells; i++) {
            follows &= is_old_or_own(check, first[i].write, lane);
        }
    }
    return follows;
}

bool races_check_reads(const Touch *touch, const uint32_t offsets[WARP_LANES])
{
    Check check;
    Shadow *shadow = begin_check(&check, touch);
    bool safe = !shadow->cells || shadow->last_write < check.harmless_before ||
                follows_its_writes(&check, shadow, offsets);
    if (safe && defer_read(&check, shadow, offsets)) {
        return true;
    }
    bool passed = prepare_check(&check, shadow, 0);
    FOR_EACH_LANE (lane, touch->warp->mask) {
        passed = passed && check_lane(&check, shadow, lane, offsets[lane]);
    }
    return passed;
}

bool races_try_writes(const Touch *touch, const uint32_t offsets[WARP_LANES])
{
    Check check;
    Shadow *shadow = begin_check(&check, touch);
    if (!prepare_check(&check, shadow, 0)) {
        return false;
    }
    uint32_t cells = touch->size >> shadow->shift;
    FOR_EACH_LANE (lane, touch->warp->mask) {
        Cell *cell = &shadow->cells[offsets[lane] >> shadow->shift];
        for (const Cell *end = cell + cells; cell < end; cell++) {
            if (!is_old_or_own(&check, cell->write, lane) ||
                !is_old_or_own(&check, cell->reads[0], lane) ||
                !is_old_or_own(&check, cell->reads[1], lane)) {
                return false;
            }
            cell->write = (Stamp){check.stamp.time, check.stamp.thread + lane, check.stamp.site};
        }
    }
    return true;
}

static bool copy_is_ordered(const Timeline *timeline, const Region *region, Stamp earlier,
                            Finding *fault)
{
    const Operation *other =
        earlier.time < timeline->start ? timeline_concurrent(timeline, earlier.time) : NULL;
    if (other) {
        fault->kind = FINDING_RACE;
        error_format(&fault->error, ERROR_CANDIDATE, "a copy or memset of %s races with ",
                     region->name);
        describe_operation(other, earlier, fault->error.message, sizeof fault->error.message);
    }
    return !other;
}

bool races_check_copy(const Timeline *timeline, Region *region, uint64_t offset, uint64_t size,
                      AccessKind kind, Finding *fault)
{
    Shadow *shadow = &region->shadow;
    if (!prepare_cells(shadow, region->size, offset, size, kind, timeline,
                       timeline->ordered_before)) {
        fault->kind = FINDING_UNDECIDED;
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
