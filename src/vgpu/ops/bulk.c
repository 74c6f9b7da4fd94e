/* cp.async.bulk: plain copies, and tiles of tensors through a tensor map (TMA). */
#include "contract/tensor_map.h"
#include "vgpu/exec/cluster.h"
#include "vgpu/ops/async.h"
#include "vgpu/ops/atomic.h"
#include "vgpu/ops/scalar.h"

#include <sys/param.h>

enum { CHUNK_BYTES = 16, TILE_ALIGNMENT = 128, SWIZZLE_ROW_SHIFT = 7, MAX_BULK_BYTES = 1 << 20 };

/* The first two are what happens when a load or a store is issued. */
typedef enum { MOVE_POISON, MOVE_NOTHING, MOVE_IN, MOVE_OUT, MOVE_REDUCE } Direction;

/* One that is not of a tensor has a map of rank 0. */
typedef struct {
    Deferred deferred;
    uint32_t barrier; /* of a load into shared memory */
    uint32_t shared;
    uint64_t other; /* the global or remote side, if not a tensor */
    PtxSpace other_space;
    uint32_t size;
    TensorMap map;
    int32_t corner[TENSOR_MAP_RANK];
} BulkCopy;

typedef struct {
    bool loads; /* into the executing block's shared memory, or another's */
    bool reduces;
    int rank; /* 0 unless it is of a tensor */
    Address shared;
    Address other; /* the tensor map, if there is one */
    Address barrier;
    Slot size;
    Slot multicast;
    Slot corner[TENSOR_MAP_RANK];
} BulkOperands;

/* The thread on whose behalf a copy is being made. */
typedef struct {
    Warp *warp;
    unsigned lane;
    const BulkCopy *copy;
    Direction direction;
} Mover;

/* By CUtensorMapDataType. */
static PtxType element_type(const TensorMap *map)
{
    static const PtxType types[] = {PTX_U8,  PTX_U16, PTX_U32, PTX_S32, PTX_U64,
                                    PTX_S64, PTX_F16, PTX_F32, PTX_F64, PTX_BF16};
    return map->data_type < COUNT_OF(types) ? types[map->data_type] : PTX_F32;
}

/* Each element is an atomic update of its own. */
static bool reduce_piece(const Mover *mover, uint32_t shared, uint64_t global, uint32_t size)
{
    const BulkCopy *copy = mover->copy;
    LaneAccess near = {SPACE_SHARED, shared, size, 1, ACCESS_READ, NULL};
    LaneAccess far = {SPACE_GLOBAL, global, size, 1, ACCESS_UPDATE, NULL};
    const char *from = access_resolve(mover->warp, copy->deferred.instruction, mover->lane, &near);
    char *to =
        from ? access_resolve_strong(mover->warp, copy->deferred.instruction, mover->lane, &far)
             : NULL;
    Instruction operation = {.mode = copy->deferred.instruction->mode,
                             .type = element_type(&copy->map)};
    size_t element = bits_of(operation.type) / 8;
    for (size_t at = 0; to && at + element <= size; at += element) {
        uint64_t values[2] = {0};
        memcpy(&values[0], to + at, element);
        memcpy(&values[1], from + at, element);
        values[0] = atomic_update(&operation, values[0], values[1], 0);
        memcpy(to + at, &values[0], element);
        mover->warp->counts.flops += is_float(operation.type);
    }
    return to != NULL;
}

/* A copy may read its source as soon as it is issued. */
static bool announce_source(const Mover *mover, const LaneAccess *source)
{
    const Instruction *instruction = mover->copy->deferred.instruction;
    return access_announce(mover->warp, instruction, mover->lane, source, observe_possible_read) &&
           access_announce(mover->warp, instruction, mover->lane, source, observe_proxy_read);
}

/* The byte that a load leaves where it brings no data. */
static uint8_t filler_of(const Mover *mover)
{
    if (mover->direction == MOVE_POISON) {
        return mover->warp->launch->memory->fill;
    }
    return mover->copy->map.fills_nan ? 0xff : 0;
}

