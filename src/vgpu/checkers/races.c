#include "vgpu/checkers/races.h"

#include "vgpu/checkers/backlog.h"
#include "vgpu/checkers/readers.h"
#include "vgpu/exec/cluster.h"
#include "vgpu/ops/access.h"

#include <sys/param.h>

/* An access being checked. */
typedef struct {
    const Touch *touch;
    const Timeline *timeline;
    Shadow *shadow;
    unsigned lane;
    uint64_t offset; /* of the cell */
    uint64_t end;
    Stamp stamp;
    uint32_t harmless_before; /* anything older precedes it */
    uint32_t forget_before;   /* and everything still to come */
} Check;

/* Until the host has waited for an operation, a stream that is yet to be made can race with it. */
static uint32_t forgettable(const Timeline *timeline)
{
    for (size_t i = 0; i < timeline->pending_count; i++) {
        if (!timeline_host_has_waited(timeline, &timeline->pending[i])) {
            return timeline->pending[i].start;
        }
    }
    return timeline->start;
}

void races_begin_launch(Observer *observer)
{
    observer->forget_before =
        MIN(forgettable(observer->timeline), observer->dependents.current->overlap_from);
}

static Race race_with(const Check *check, Stamp earlier, bool earlier_writes)
{
    const Touch *touch = check->touch;
    const SharedVariable *variable =
        touch->region ? NULL : shared_variable(touch->owner, check->offset);
    return (Race){.prefix = shared_prefix(variable),
                  .name = variable ? variable->name : touch->region->name,
                  .byte = check->offset - (variable ? variable->address : 0),
                  .earlier = earlier,
                  .later = check->stamp,
                  .later_kind = touch->kind,
                  .earlier_writes = earlier_writes};
}

static void warn(const Check *check, Stamp earlier, bool earlier_writes, const char *excuse)
{
    Race race = race_with(check, earlier, earlier_writes);
    race_warn(check->touch->warp->launch, &race, excuse);
}

static void leave_order_unchecked(const Check *check)
{
    unchecked_add(&check->touch->warp->launch->observer->unchecked, UNCHECKED_MEMORY_ORDER);
}

/* What the instructions just after a load do with its value. */
typedef struct {
    bool compares; /* at once, as for a flag; any other value is data */
    bool loops;
} Sequel;

static bool compares_integer(const Instruction *next, Slot value)
{
    return next->opcode == OP_SETP && ptx_types[next->type].class != CLASS_FLOAT &&
           (next->in[0].offset == value.offset || next->in[1].offset == value.offset ||
            next[-1].opcode == OP_AND);
}

/* A polling loop is a load, a comparison in the first half of this window, and a branch back. */
static Sequel sequel_of(const Program *program, Stamp read)
{
    enum { WINDOW = 8 };
    const Instruction *load = stamp_instruction(program, read);
    const Instruction *end = MIN(load + 1 + WINDOW, program->code + program->length);
    Sequel sequel = {0};
    for (const Instruction *next = load + 1; next < end; next++) {
        sequel.compares |= next - load <= WINDOW / 2 && compares_integer(next, load->out);
        sequel.loops |= next->opcode == OP_BRA && next->jump < 0;
    }
    return sequel;
}

/* Between warps, volatile shared memory is no substitute for a barrier, except for a flag. */
static bool is_volatile_flag(const Check *check, Stamp read)
{
    Sequel sequel = sequel_of(check->touch->warp->launch->program, read);
    if (sequel.compares && !sequel.loops) {
        leave_order_unchecked(check); /* data may be compared too */
    }
    return sequel.compares;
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
    bool passes_data = (both & STAMP_VOLATILE) && !touch->region && distance >= WARP_LANES &&
                       writes != earlier_writes &&
                       !is_volatile_flag(check, writes ? earlier : check->stamp);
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
        leave_order_unchecked(check);
        return true;
    }
    /*
     * In a reduction, Triton has all the threads that hold a sum store it in one place. Any will
     * do, though they differ in rounding where a first step was fused with a product.
     */
    if (writes && earlier_writes && !touch->unchanged && !touch->region &&
        distance < MAX_BLOCK_THREADS &&
        earlier.site >> STAMP_FLAG_BITS == check->stamp.site >> STAMP_FLAG_BITS &&
        comes_from_triton(touch->warp->launch->program, touch->instruction)) {
        leave_order_unchecked(check);
        return true;
    }
    if (writes ? touch->unchanged : earlier.site & STAMP_SAME_VALUE) {
        check->stamp.site |= writes ? STAMP_SAME_VALUE : 0;
        /* Triton's compiler does this in shared memory, where its user has no say. */
        if (touch->region || !comes_from_triton(touch->warp->launch->program, touch->instruction)) {
            warn(check, earlier, earlier_writes, "threads write one and the same value");
        }
        return true;
    }
    return false;
}

