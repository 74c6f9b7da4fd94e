/* The instructions of tcgen05 that allocate and that order. */
#include "vgpu/ops/tcgen05.h"

#include "vgpu/exec/cluster.h"
#include "vgpu/ir/modes.h"
#include "vgpu/ops/collective.h"

void take_block_group(Decoder *decoder)
{
    if (TAKE_REQUIRED(decoder, "cta_group::1", "cta_group::2")) {
        decoder->instruction->flags |= FLAG_PAIRED;
    }
}

/* NULL after a fault. The other block may have ended. */
static Block *find_peer(Warp *warp, const Instruction *instruction, unsigned lane)
{
    const Block *block = warp->block;
    if (block->cluster->size % 2 != 0) {
        warp_fault(warp, instruction, lane, FINDING_LAUNCH,
                   "cta_group::2 needs clusters with an even number of blocks");
        return NULL;
    }
    return block->cluster->blocks[block->rank ^ 1];
}

static bool check_peer_runs(Warp *warp, const Instruction *instruction, unsigned lane,
                            const Block *peer)
{
    if (!peer->live_warps) {
        warp_fault(warp, instruction, lane, FINDING_SYNC,
                   "this needs the other block of the pair, which has ended");
    }
    return peer->live_warps != 0;
}

bool block_group_find(Warp *warp, const Instruction *instruction, unsigned lane, BlockGroup *group)
{
    *group = (BlockGroup){{warp->block}, 1};
    if (!(instruction->flags & FLAG_PAIRED)) {
        return true;
    }
    Block *peer = find_peer(warp, instruction, lane);
    if (!peer) {
        return false;
    }
    group->blocks[warp->block->rank % 2] = warp->block;
    group->blocks[peer->rank % 2] = peer;
    group->count = 2;
    return check_peer_runs(warp, instruction, lane, peer);
}

bool tensor_reach(const TensorTouch *touch)
{
    TensorArea area = touch->area;
    if (!tensor_memory_holds(touch->owner, area)) {
        warp_fault(touch->warp, touch->instruction, touch->lane, FINDING_BOUNDS,
                   "out-of-bounds %s of tensor memory: columns %u to %u are not all allocated",
                   touch->kind == ACCESS_READ ? "read" : "write", area.first,
                   area.first + area.columns - 1);
        return false;
    }
    return !touch->warp->launch->observer || observe_tensor_access(touch);
}

bool descriptor_check(Warp *warp, const Instruction *instruction, unsigned lane,
                      const Descriptor *descriptor)
{
    if (descriptor->line_chunks == 0) {
        warp_fault(warp, instruction, lane, FINDING_TRAP,
                   "a shared memory descriptor has a swizzle or a mode that sm_100 does not have");
    }
    return descriptor->line_chunks != 0;
}

bool chunk_reach(Warp *warp, const Instruction *instruction, unsigned lane, uint32_t address,
                 uint32_t size)
{
    LaneAccess access = {SPACE_SHARED, address, size, CHUNK_BYTES, ACCESS_READ, NULL};
    return access_resolve(warp, instruction, lane, &access) &&
           access_announce(warp, instruction, lane, &access, observe_proxy_read);
}

static bool is_meeting(Warp *warp)
{
    return tensor_memory_of(warp->block)->meeting_warps >> warp->index & 1;
}

/* The blocks of a pair allocate and free together, so the first to come waits for the other. */
static const Instruction *meet_peer(Warp *warp, const Instruction *instruction)
{
    if (!(instruction->flags & FLAG_PAIRED)) {
        return instruction + 1;
    }
    Block *peer = find_peer(warp, instruction, 0);
    if (!peer) {
        return warp->end;
    }
    TensorMemory *memory = tensor_memory_of(warp->block);
    memory->meetings += !is_meeting(warp);
    warp->block->progressed |= !is_meeting(warp);
    if (tensor_memory_of(peer)->meetings >= memory->meetings) {
        memory->meeting_warps &= ~(1U << warp->index);
        return instruction + 1;
    }
    memory->meeting_warps |= 1U << warp->index;
    if (!check_peer_runs(warp, instruction, 0, peer)) {
        return warp->end;
    }
    return cluster_wait_a_turn(warp, instruction,
                               "the other block of the pair never comes to this");
}