/* Moves one piece. If it is outside the tensor, a load fills it and a store drops it. */
static bool move_piece(const Mover *mover, uint32_t shared, uint64_t other, uint32_t size,
                       bool present)
{
    const BulkCopy *copy = mover->copy;
    if (mover->direction == MOVE_REDUCE) {
        return !present || reduce_piece(mover, shared, other, size);
    }
    bool stores = mover->direction == MOVE_OUT;
    LaneAccess near = {SPACE_SHARED, shared, size, 1, stores ? ACCESS_READ : ACCESS_WRITE, NULL};
    LaneAccess far = {copy->other_space, other, size, 1, stores ? ACCESS_WRITE : ACCESS_READ, NULL};
    if (mover->direction == MOVE_NOTHING) {
        return !present || announce_source(mover, &near);
    }
    if (mover->direction == MOVE_POISON && present && !announce_source(mover, &far)) {
        return false;
    }
    bool reaches_far = present && mover->direction != MOVE_POISON;
    char *near_bytes = access_resolve(mover->warp, copy->deferred.instruction, mover->lane, &near);
    far.new_bytes = stores ? near_bytes : NULL;
    char *far_bytes =
        near_bytes && reaches_far
            ? access_resolve(mover->warp, copy->deferred.instruction, mover->lane, &far)
            : NULL;
    if (far_bytes) {
        memmove(stores ? far_bytes : near_bytes, stores ? near_bytes : far_bytes, size);
    } else if (near_bytes && !stores) {
        memset(near_bytes, filler_of(mover), size);
    }
    return near_bytes && (far_bytes || !reaches_far);
}

static uint32_t box_count(const TensorMap *map, int axis)
{
    return axis == 0 ? map->box[0] : howmany((uint32_t)map->box[axis], map->steps[axis]);
}

static uint32_t swizzle(const TensorMap *map, uint32_t address)
{
    uint32_t chunks = map->swizzle_bytes / CHUNK_BYTES;
    return chunks ? address ^ (address >> SWIZZLE_ROW_SHIFT & (chunks - 1)) * CHUNK_BYTES : address;
}

/* Whole chunks where they lie inside the tensor, and single elements at its edges. */
static bool move_row(const Mover *mover, uint32_t shared, uint64_t global, bool present)
{
    const TensorMap *map = &mover->copy->map;
    uint32_t element = map->element_bytes;
    for (uint32_t i = 0, count = 0; i < map->box[0]; i += count) {
        int64_t column = (int64_t)mover->copy->corner[0] + i;
        bool whole = i * element % CHUNK_BYTES == 0 && column >= 0 &&
                     (uint64_t)column + CHUNK_BYTES / element <= map->sizes[0];
        count = whole ? CHUNK_BYTES / element : 1;
        if (!move_piece(mover, swizzle(map, shared + i * element),
                        global + (uint64_t)column * element, count * element,
                        present && (uint64_t)column < map->sizes[0])) {
            return false;
        }
    }
    return true;
}

static bool move(const Mover *mover)
{
    const BulkCopy *copy = mover->copy;
    const TensorMap *map = &copy->map;
    if (map->rank == 0) {
        return move_piece(mover, copy->shared, copy->other, copy->size, true);
    }
    uint32_t row_bytes = (uint32_t)map->box[0] * map->element_bytes;
    for (uint32_t row = 0; row < copy->size / row_bytes; row++) {
        uint64_t global = map->address;
        bool present = true;
        uint32_t rest = row;
        for (int axis = 1; axis < map->rank; rest /= box_count(map, axis), axis++) {
            int64_t position =
                (int64_t)copy->corner[axis] + rest % box_count(map, axis) * map->steps[axis];
            present &= (uint64_t)position < map->sizes[axis];
            global += (uint64_t)position * map->strides[axis];
        }
        if (!move_row(mover, copy->shared + row * MAX(row_bytes, map->swizzle_bytes), global,
                      present)) {
            return false;
        }
    }
    return true;
}

/* A map is only bytes in memory, so nothing in it is taken on trust. Returns its tile's size, or 0.
 */
static uint32_t tile_bytes(const TensorMap *map, int rank)
{
    uint64_t bytes = map->element_bytes;
    bool valid = map->magic == TENSOR_MAP_MAGIC && map->rank == rank && bytes > 0 &&
                 CHUNK_BYTES % bytes == 0;
    for (int axis = 0; valid && axis < rank; axis++) {
        valid = map->steps[axis] > 0 && (bytes *= box_count(map, axis)) <= MAX_BULK_BYTES;
    }
    return valid ? (uint32_t)bytes : 0;
}

