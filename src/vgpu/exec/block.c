#include "vgpu/exec/block.h"

#include "vgpu/exec/cluster.h"
#include "vgpu/exec/deferred.h"
#include "vgpu/exec/events.h"
#include "vgpu/exec/march.h"
#include "vgpu/exec/specials.h"
#include "vgpu/exec/tensor_memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { GLOBAL_POLLS_PER_TURN = 64, FRAME_ALIGNMENT = 64 };

static void map_shared(Block *block)
{
    const Launch *launch = block->launch;
    const Program *program = launch->program;
    SharedVariable dynamic = program->shared[program->shared_count - 1];
    dynamic.size = (uint32_t)launch->dynamic_shared_bytes;
    block->shared_bytes = roundup(dynamic.address + dynamic.size + 1, SHARED_GRANULE);
    block->shared = allocate_zeroed(block->shared_bytes + MEMORY_PADDING);
    size_t granule_count = block->shared_bytes / SHARED_GRANULE;
    block->granules = allocate_zeroed(granule_count * sizeof *block->granules);
    size_t owner = 0;
    for (size_t i = 0; i < granule_count; i++) {
        bool last = owner + 1 == program->shared_count;
        owner += !last && program->shared[owner + 1].address <= i * SHARED_GRANULE;
        block->granules[i] = owner + 1 == program->shared_count ? dynamic : program->shared[owner];
    }
}

static bool prepare_warp(Block *block, uint32_t index)
{
    const Launch *launch = block->launch;
    const Program *program = launch->program;
    Warp *warp = &block->warps[index];
    *warp = (Warp){
        .block = block, .launch = launch, .index = index, .end = program->code + program->length};
    size_t stack_bytes = (size_t)WARP_LANES * roundup(program->stack_bytes, 16);
    warp->frame = aligned_alloc(FRAME_ALIGNMENT, program->frame_bytes + stack_bytes);
    if (!warp->frame) {
        return false;
    }
    warp->stacks = warp->frame + program->frame_bytes;
    memset(warp->frame, launch->memory->fill, program->frame_bytes + stack_bytes);
    for (size_t i = 0; i < program->constant_count; i++) {
        Constant constant = program->constants[i];
        slot_fill(warp, constant.slot, constant.value + constant.is_shared_address * block->tag);
    }
    specials_fill_warp(warp);
    warp->mask = ALL_LANES;
    for (const Instruction *at = program->prologue; at < program->entry;) {
        at = at->run(warp, at);
    }
    return true;
}

Block *block_create(const Launch *launch, uint32_t rank)
{
    Block *block = allocate_zeroed(sizeof *block);
    block->launch = launch;
    block->rank = rank;
    block->tag = rank << CLUSTER_RANK_SHIFT;
    block->warp_count = (uint32_t)howmany(volume(launch->block), WARP_LANES);
    block->warps = allocate_zeroed(block->warp_count * sizeof(Warp));
    map_shared(block);
    for (uint32_t i = 0; i < block->warp_count; i++) {
        if (!prepare_warp(block, i)) {
            block_destroy(block, &(Counts){0});
            return NULL;
        }
    }
    return block;
}

void block_destroy(Block *block, Counts *counts)
{
    for (uint32_t i = 0; i < block->warp_count; i++) {
        counts_add(counts, &block->warps[i].counts);
        free(block->warps[i].frame);
    }
    if (block->launch->observer) {
        observe_block_destroy(block);
    }
    deferred_free(block);
    free(block->tensor);
    free(block->warps);
    free(block->granules);
    free(block->shared);
    free(block);
}

static void start_warp(Warp *warp, const Program *program, uint64_t threads)
{
    warp->live = threads >= WARP_LANES ? ALL_LANES : (1U << threads) - 1;
    warp->ready.count = 0;
    warp->b_descriptors = 0;
    warp->floor = program->code;
    if (program->stack_bytes > 0) {
        memset(slot_address(warp, program->frame_pointer), 0, (size_t)WIDTH_64 * WARP_LANES);
    }
}

static void clear_barriers(Block *block)
{
    FOR_EACH_LANE (id, block->used_barriers) {
        block->barriers[id] = (Barrier){0};
        for (uint32_t i = 0; i < block->warp_count; i++) {
            block->warps[i].arrived[id] = 0;
        }
    }
    block->used_barriers = 0;
}

