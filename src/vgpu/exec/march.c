#include "vgpu/exec/march.h"

#include "vgpu/exec/cluster.h"
#include "vgpu/exec/events.h"
#include "vgpu/exec/reach.h"

typedef struct {
    uint32_t waiting; /* the warps that have not had their turn */
    uint32_t halted;
    const Instruction *barrier; /* at which they have */
} Round;

static void make_ready(Block *block, uint32_t warps, const Instruction *at)
{
    FOR_EACH_LANE (index, warps) {
        warp_make_ready(&block->warps[index], at, block->warps[index].live);
    }
}

/* Those that have halted will run their barrier again. */
static void fall_out(Block *block, const Round *round)
{
    make_ready(block, round->waiting, block->marching_at);
    make_ready(block, round->halted, round->barrier);
    block->marching_at = NULL;
}

void march_fall_out(Block *block)
{
    if (block->marching_at) {
        fall_out(block, &(Round){.waiting = block->live_warps});
    }
}

static inline void pass_probe(const Program *program, const Instruction *instruction)
{
    if (program->probes && program->probes[instruction - program->code].instruction) {
        probe_note(&program->probes[instruction - program->code], ALL_LANES, ALL_LANES);
    }
}

static bool skips_to_barrier(const Instruction *instruction)
{
    bool skips = instruction->opcode == OP_BRA && instruction->is_regular &&
                 instruction->guard.width && instruction->jump > 0;
    return skips && instruction[instruction->jump].is_regular &&
           (instruction[instruction->jump].flags & FLAG_PLAIN_BARRIER);
}

/* Where a branch leads straight to the next barrier, the warps that take it need no turn. */
static void skip_idle_warps(Block *block, Round *round)
{
    const Instruction *branch = block->marching_at;
    if (!skips_to_barrier(branch)) {
        return;
    }
    uint32_t idle = 0;
    const Slot guard = branch->guard;
    for (const Warp *warp = block->warps + block->warp_count; warp-- != block->warps;) {
        idle = 2 * idle + ((warp->live & ~predicate_read(warp, guard)) == 0);
    }
    *round = (Round){round->waiting & ~idle, round->waiting & idle, branch + branch->jump};
    /* An observer may want to hear of the branch. A replay relies on that changing no order. */
    FOR_EACH_LANE (index, block->launch->stepped ? round->halted : 0) {
        Warp *warp = &block->warps[index];
        uint64_t clock = warp->clock;
        warp_run(warp, branch);
        warp->clock = clock;
    }
    if (round->halted) {
        pass_probe(block->launch->program, branch);
        pass_probe(block->launch->program, round->barrier);
    }
}

static uint32_t take_next(Round *round, uint32_t first, bool upwards)
{
    uint32_t from_first = upwards ? ~0U << first : ~0U >> (MAX_BLOCK_WARPS - 1 - first);
    uint32_t choices = round->waiting & from_first ? round->waiting & from_first : round->waiting;
    uint32_t highest = MAX_BLOCK_WARPS - 1 - (uint32_t)__builtin_clz(choices);
    uint32_t index = upwards ? first_lane(choices) : highest;
    round->waiting &= ~(1U << index);
    return index;
}

/* False if the warp has neither ended nor halted with the others. */
static bool take_turn(Warp *warp, Round *round)
{
    Block *block = warp->block;
    warp->halted_at = NULL;
    block_give_turn(block, warp, block->marching_at);
    const Instruction *at = warp->halted_at;
    if (!at) {
        return !warp->live && block->fault.kind == FINDING_NONE;
    }
    if (round->halted && at != round->barrier) {
        make_ready(block, 1U << warp->index, at);
        return false;
    }
    round->halted |= 1U << warp->index;
    round->barrier = at;
    return true;
}

void march_round(Block *block, uint32_t first, bool upwards)
{
    Round round = {.waiting = block->live_warps};
    skip_idle_warps(block, &round);
    while (round.waiting && block->fault.kind == FINDING_NONE) {
        if (!take_turn(&block->warps[take_next(&round, first, upwards)], &round)) {
            fall_out(block, &round);
            return;
        }
    }
    bool some_have_passed = block->barriers[0].warps != 0; /* by bar.arrive */
    if (some_have_passed || block->fault.kind != FINDING_NONE) {
        fall_out(block, &round);
        return;
    }
    if (round.halted && block->launch->observer) {
        observe_barrier(block, block_all_warps(block), round.halted, 0);
    }
    block->marching_at = round.halted ? round.barrier + 1 : NULL;
}