/* in[1] is a count of columns. Returns it, or 0 after a fault. */
static uint32_t read_columns(Warp *warp, const Instruction *instruction)
{
    uint32_t columns = (uint32_t)lane_read(warp, instruction->in[1], 0);
    if (columns < TENSOR_UNIT || columns > TENSOR_COLUMNS || !powerof2(columns) ||
        !slot_is_uniform(warp, instruction->in[1])) {
        warp_fault(warp, instruction, 0, FINDING_TRAP,
                   "the count of columns must be a power of two from 32 to 512, and the same in "
                   "every lane, but it is %u",
                   columns);
        return 0;
    }
    return columns;
}

static bool check_permit(Warp *warp, const Instruction *instruction)
{
    if (tensor_memory_of(warp->block)->is_relinquished) {
        warp_fault(warp, instruction, 0, FINDING_SYNC,
                   "tcgen05.alloc comes after the block's tcgen05.relinquish_alloc_permit");
    }
    return !warp->block->tensor->is_relinquished;
}

static bool store_address(Warp *warp, const Instruction *instruction, uint32_t address)
{
    LaneAccess access = {instruction->space, lane_address(warp, instruction, 0),
                         sizeof address,     sizeof address,
                         ACCESS_WRITE,       NULL};
    char *bytes = access_resolve(warp, instruction, 0, &access);
    if (bytes) {
        memcpy(bytes, &address, sizeof address);
    }
    if (warp->launch->observer) {
        observe_warp_sync(warp, ALL_LANES);
    }
    return bytes != NULL;
}

static const Instruction *run_allocate(Warp *warp, const Instruction *instruction)
{
    if (!warp_converge(warp, instruction)) {
        return warp->end;
    }
    if (is_meeting(warp)) {
        return meet_peer(warp, instruction);
    }
    uint32_t columns = read_columns(warp, instruction);
    if (!columns || !check_permit(warp, instruction)) {
        return warp->end;
    }
    uint32_t first = 0;
    if (tensor_memory_allocate(warp->block, instruction, columns, &first)) {
        return store_address(warp, instruction, first) ? meet_peer(warp, instruction) : warp->end;
    }
    return cluster_wait_a_turn(
        warp, instruction,
        "tcgen05.alloc waits for columns, and the block itself holds too many of the 512");
}

/* in[0] is the address. */
static const Instruction *run_free(Warp *warp, const Instruction *instruction)
{
    if (!warp_converge(warp, instruction)) {
        return warp->end;
    }
    if (is_meeting(warp)) {
        return meet_peer(warp, instruction);
    }
    Block *block = warp->block;
    TensorArea area = {ALL_BANDS, tensor_column((uint32_t)lane_read(warp, instruction->in[0], 0)),
                       read_columns(warp, instruction)};
    if (!area.columns) {
        return warp->end;
    }
    if (area.first % TENSOR_UNIT != 0 || !tensor_memory_holds(block, area)) {
        return warp_fault(warp, instruction, 0, FINDING_BOUNDS,
                          "tcgen05.dealloc frees columns %u to %u, which are not an allocation",
                          area.first, area.first + area.columns - 1);
    }
    if (!tensor_reach(&(TensorTouch){warp, instruction, block, area, ACCESS_WRITE, 0})) {
        return warp->end;
    }
    tensor_memory_free(block, area);
    return meet_peer(warp, instruction);
}

static const Instruction *run_relinquish(Warp *warp, const Instruction *instruction)
{
    if (!warp_converge(warp, instruction)) {
        return warp->end;
    }
    tensor_memory_of(warp->block)->is_relinquished = true;
    return instruction + 1;
}