void block_start(Block *block, uint64_t number)
{
    const Launch *launch = block->launch;
    deferred_free(block);
    tensor_memory_start(block);
    block->number = number;
    block->rounds += SHORTEST_PHASE; /* so that no phase is young */
    for (int axis = 0; axis < 3; axis++) {
        block->position[axis] = coordinate(launch->grid, number, axis);
    }
    block->schedule = (Random){launch->schedule + random_mix(number)};
    block->live_warps = block_all_warps(block);
    clear_barriers(block);
    for (size_t i = 0; i < launch->program->shared_count; i++) {
        const SharedVariable *variable =
            &block->granules[launch->program->shared[i].address / SHARED_GRANULE];
        memset(block->shared + variable->address, launch->memory->fill, variable->size);
    }
    uint64_t threads = volume(launch->block);
    for (uint32_t i = 0; i < block->warp_count; i++) {
        start_warp(&block->warps[i], launch->program, threads - (uint64_t)i * WARP_LANES);
    }
    specials_fill_block(block);
    block->marching_at = launch->program->entry;
    if (launch->observer) {
        observe_block_start(block);
    }
}

void block_report_hang(Block *block, const char *what)
{
    march_fall_out(block);
    for (uint32_t i = 0; i < block->warp_count; i++) {
        Warp *warp = &block->warps[i];
        if (warp->ready.count > 0) {
            Group group = warp->ready.items[warp->ready.count - 1];
            warp_fault(warp, group.at, first_lane(group.lanes), FINDING_HANG,
                       "the kernel hangs: %s after %" PRIu64 " instructions", what,
                       block->launch->budget);
        }
    }
}

/* A collective that cannot complete is the likelier cause, so it is named before a barrier. */
static void report_deadlock(Block *block)
{
    for (uint32_t i = 0; i < block->warp_count; i++) {
        Warp *warp = &block->warps[i];
        if (warp->at_collective.count > 0) {
            Group group = warp->at_collective.items[0];
            unsigned lane = first_lane(group.lanes);
            warp_fault(warp, group.at, lane, FINDING_SYNC,
                       "deadlock: %s waits for the lanes of mask %#010x, but only %#010x arrive",
                       group.at->source->spelling, warp->members[lane], group.lanes);
        }
    }
    for (uint32_t i = 0; i < block->warp_count; i++) {
        Warp *warp = &block->warps[i];
        if (warp->at_barrier.count > 0) {
            Group group = warp->at_barrier.items[0];
            warp_fault(warp, group.at, first_lane(group.lanes), FINDING_SYNC,
                       "deadlock: threads wait at a barrier that the others never reach");
        }
    }
}

/* Gives each warp a turn, from a seeded start and in a seeded direction. False if none could run.
 */
static bool run_warps(Block *block)
{
    uint32_t count = block->warp_count;
    uint64_t choice = random_bits(&block->schedule);
    uint32_t index = (uint32_t)((choice & UINT32_MAX) * count >> 32);
    bool upwards = choice >> 63;
    block->rounds++;
    if (block->marching_at) {
        march_round(block, index, upwards);
        return true;
    }
    uint32_t step = upwards ? 1 : count - 1;
    bool ran = false;
    for (uint32_t i = 0; i < count && block->fault.kind == FINDING_NONE; i++) {
        if (block->warps[index].ready.count > 0) {
            block_give_turn(block, &block->warps[index], NULL);
            ran = true;
        }
        index += step;
        index -= index >= count ? count : 0;
    }
    return ran;
}

BlockState block_run(Block *block)
{
    block->turn_instructions = 0;
    block->global_polls = 0;
    while (block->live_warps && block->fault.kind == FINDING_NONE) {
        if (block->global_polls >= GLOBAL_POLLS_PER_TURN) {
            return BLOCK_WAITING;
        }
        if (!run_warps(block)) {
            report_deadlock(block);
        } else if (block->turn_instructions > block->launch->budget) {
            block_report_hang(block, "one block is still running");
        } else if (block->launch->observer) {
            observe_round(block);
        }
    }
    return block->fault.kind == FINDING_NONE ? BLOCK_FINISHED : BLOCK_FAULTED;
}