static bool is_waived(const Check *check, Stamp earlier)
{
    const Launch *launch = check->touch->warp->launch;
    return waivers_excuse(launch->waivers, FINDING_RACE, check->touch->instruction) ||
           (earlier.time >= check->timeline->start &&
            waivers_excuse(launch->waivers, FINDING_RACE,
                           stamp_instruction(launch->program, earlier)));
}

/* Each word of the cell has a race of its own, since a load may put it in a register of its own. */
static bool add_suspects(const Check *check, Race race)
{
    bool added = true;
    for (uint64_t offset = check->offset; added && offset < check->end; offset += 4) {
        added = suspects_add(check->touch->warp, &race, offset);
        race.byte += 4;
    }
    return added;
}

/* Returns false after faulting the block. A load may yet be excused, if it is `followable`. */
static bool report(const Check *check, Stamp earlier, bool earlier_writes, bool followable)
{
    Warp *warp = check->touch->warp;
    if (is_waived(check, earlier)) {
        return true;
    }
    Race race = race_with(check, earlier, earlier_writes);
    Stamp load = earlier_writes ? check->stamp : earlier;
    if (followable && (load.site & STAMP_PLAIN_LOAD) && load.time >= check->timeline->start &&
        add_suspects(check, race)) {
        return true;
    }
    Finding fault = {0};
    race_fault(warp->launch, &race, &fault);
    warp_stop(warp, &fault);
    return false;
}

static inline bool is_concurrent(const Check *check, Stamp earlier, bool earlier_writes)
{
    const Warp *warp = check->touch->warp;
    if (earlier.time < check->harmless_before) {
        return false;
    }
    if (earlier.time >= check->timeline->start) {
        return !order_precedes(warp, check->lane, earlier);
    }
    return timeline_concurrent(check->timeline, earlier.time) ||
           dependent_overlaps(warp, check->lane, earlier, earlier_writes);
}

/* Before an access that goes to the cells. False without memory. */
static inline bool prepare_cells(Shadow *shadow, uint64_t extent, AccessKind kind,
                                 const Timeline *timeline, uint32_t forget_before)
{
    shadow_note(shadow, timeline->now, kind != ACCESS_READ);
    shadow->last_in_cells = timeline->now;
    shadow->launch_start = timeline->start;
    return shadow_prepare(shadow, extent) &&
           (backlog_is_empty(&shadow->backlog) || backlog_settle(shadow, timeline, forget_before));
}

/* Whether the last write, which precedes the access, leaves nothing in doubt. */
static bool settles_all_writes(const Check *check, Stamp write)
{
    const Warp *warp = check->touch->warp;
    const Observer *observer = warp->launch->observer;
    if (write.site & STAMP_ASYNCHRONOUS) {
        /* wait_group.read lands a bulk store here, but on a GPU it may still be on its way. */
        return !(check->touch->region && observer->has_read_wait);
    }
    bool before_own_barrier = (write.thread ^ check->stamp.thread) < MAX_BLOCK_THREADS &&
                              write.time < warp->block->order->barrier;
    if ((write.site & STAMP_INCOMPLETE) && ((write.site & STAMP_MIXED) || !before_own_barrier)) {
        return false;
    }
    /* mbarrier.init has a fence of its own, whose lack order.c reports. */
    return stamp_instruction(warp->launch->program, write)->opcode == OP_MBARRIER ||
           order_is_promised(warp, check->lane, write);
}

static void check_promise(const Check *check, Stamp write)
{
    if (write.time >= MAX(check->harmless_before, check->timeline->start) &&
        !(write.site & check->stamp.site & STAMP_STRONG) &&
        !(check->touch->warp->launch->observer->unchecked >> UNCHECKED_MEMORY_ORDER & 1) &&
        !settles_all_writes(check, write)) {
        leave_order_unchecked(check);
    }
}

/* What is forgotten when one atomic takes the place of another as the last write. */
static uint32_t summary_of_writes(const Check *check, Stamp write, bool concurrent)
{
    if (!(write.site & check->stamp.site & STAMP_STRONG) ||
        write.time < MAX(check->harmless_before, check->timeline->start)) {
        return 0;
    }
    uint32_t summary = (write.site & STAMP_SUMMARY) | (concurrent ? STAMP_INCOMPLETE : 0);
    bool other_block = (write.thread ^ check->stamp.thread) >= MAX_BLOCK_THREADS;
    return summary | (summary && other_block ? STAMP_MIXED : 0);
}

