#include "vgpu/profile/chain.h"

#include <math.h>

enum {
    SCHEDULERS = 4,
    BARRIER_CYCLES = 20,
    FEWEST_LOADS_IN_FLIGHT = 4,
    OTHER_REGISTERS = 20, /* that a kernel needs for what is not being loaded */
};

void chain_create(Arena *arena, BlockClock *clock, const Listing *listing, uint32_t warp_count)
{
    int spare = (int)listing->program->needs.registers - OTHER_REGISTERS;
    clock->loads_in_flight =
        (uint32_t)MIN(MAX(spare, FEWEST_LOADS_IN_FLIGHT), MOST_LOADS_IN_FLIGHT);
    clock->warp_count = warp_count;
    for (uint32_t i = 0; i < warp_count; i++) {
        clock->warps[i].ready = ARENA_NEW(arena, Moment, listing->register_count + 1);
    }
}

void chain_begin(BlockClock *clock, Moment begun)
{
    clock->begun = clock->released = begun;
    clock->all = clock->late = (Backlog){0};
    clock->busy_cycles = 0;
    clock->barriers = 0;
    for (WarpClock *warp = clock->warps; warp < clock->warps + clock->warp_count; warp++) {
        warp->floor = warp->front = begun;
        warp->issued = 0;
        warp->barriers = 0;
        warp->is_at_barrier = false;
    }
}

static void end_stretch(WarpClock *warp, Moment earliest)
{
    Moment issued = warp->floor + MOMENT_CYCLES(warp->issued);
    warp->floor = warp->front = MAX(MAX(warp->front, issued), earliest);
    warp->issued = 0;
}

static double cycles_for(const Backlog *backlog)
{
    return fmax(backlog->issued / SCHEDULERS, backlog->l1_cycles);
}

static uint64_t trips_before(Moment moment)
{
    return moment & (MOMENT_CYCLES(1) - 1);
}

static void add_to_backlog(Backlog *backlog, const StepRun *run)
{
    backlog->from = backlog->issued > 0 ? MIN(backlog->from, run->start) : run->start;
    backlog->issued += run->issued;
    backlog->l1_cycles += run->l1_cycles;
}

static void release(BlockClock *block)
{
    double busy = cycles_for(&block->all);
    block->released = MAX(block->released + MOMENT_CYCLES(busy),
                          block->late.from + MOMENT_CYCLES(cycles_for(&block->late)));
    for (uint32_t i = 0; i < block->warp_count; i++) {
        block->released = MAX(block->released, block->warps[i].floor);
    }
    block->released += MOMENT_CYCLES(BARRIER_CYCLES);
    block->busy_cycles += busy;
    block->all = block->late = (Backlog){0};
    block->barriers++;
}

Moment chain_start(BlockClock *block, WarpClock *warp, const Step *step,
                   const Instruction *instruction)
{
    if (warp->is_at_barrier) {
        if (warp->barriers > block->barriers) { /* it is the first to go on */
            release(block);
        }
        end_stretch(warp, block->released);
        warp->is_at_barrier = false;
    }
    Moment start = warp->floor;
    for (size_t i = 0; i < step->reads.count; i++) {
        start = MAX(start, warp->ready[step->reads.items[i]]);
    }
    if (step->kind == STEP_ACCESS && step->writes.count > 0 && instruction->space != SPACE_SHARED) {
        uint32_t oldest = warp->load_count - block->loads_in_flight;
        start = MAX(start, warp->loads[oldest % MOST_LOADS_IN_FLIGHT]);
        start = step->is_read_only ? start : MAX(start, warp->stored);
    }
    return start;
}

static Moment copies_landed(const WarpClock *warp, int64_t groups_left)
{
    if (groups_left <= 0 || groups_left >= MOST_COPY_GROUPS) {
        return groups_left <= 0 ? warp->copied : 0;
    }
    return warp->groups[(warp->group_count - 1 - (uint32_t)groups_left) % MOST_COPY_GROUPS];
}

static void note_access(WarpClock *warp, const Step *step, const StepRun *run)
{
    if (run->loads_global && step->writes.count == 0) {
        warp->copied = MAX(warp->copied, run->done);
    }
    for (size_t i = 0; run->loads_global && i < step->writes.count; i++) {
        warp->loads[warp->load_count++ % MOST_LOADS_IN_FLIGHT] = run->done;
    }
    warp->stored = run->stores_global ? MAX(warp->stored, run->start) : warp->stored;
}

void chain_advance(BlockClock *block, WarpClock *warp, const Step *step,
                   const Instruction *instruction, const StepRun *run)
{
    for (size_t i = 0; i < step->writes.count; i++) {
        warp->ready[step->writes.items[i]] = run->done;
    }
    warp->front = run->issued > 0 ? MAX(warp->front, run->start) : warp->front;
    warp->issued += run->issued;
    add_to_backlog(&block->all, run);
    if (trips_before(run->start) > trips_before(block->released)) {
        add_to_backlog(&block->late, run);
    }
    switch (step->kind) {
    case STEP_ACCESS: note_access(warp, step, run); break;
    case STEP_COMMIT: warp->groups[warp->group_count++ % MOST_COPY_GROUPS] = warp->copied; break;
    case STEP_WAIT: end_stretch(warp, copies_landed(warp, instruction->groups_left)); break;
    case STEP_JUMP:
    case STEP_BARRIER:
        end_stretch(warp, run->start);
        warp->floor += MOMENT_CYCLES(step->latency);
        warp->is_at_barrier = step->kind == STEP_BARRIER;
        warp->barriers = block->barriers + warp->is_at_barrier;
        break;
    default: break;
    }
}

Chain chain_finish(BlockClock *clock)
{
    for (uint32_t i = 0; i < clock->warp_count; i++) {
        end_stretch(&clock->warps[i], 0);
    }
    release(clock);
    Moment taken = clock->released - clock->begun;
    return (Chain){.cycles = (double)(taken >> MOMENT_SHIFT),
                   .busy_cycles = clock->busy_cycles,
                   .barriers = clock->barriers - 1,
                   .trips = (double)trips_before(taken)};
}