static bool describe(Warp *warp, unsigned lane, BulkCopy *copy)
{
    const Instruction *instruction = copy->deferred.instruction;
    const BulkOperands *operands = instruction->details;
    copy->shared = shared_address(warp, operands->shared.base, operands->shared.displacement, lane);
    copy->other =
        lane_read(warp, operands->other.base, lane) + (uint64_t)operands->other.displacement;
    copy->other_space = operands->rank ? SPACE_GLOBAL : operands->other.space;
    copy->size = (uint32_t)lane_read(warp, operands->size, lane);
    if (operands->rank) {
        LaneAccess access = {SPACE_GENERIC,      copy->other, sizeof copy->map,
                             TILE_ALIGNMENT / 2, ACCESS_READ, NULL};
        const char *bytes = access_resolve(warp, instruction, lane, &access);
        if (!bytes) {
            return false;
        }
        memcpy(&copy->map, bytes, sizeof copy->map);
        copy->size = tile_bytes(&copy->map, operands->rank);
        for (int axis = 0; axis < operands->rank; axis++) {
            copy->corner[axis] = (int32_t)lane_read(warp, operands->corner[axis], lane);
        }
    }
    if (operands->rank && copy->size == 0) {
        warp_fault(warp, instruction, lane, FINDING_TRAP,
                   "the operand is not a tensor map of rank %d", operands->rank);
    } else if ((copy->size | copy->other) % CHUNK_BYTES ||
               copy->shared % (operands->rank ? TILE_ALIGNMENT : CHUNK_BYTES)) {
        warp_fault(warp, instruction, lane, FINDING_ALIGNMENT,
                   "a bulk copy's size and addresses must be multiples of 16, and a tile's shared "
                   "address of 128");
    }
    return warp->block->fault.kind == FINDING_NONE;
}

static bool land_load(Warp *warp, unsigned lane, const Deferred *operation)
{
    const BulkCopy *copy = (const BulkCopy *)operation;
    uint64_t before = 0;
    if (!move(&(Mover){warp, lane, copy, MOVE_IN})) {
        return false;
    }
    if (warp->launch->observer) {
        observe_fence(warp, false);
    }
    return mbarrier_change(warp, operation->instruction, lane, copy->barrier,
                           (BarrierChange){.bytes = -(int32_t)copy->size}, &before);
}

static bool land_store(Warp *warp, unsigned lane, const Deferred *operation)
{
    const BulkOperands *operands = operation->instruction->details;
    return move(&(Mover){warp, lane, (const BulkCopy *)operation,
                         operands->reduces ? MOVE_REDUCE : MOVE_OUT});
}

static bool issue_store(Warp *warp, unsigned lane, BulkCopy *copy)
{
    deferred_add(warp, lane, DEFERRED_BULK_STORE, &copy->deferred, sizeof *copy);
    return !warp->launch->observer || move(&(Mover){warp, lane, copy, MOVE_NOTHING});
}

/* It waits with the block that it goes to. Whoever lands it learns, through the barrier, what the
 * issuer knew. */
static bool issue_load(Warp *warp, unsigned lane, BulkCopy copy)
{
    uint64_t before = 0;
    if (!move(&(Mover){warp, lane, &copy, MOVE_POISON})) {
        return false;
    }
    if (warp->launch->observer) {
        observe_fence(warp, false);
    }
    if (!mbarrier_change(warp, copy.deferred.instruction, lane, copy.barrier, (BarrierChange){0},
                         &before)) {
        return false;
    }
    Block *owner = cluster_owner(warp->block, copy.barrier);
    if (copy.other_space == SPACE_SHARED) {
        copy.other = (copy.other & OWN_SHARED_MASK) | (warp->block->rank + 1) << CLUSTER_RANK_SHIFT;
    }
    copy.barrier &= OWN_SHARED_MASK;
    copy.shared &= OWN_SHARED_MASK;
    deferred_add_at_barrier(owner, copy.barrier, &copy.deferred, sizeof copy);
    return true;
}

static bool issue(Warp *warp, const Instruction *instruction, unsigned lane)
{
    const BulkOperands *operands = instruction->details;
    BulkCopy copy = {.deferred = {.complete = operands->loads ? land_load : land_store,
                                  .instruction = instruction}};
    if (!describe(warp, lane, &copy)) {
        return false;
    }
    if (!operands->loads) {
        return issue_store(warp, lane, &copy);
    }
    copy.barrier =
        shared_address(warp, operands->barrier.base, operands->barrier.displacement, lane);
    if (!operands->multicast.width) {
        return issue_load(warp, lane, copy);
    }
    bool issued = true;
    FOR_EACH_LANE (rank, (uint16_t)lane_read(warp, operands->multicast, lane)) {
        copy.shared = (copy.shared & OWN_SHARED_MASK) | (rank + 1) << CLUSTER_RANK_SHIFT;
        copy.barrier = (copy.barrier & OWN_SHARED_MASK) | (rank + 1) << CLUSTER_RANK_SHIFT;
        issued = issued && issue_load(warp, lane, copy);
    }
    return issued;
}

static bool is_same_in_lanes(const Warp *warp, Slot slot, unsigned lane, unsigned other)
{
    return lane_read(warp, slot, lane) == lane_read(warp, slot, other);
}