static bool check_link(Check *check, const Readers *link, bool followable)
{
    uint32_t own_warp = check->stamp.thread - check->lane;
    FOR_EACH_LANE (lane, link->lanes) {
        Stamp read = {link->stamp.time, link->stamp.thread + lane, link->stamp.site};
        if (is_concurrent(check, read, false)) {
            if (!tolerate(check, read, false) && !report(check, read, false, followable)) {
                return false;
            }
        } else if (link->stamp.thread != own_warp) {
            break; /* other warps are known as wholes */
        }
    }
    return true;
}

/* Whether a write is tolerated beside all but the newest readers, so that none need be visited. */
static bool tolerates_older_readers(const Check *check, const Readers *chain)
{
    return check->touch->unchanged || (check->stamp.site & STAMP_SWAPS) ||
           (stamp_is_atomic(check->stamp) && !(chain->stamp.site & STAMP_MIXED));
}

static bool check_readers(Check *check, Readers *chain)
{
    if (chain->stamp.time < check->harmless_before) {
        return true;
    }
    if (tolerates_older_readers(check, chain)) {
        return check_link(check, chain, true);
    }
    bool complete = !(chain->stamp.site & STAMP_INCOMPLETE);
    for (const Readers *link = chain; link; link = readers_next(check->shadow, link)) {
        if (!check_link(check, link, complete)) {
            return false;
        }
    }
    if (!complete) {
        leave_order_unchecked(check);
    }
    /* Whatever races with one of them from now on races with this write too. */
    if (!check->touch->strong) {
        readers_clear(check->shadow, chain);
    }
    return true;
}

static bool check_cell(Check *check, Cell *cell)
{
    bool concurrent = is_concurrent(check, cell->write, true);
    if (!concurrent) {
        check_promise(check, cell->write);
    } else if (!tolerate(check, cell->write, true) && !report(check, cell->write, true, true)) {
        return false;
    }
    if (check->touch->kind == ACCESS_READ) {
        Stamp warp = {check->stamp.time, check->stamp.thread - check->lane, check->stamp.site};
        readers_add(check->shadow, &cell->readers, warp, 1U << check->lane, check->harmless_before);
        return true;
    }
    if (!check_readers(check, &cell->readers)) {
        return false;
    }
    uint32_t summary = summary_of_writes(check, cell->write, concurrent);
    cell->write = check->stamp;
    cell->write.site |= summary;
    return true;
}

/* The stamp is lane 0's. */
static inline __attribute__((always_inline)) Check begin_check(const Touch *touch)
{
    const Warp *warp = touch->warp;
    const Block *owner = touch->owner;
    const Observer *observer = warp->launch->observer;
    Check check = {.touch = touch,
                   .timeline = observer->timeline,
                   .shadow = order_shadow(touch),
                   .stamp = order_stamp(warp, touch->instruction, 0)};
    check.stamp.site |= races_manner_of(touch);
    if (touch->instruction->effects & EFFECT_DETACHED) {
        check.stamp = order_detach(warp->block, check.stamp);
    }
    if (touch->region) {
        bool waited = (warp->mask & ~order_of(warp)->waited) == 0 && warp->mask;
        uint32_t overlap_from = waited ? UINT32_MAX : observer->dependents.current->overlap_from;
        check.harmless_before = MIN(observer->timeline->ordered_before, overlap_from);
        check.forget_before = observer->forget_before;
    } else {
        /* A block's own barrier says nothing of what other blocks or a tensor core did there. */
        bool has_others = owner->cluster->size > 1 || observer->has_tensor_memory;
        check.harmless_before = check.forget_before =
            has_others ? owner->order->start : owner->order->barrier;
    }
    return check;
}

static uint64_t extent_of(const Touch *touch)
{
    return touch->region ? touch->region->size : touch->owner->shared_bytes;
}

static bool report_no_memory(const Check *check)
{
    warp_fault(check->touch->warp, check->touch->instruction, 0, FINDING_UNDECIDED,
               "no memory for the race checker");
    return false;
}

/* False after faulting the block. */
static inline bool prepare_check(const Check *check)
{
    return prepare_cells(check->shadow, extent_of(check->touch), check->touch->kind,
                         check->timeline, check->forget_before) ||
           report_no_memory(check);
}