/* in[1] has a bit for each block whose barrier it arrives at, if it goes to several. */
static bool commit(Warp *warp, const Instruction *instruction, unsigned lane)
{
    const Block *block = warp->block;
    Block *worker =
        block->cluster->blocks[block->rank & (instruction->flags & FLAG_PAIRED ? ~1U : ~0U)];
    uint32_t address = (uint32_t)lane_address(warp, instruction, lane);
    if (!instruction->in[1].width) {
        return mbarrier_await_tensor_core(warp, instruction, lane, address, worker);
    }
    bool committed = true;
    FOR_EACH_LANE (rank, (uint16_t)lane_read(warp, instruction->in[1], lane)) {
        committed = committed && mbarrier_await_tensor_core(warp, instruction, lane,
                                                            cluster_address(address, rank), worker);
    }
    return committed;
}

static const Instruction *run_fence(Warp *warp, const Instruction *instruction)
{
    if (warp->launch->observer) {
        observe_tensor_order(warp, instruction);
    }
    return instruction + 1;
}

/* It is a fence too, before whatever its arrival synchronises. */
static const Instruction *run_commit(Warp *warp, const Instruction *instruction)
{
    run_fence(warp, instruction);
    return run_each_lane(warp, instruction, commit);
}

static const Instruction *run_wait(Warp *warp, const Instruction *instruction)
{
    return warp_converge(warp, instruction) ? run_fence(warp, instruction) : warp->end;
}

/* "[mbarrier][, blocks]" */
static void decode_commit(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    take_block_group(decoder);
    require(decoder, take(decoder, "mbarrier::arrive::one") && take_type(decoder) == PTX_B64);
    decode_barrier_address(decoder, operand_at(decoder, 0));
    if (take_multicast(decoder)) {
        instruction->in[1] = decode_source(decoder, operand_at(decoder, 1), PTX_U16);
    }
    instruction->effects |= EFFECT_ACQUIRES;
    instruction->run = run_commit;
}

/* "[place for the address], columns" or "address, columns" */
static void decode_allocation(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    bool allocates = instruction->mode == TENSOR_ALLOCATE;
    take_block_group(decoder);
    require(decoder, take_type(decoder) == PTX_B32);
    if (allocates) {
        decode_main_address(decoder, operand_at(decoder, 0), take_space(decoder));
    } else {
        instruction->in[0] = decode_source(decoder, operand_at(decoder, 0), PTX_B32);
    }
    instruction->in[1] = decode_source(decoder, operand_at(decoder, 1), PTX_U32);
    decode_converged(decoder, allocates ? run_allocate : run_free);
}

void decode_tcgen05(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    instruction->mode =
        TAKE_REQUIRED(decoder, "mma", "cp", "ld", "st", "wait::ld", "wait::st",
                      "fence::before_thread_sync", "fence::after_thread_sync", "commit", "alloc",
                      "dealloc", "relinquish_alloc_permit", "shift");
    Decoder ahead = *decoder;
    instruction->effects |= take(&ahead, "sync") ? EFFECT_WAITS : 0;
    switch ((TensorKind)instruction->mode) {
    case TENSOR_PRODUCT: decode_tensor_product(decoder); break;
    case TENSOR_COPY: decode_tensor_copy(decoder); break;
    case TENSOR_SHIFT: decode_tensor_shift(decoder); break;
    case TENSOR_LOAD:
    case TENSOR_STORE: decode_tensor_transfer(decoder); break;
    case TENSOR_WAIT_LOADS:
    case TENSOR_WAIT_STORES: decode_converged(decoder, run_wait); break;
    case TENSOR_FENCE_BEFORE:
    case TENSOR_FENCE_AFTER: instruction->run = run_fence; break;
    case TENSOR_COMMIT: decode_commit(decoder); break;
    case TENSOR_ALLOCATE:
    case TENSOR_FREE: decode_allocation(decoder); break;
    case TENSOR_RELINQUISH:
        take_block_group(decoder);
        decode_converged(decoder, run_relinquish);
        break;
    }
}