/* CUTLASS has a whole warp issue each store. The first lane's stands for them all. */
static bool repeats_first_store(const Warp *warp, const BulkOperands *operands, unsigned lane)
{
    unsigned first = first_lane(warp->mask);
    bool repeats = lane != first && !operands->loads && !operands->reduces &&
                   is_same_in_lanes(warp, operands->shared.base, lane, first) &&
                   is_same_in_lanes(warp, operands->other.base, lane, first) &&
                   is_same_in_lanes(warp, operands->size, lane, first);
    for (int axis = 0; axis < operands->rank; axis++) {
        repeats &= is_same_in_lanes(warp, operands->corner[axis], lane, first);
    }
    return repeats;
}

static const Instruction *run_bulk_copy(Warp *warp, const Instruction *instruction)
{
    FOR_EACH_LANE (lane, warp->mask) {
        if (!repeats_first_store(warp, instruction->details, lane) &&
            !issue(warp, instruction, lane)) {
            return warp->end;
        }
    }
    return instruction + 1;
}

/* Only the thread that issued a store can wait for it, and so keep the block from ending. */
void bulk_end_lanes(Warp *warp, LaneMask lanes)
{
    const Deferred *store = deferred_pending(warp, lanes, DEFERRED_BULK_STORE);
    if (store) {
        warp_fault(
            warp, store->instruction, store->lane, FINDING_SYNC,
            "the block may end, and give up its shared memory, before this bulk copy has read "
            "it; the copy needs cp.async.bulk.commit_group and wait_group");
    }
}

/* tensor: "[" map "," "{" coordinates "}" "]" */
static void decode_tensor(Decoder *decoder, const PtxOperand *operand, BulkOperands *operands)
{
    require(decoder, operand->kind == OPERAND_ADDRESS && operand->count == 2 &&
                         operand->items[1].count == (size_t)operands->rank);
    if (decoder->refused) {
        return;
    }
    operands->other = decode_address(
        decoder, &(PtxOperand){.kind = OPERAND_ADDRESS, .items = operand->items, .count = 1},
        SPACE_GENERIC);
    for (int axis = 0; axis < operands->rank; axis++) {
        operands->corner[axis] = decode_source(decoder, &operand->items[1].items[axis], PTX_S32);
    }
}

/* "to, from[, size][, barrier][, blocks][, policy]" */
static void decode_transfer(Decoder *decoder)
{
    BulkOperands *operands = ARENA_NEW(&decoder->program->arena, BulkOperands, 1);
    operands->rank =
        take(decoder, "tensor") ? 1 + TAKE_REQUIRED(decoder, "1d", "2d", "3d", "4d", "5d") : 0;
    operands->loads = take_space(decoder) == SPACE_SHARED;
    PtxSpace from = take_space(decoder);
    require(decoder,
            take(decoder, operands->loads ? "mbarrier::complete_tx::bytes" : "bulk_group"));
    take(decoder, "tile");
    operands->reduces = take(decoder, "reduce");
    if (operands->reduces) {
        require(decoder, operands->rank > 0 && !operands->loads);
        take_atomic_operation(decoder);
        decoder->program->communicates = true;
    }
    take_cache_hints(decoder);
    operands->shared = decode_address(decoder, operand_at(decoder, !operands->loads), SPACE_SHARED);
    size_t next = 2;
    if (operands->rank) {
        decode_tensor(decoder, operand_at(decoder, operands->loads), operands);
    } else {
        operands->other = decode_address(decoder, operand_at(decoder, operands->loads),
                                         operands->loads ? from : SPACE_GLOBAL);
        operands->size = decode_source(decoder, operand_at(decoder, next++), PTX_U32);
    }
    if (operands->loads) {
        operands->barrier = decode_address(decoder, operand_at(decoder, next++), SPACE_SHARED);
    }
    if (take(decoder, "multicast::cluster")) {
        operands->multicast = decode_source(decoder, operand_at(decoder, next), PTX_U16);
    }
    decoder->instruction->details = operands;
    decoder->instruction->flags |= FLAG_BULK;
    decoder->instruction->run = run_bulk_copy;
}

void decode_bulk_copy(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    if (take(decoder, "prefetch")) {
        decode_hint(decoder);
    } else if (take(decoder, "commit_group")) {
        instruction->deferred_kind = DEFERRED_BULK_STORE;
        instruction->run = run_commit_group;
    } else if (take(decoder, "wait_group")) {
        take_flag(decoder, "read", FLAG_SOURCE_ONLY);
        instruction->groups_left = (uint32_t)operand_at(decoder, 0)->value;
        instruction->deferred_kind = DEFERRED_BULK_STORE;
        instruction->run = run_wait_group;
    } else {
        decode_transfer(decoder);
    }
}