static inline bool check_lane(Check *check, unsigned lane, uint64_t offset)
{
    check->stamp.thread += lane - check->lane;
    check->lane = lane;
    for (uint64_t end = offset + check->touch->size; offset < end;) {
        check->offset = offset;
        Cell *cell = shadow_take(check->shadow, &offset, end);
        check->end = offset;
        if (!(cell ? check_cell(check, cell) : report_no_memory(check))) {
            return false;
        }
    }
    return true;
}

bool races_check(const Touch *touch, unsigned lane)
{
    Check check = begin_check(touch);
    return prepare_check(&check) && check_lane(&check, lane, touch->base);
}

/* Puts the access in the backlog. Unless it `is_safe`, it must keep apart from those there. */
static inline __attribute__((always_inline)) bool defer(const Check *check, const uint32_t *offsets,
                                                        bool is_safe)
{
    const Touch *touch = check->touch;
    Backlog *backlog = &check->shadow->backlog;
    DeferredAccess *access = backlog_room(backlog, extent_of(touch), check->forget_before);
    if (!access) {
        return false;
    }
    bool writes = touch->kind != ACCESS_READ;
    access->stamp = check->stamp;
    access->harmless_before = check->harmless_before;
    access->lanes = touch->warp->mask;
    access->size = touch->size;
    access->writes = writes;
    access->span.end = 0;
    access->base = touch->base;
    memcpy(access->offsets, offsets, sizeof access->offsets);
    if (!is_safe && !backlog_keeps_apart(backlog, touch->is_contiguous)) {
        return false;
    }
    backlog->count++;
    backlog->last_write = writes ? check->stamp.time : backlog->last_write;
    shadow_note(check->shadow, check->stamp.time, writes);
    return true;
}

/* Whether all that may conflict is in the backlog. The async proxy asks of older writes too. */
static inline bool needs_no_cells(const Check *check)
{
    const Touch *touch = check->touch;
    const Observer *observer = touch->warp->launch->observer;
    return !touch->region && check->shadow->last_in_cells < check->harmless_before &&
           !observer->has_async_proxy && !observer->is_reference &&
           touch->owner->cluster->size == 1;
}

/* The two commonest ways of being ordered. The check's stamp is still lane 0's. */
static inline bool is_old_or_own(const Check *check, Stamp earlier, unsigned lane)
{
    return earlier.time < check->harmless_before ||
           (earlier.thread == check->stamp.thread + lane &&
            earlier.time >= check->timeline->start &&
            (earlier.site & (STAMP_INCOMPLETE | STAMP_ASYNCHRONOUS)) == 0);
}

/* Whether every lane's bytes were last written long ago, or by the lane itself. */
static bool follows_its_writes(const Check *check, const uint32_t offsets[WARP_LANES])
{
    const Touch *touch = check->touch;
    const Shadow *shadow = check->shadow;
    if (!shadow->splits || shadow->backlog.footprints) {
        return false;
    }
    const Level level = shadow_level(shadow, touch->size);
    const uint32_t harmless_before = check->harmless_before;
    LaneMask others = 0;
    FOR_EACH_LANE (lane, touch->warp->mask) {
        uint64_t offset = touch->base + offsets[lane];
        if (!level_has(level, offset) ||
            level.cells[offset >> level.shift].write.time >= harmless_before) {
            others |= 1U << lane;
        }
    }
    bool follows = true;
    FOR_EACH_LANE (lane, others) {
        uint64_t offset = touch->base + offsets[lane];
        for (uint64_t end = offset + touch->size; offset < end;) {
            follows &= is_old_or_own(check, shadow_look(shadow, &offset)->write, lane);
        }
    }
    return follows;
}

static __attribute__((noinline)) bool check_recent_reads(const Touch *touch,
                                                         const uint32_t offsets[WARP_LANES])
{
    Check check = begin_check(touch);
    if (needs_no_cells(&check) && defer(&check, offsets, false)) {
        return true;
    }
    if (check.shadow->backlog.last_write && !prepare_check(&check)) {
        return false;
    }
    if (follows_its_writes(&check, offsets) && defer(&check, offsets, true)) {
        return true;
    }
    bool passed = prepare_check(&check);
    FOR_EACH_LANE (lane, touch->warp->mask) {
        passed = passed && check_lane(&check, lane, touch->base + offsets[lane]);
    }
    return passed;
}

bool races_check_reads(const Touch *touch, const uint32_t offsets[WARP_LANES])
{
    Check check = begin_check(touch);
    return (check.shadow->last_write < check.harmless_before && defer(&check, offsets, true)) ||
           check_recent_reads(touch, offsets);
}

