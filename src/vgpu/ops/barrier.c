/* The barriers of a block. As on a GPU they count warps, and threads that have ended are not
 * awaited. */
#include "vgpu/exec/events.h"
#include "vgpu/exec/march.h"
#include "vgpu/ops/async.h"
#include "vgpu/ops/sync.h"

typedef enum {
    BARRIER_SYNC,
    BARRIER_ARRIVE,
    BARRIER_COUNT_VOTES,
    BARRIER_ALL,
    BARRIER_ANY
} BarrierKind;

static uint64_t reduction(const Barrier *barrier, BarrierKind kind)
{
    switch (kind) {
    case BARRIER_ALL: return barrier->votes == barrier->threads;
    case BARRIER_ANY: return barrier->votes > 0;
    default: return barrier->votes;
    }
}

static void release_warp(Warp *warp, unsigned id, const Barrier *barrier)
{
    const Group *only = &warp->at_barrier.items[0];
    if (warp->at_barrier.count == 1 && only->lanes == warp->live &&
        only->lanes == warp->arrived[id] && only->at->mode == BARRIER_SYNC) {
        warp->ready.items[0] = (Group){only->at + 1, only->lanes};
        warp->ready.count = 1;
        warp->at_barrier.count = 0;
        warp->arrived[id] = 0;
        return;
    }
    for (int i = 0; i < warp->at_barrier.count; i++) {
        Group *group = &warp->at_barrier.items[i];
        LaneMask lanes = group->lanes & warp->arrived[id];
        if (group->at->mode >= BARRIER_COUNT_VOTES) {
            FOR_EACH_LANE (lane, lanes) {
                lane_write(warp, group->at->out, lane, reduction(barrier, group->at->mode));
            }
        }
        warp_make_ready(warp, group->at + 1, lanes);
        group->lanes &= ~lanes;
    }
    groups_compact(&warp->at_barrier);
    warp->arrived[id] = 0;
}

/* A barrier for the whole block counts the warps that have ended; one for fewer counts arrivals. */
static uint32_t counted_warps(const Block *block, const Barrier *barrier)
{
    bool for_all = barrier->expected_warps == 0 || barrier->expected_warps == block->warp_count;
    return for_all ? block_all_warps(block) : barrier->warps;
}

static inline void release_if_complete(Block *block, unsigned id)
{
    Barrier *barrier = &block->barriers[id];
    bool everyone = (block->live_warps & ~barrier->warps) == 0;
    bool enough = barrier->expected_warps && lane_count(barrier->warps) >= barrier->expected_warps;
    if (!barrier->warps || !(everyone || enough)) {
        return;
    }
    if (block->launch->observer) {
        observe_barrier(block, counted_warps(block, barrier),
                        barrier->warps & ~barrier->passing_warps,
                        barrier->warps & barrier->passing_warps);
    }
    FOR_EACH_LANE (index, barrier->warps) {
        release_warp(&block->warps[index], id, barrier);
    }
    *barrier = (Barrier){0};
}

static void count_warp_if_complete(Warp *warp, unsigned id)
{
    if (warp->arrived[id] && (warp->live & ~warp->arrived[id]) == 0) {
        warp->block->barriers[id].warps |= 1U << warp->index;
    }
    release_if_complete(warp->block, id);
}

void warp_exit_lanes(Warp *warp, LaneMask lanes)
{
    Block *block = warp->block;
    if (block->deferred) {
        bulk_end_lanes(warp, lanes);
    }
    if (warp->at_barrier.count > 0 && warp->launch->observer) {
        observe_oddity(warp, warp->at_barrier.items[0].at,
                       "some threads of a warp end without reaching this barrier");
    }
    warp->live &= ~lanes;
    block->live_warps &= warp->live ? ~0U : ~(1U << warp->index);
    if (warp->at_collective.count > 0) {
        collectives_release(warp);
    }
    FOR_EACH_LANE (id, block->used_barriers) {
        count_warp_if_complete(warp, id);
    }
}

static const Instruction *run_barrier(Warp *warp, const Instruction *instruction)
{
    unsigned lane = first_lane(warp->mask);
    uint64_t id = lane_read(warp, instruction->in[0], lane);
    uint64_t threads = lane_read(warp, instruction->in[1], lane);
    if (id >= BARRIER_COUNT || threads % WARP_LANES != 0) {
        return warp_fault(
            warp, instruction, lane, FINDING_SYNC,
            "a barrier needs a number below 16, and a count of threads that is a multiple of 32");
    }
    if (threads / WARP_LANES > warp->block->warp_count) {
        return warp_fault(warp, instruction, lane, FINDING_SYNC,
                          "this barrier waits for %u threads, but the block has only %u",
                          (unsigned)threads, (unsigned)volume(warp->launch->block));
    }
    if ((instruction->flags & FLAG_ALIGNED) && warp->at_barrier.count > 0 &&
        warp->at_barrier.items[0].at != instruction) {
        return warp_fault(warp, instruction, lane, FINDING_SYNC,
                          "divergent barrier: other threads of this warp wait at a different one");
    }
    Barrier *barrier = &warp->block->barriers[id];
    warp->block->used_barriers |= 1U << id;
    barrier->expected_warps = (uint32_t)threads / WARP_LANES;
    if (instruction->mode >= BARRIER_COUNT_VOTES) {
        barrier->threads += lane_count(warp->mask);
        barrier->votes += lane_count(warp->mask & predicate_read(warp, instruction->in[2]));
    }
    warp->arrived[id] |= warp->mask;
    bool passes = instruction->mode == BARRIER_ARRIVE;
    if (passes) {
        barrier->passing_warps |= 1U << warp->index;
        if (warp->launch->observer) {
            observe_barrier_arrival(warp);
        }
    } else {
        groups_add(&warp->at_barrier, instruction, warp->mask);
        warp_suspend(warp);
    }
    count_warp_if_complete(warp, (unsigned)id);
    return passes ? instruction + 1 : warp->end;
}

static const Instruction *run_plain_barrier(Warp *warp, const Instruction *instruction)
{
    return march_halt(warp, instruction) ? warp_suspend(warp) : run_barrier(warp, instruction);
}

void decode_barrier(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    if (take(decoder, "warp")) {
        decode_warp_barrier(decoder);
        return;
    }
    if (take(decoder, "cluster")) {
        decode_cluster_barrier(decoder);
        return;
    }
    take(decoder, "cta");
    instruction->flags |=
        take(decoder, "aligned") || instruction->opcode == OP_BAR ? FLAG_ALIGNED : 0;
    size_t first = 0;
    size_t count = decoder->source->operand_count;
    if (take(decoder, "red")) {
        instruction->mode = BARRIER_COUNT_VOTES + TAKE_REQUIRED(decoder, "popc", "and", "or");
        instruction->effects |= EFFECT_RESULT;
        instruction->out = decode_target(decoder, operand_at(decoder, first++), take_type(decoder));
        instruction->in[2] = decode_source(decoder, operand_at(decoder, --count), PTX_PRED);
    } else {
        instruction->mode = TAKE_REQUIRED(decoder, "sync", "arrive");
    }
    instruction->in[0] = decode_source(decoder, operand_at(decoder, first), PTX_U32);
    if (first + 1 < count) {
        instruction->in[1] = decode_source(decoder, operand_at(decoder, first + 1), PTX_U32);
    }
    const PtxOperand *id = operand_at(decoder, first);
    bool is_plain = instruction->mode == BARRIER_SYNC && count == 1 && !instruction->guard.width &&
                    id->kind == OPERAND_INTEGER && id->value == 0;
    instruction->flags |= is_plain ? FLAG_PLAIN_BARRIER : 0;
    instruction->run = is_plain ? run_plain_barrier : run_barrier;
}