static inline bool are_old_or_own(const Check *check, const Readers *chain, unsigned lane)
{
    return chain->stamp.time < check->harmless_before ||
           (chain->stamp.thread == check->stamp.thread && chain->lanes == 1U << lane &&
            chain->stamp.time >= check->timeline->start && !chain->next &&
            !(chain->stamp.site & STAMP_INCOMPLETE));
}

static __attribute__((noinline)) bool try_lane(const Check *check, unsigned lane, uint64_t offset)
{
    for (uint64_t end = offset + check->touch->size; offset < end;) {
        Cell *cell = shadow_take(check->shadow, &offset, end);
        if (!cell || !is_old_or_own(check, cell->write, lane) ||
            !are_old_or_own(check, &cell->readers, lane)) {
            return false;
        }
        readers_clear(check->shadow, &cell->readers);
        cell->write = check->stamp;
        cell->write.thread += lane;
    }
    return true;
}

/* Records the lanes that each have one cell, in order, and returns those from the first other on.
 */
static __attribute__((noinline)) LaneMask try_simple_lanes(const Check *check, LaneMask lanes,
                                                           const uint32_t offsets[WARP_LANES])
{
    const Level level = shadow_level(check->shadow, check->touch->size);
    const uint64_t base = check->touch->base;
    const uint32_t harmless_before = check->harmless_before;
    const Stamp stamp = check->stamp;
    for (; lanes; lanes &= lanes - 1) {
        unsigned lane = first_lane(lanes);
        uint64_t offset = base + offsets[lane];
        if (!level_has(level, offset)) {
            break;
        }
        Cell *cell = &level.cells[offset >> level.shift];
        if (cell->write.time >= harmless_before || cell->readers.next ||
            (cell->readers.stamp.time >= harmless_before &&
             !are_old_or_own(check, &cell->readers, lane))) {
            break;
        }
        *cell = (Cell){.write = {stamp.time, stamp.thread + lane, stamp.site}};
    }
    return lanes;
}

bool races_try_writes(const Touch *touch, const uint32_t offsets[WARP_LANES])
{
    const Check check = begin_check(touch);
    if (needs_no_cells(&check) && defer(&check, offsets, false)) {
        return true;
    }
    if (!prepare_cells(check.shadow, extent_of(touch), touch->kind, check.timeline,
                       check.forget_before)) {
        return false;
    }
    for (LaneMask left = touch->warp->mask; (left = try_simple_lanes(&check, left, offsets));
         left &= left - 1) {
        if (!try_lane(&check, first_lane(left), touch->base + offsets[first_lane(left)])) {
            return false;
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
        race_describe_operation(other, earlier, fault->error.message, sizeof fault->error.message);
    }
    return !other;
}

static bool check_copied_cell(const Timeline *timeline, Shadow *shadow, Cell *cell, AccessKind kind,
                              Finding *fault)
{
    const Region *region = shadow->region;
    if (!copy_is_ordered(timeline, region, cell->write, fault)) {
        return false;
    }
    if (kind == ACCESS_READ) {
        readers_add(shadow, &cell->readers, (Stamp){.time = timeline->now}, 1,
                    timeline->ordered_before);
        return true;
    }
    for (const Readers *link = &cell->readers; link; link = readers_next(shadow, link)) {
        if (!copy_is_ordered(timeline, region, link->stamp, fault)) {
            return false;
        }
    }
    readers_clear(shadow, &cell->readers);
    cell->write = (Stamp){.time = timeline->now};
    return true;
}

static bool check_copied_part(const Timeline *timeline, Shadow *shadow, uint64_t offset,
                              uint64_t size, AccessKind kind, Finding *fault)
{
    bool has_memory =
        prepare_cells(shadow, shadow->region->size, kind, timeline, forgettable(timeline));
    for (uint64_t end = offset + size; has_memory && offset < end;) {
        Cell *cell = shadow_take(shadow, &offset, end);
        if (cell && !check_copied_cell(timeline, shadow, cell, kind, fault)) {
            return false;
        }
        has_memory = cell != NULL;
    }
    return has_memory ||
           finding_set(fault, FINDING_UNDECIDED, ERROR_RESOURCES, "no memory for the race checker");
}

bool races_check_copy(const Timeline *timeline, Shadow *shadow, uint64_t offset, uint64_t size,
                      AccessKind kind, Finding *fault)
{
    AddressRange range = {region_window(shadow->region).address + offset, size};
    for (AddressRange part = {0}; pages_next_part(&shadow->region->pages, range, &part);) {
        if (!check_copied_part(timeline, shadow, offset + part.address, part.size, kind, fault)) {
            return false;
        }
    }
    return true;
}
