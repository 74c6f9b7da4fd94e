/* cp.async.bulk: plain copies, and tiles of tensors through a tensor map (TMA). */
#include "vgpu/exec/cluster.h"
#include "vgpu/ops/async.h"
#include "vgpu/ops/atomic.h"
#include "vgpu/ops/scalar.h"
#include "vgpu/ops/tile.h"

#include <sys/param.h>

enum { CHUNK_BYTES = 16, TILE_ALIGNMENT = 128 };

/* The first two are what happens when a load or a store is issued. */
typedef enum { MOVE_POISON, MOVE_NOTHING, MOVE_IN, MOVE_OUT, MOVE_REDUCE } Direction;

/* One that is not of a tensor has a map of rank 0. Its shared addresses have their tags. */
typedef struct {
    Deferred deferred;
    uint32_t barrier; /* of a load into shared memory */
    uint32_t shared;
    uint64_t other; /* the global or remote side, if not a tensor */
    PtxSpace other_space;
    uint32_t size;
    uint32_t ignored[2]; /* by a load, at its start and its end; they become garbage */
    uint16_t skipped;    /* by a store: a bit for each byte of every chunk */
    Tile tile;
} BulkCopy;

typedef struct {
    bool loads; /* into the executing block's shared memory, or another's */
    bool reduces;
    bool is_remote; /* it may load into another block */
    TileMode mode;
    int rank; /* 0 unless it is of a tensor */
    Address shared;
    Address other; /* the tensor map, if there is one */
    Address barrier;
    Slot size;
    Slot multicast;
    Slot ignored[2];
    Slot byte_mask;
    Slot halo;
    Slot corner[TENSOR_MAP_RANK];
    Slot offsets[TENSOR_MAP_RANK];
} BulkOperands;

/* The thread on whose behalf a copy is being made. */
typedef struct {
    Warp *warp;
    unsigned lane;
    const BulkCopy *copy;
    Direction direction;
    char *tile_bytes; /* of a load whose shared side is one access; else NULL */
} Mover;

/* By CUtensorMapDataType. */
static PtxType element_type(const BulkCopy *copy)
{
    const TensorMap *map = &copy->tile.map;
    if (map->rank == 0) {
        return copy->deferred.instruction->type;
    }
    static const PtxType types[] = {PTX_U8,  PTX_U16, PTX_U32, PTX_S32, PTX_U64,
                                    PTX_S64, PTX_F16, PTX_F32, PTX_F64, PTX_BF16};
    return map->data_type < COUNT_OF(types) ? types[map->data_type] : PTX_F32;
}

/* Each element is an atomic update of its own. */
static bool reduce_piece(const Mover *mover, uint32_t shared, uint64_t other, uint32_t size)
{
    const BulkCopy *copy = mover->copy;
    LaneAccess near = {SPACE_SHARED, shared, size, 1, ACCESS_READ, NULL};
    LaneAccess far = {copy->other_space, other, size, 1, ACCESS_UPDATE, NULL};
    const char *from = access_resolve(mover->warp, copy->deferred.instruction, mover->lane, &near);
    char *to =
        from ? access_resolve_strong(mover->warp, copy->deferred.instruction, mover->lane, &far)
             : NULL;
    Instruction operation = {.mode = copy->deferred.instruction->mode, .type = element_type(copy)};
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
    if (mover->direction == MOVE_POISON || mover->copy->tile.map.rank == 0) {
        return mover->warp->launch->memory->fill;
    }
    return mover->copy->tile.map.fills_nan ? 0xff : 0;
}

/* Some bytes that lie together on both sides. */
typedef struct {
    uint32_t shared;
    uint64_t other;
    uint32_t size;
    bool present;  /* inside the tensor; else a load fills it and a store drops it */
    uint32_t turn; /* a swizzle exchanges its chunks whose offsets differ in these bits */
} Piece;

static void copy_piece(char *to, const char *from, const Piece *piece)
{
    size_t size = piece->size;
    size_t turn = piece->turn;
    if (!turn) {
        memmove(to, from, size);
        return;
    }
    for (size_t at = 0; at < size; at += CHUNK_BYTES) {
        memcpy(to + at, from + (at ^ turn), CHUNK_BYTES);
    }
}

static char *resolve(const Mover *mover, LaneAccess *access)
{
    return access_resolve(mover->warp, mover->copy->deferred.instruction, mover->lane, access);
}

static bool store_piece(const Mover *mover, const Piece *piece)
{
    LaneAccess near = {SPACE_SHARED, piece->shared, piece->size, 1, ACCESS_READ, NULL};
    if (mover->direction == MOVE_NOTHING) {
        return !piece->present || announce_source(mover, &near);
    }
    const char *from = resolve(mover, &near);
    if (!from || !piece->present) {
        return from != NULL;
    }
    LaneAccess far = {mover->copy->other_space, piece->other, piece->size, 1, ACCESS_WRITE, from};
    char *to = resolve(mover, &far);
    if (to) {
        copy_piece(to, from, piece);
    }
    return to != NULL;
}

/* The read comes first, so that data flow knows what is written. */
static bool load_piece(const Mover *mover, const Piece *piece)
{
    LaneAccess far = {mover->copy->other_space, piece->other, piece->size, 1, ACCESS_READ, NULL};
    const Instruction *instruction = mover->copy->deferred.instruction;
    const char *from = NULL;
    if (piece->present &&
        !(mover->direction == MOVE_POISON ? announce_source(mover, &far)
                                          : (from = resolve(mover, &far)) != NULL)) {
        return false;
    }
    if (from && mover->warp->launch->observer && tile_is_tf32(&mover->copy->tile)) {
        observe_tf32_copy(mover->warp, instruction);
    }
    LaneAccess near = {SPACE_SHARED, piece->shared, piece->size, 1, ACCESS_WRITE, NULL};
    char *to = mover->tile_bytes ? mover->tile_bytes + (piece->shared - mover->copy->shared)
                                 : resolve(mover, &near);
    if (to && from) {
        copy_piece(to, from, piece);
        tile_round(&mover->copy->tile, to, piece->size);
    } else if (to) {
        memset(to, filler_of(mover), piece->size);
    }
    bool is_ignored = !piece->present && mover->copy->tile.map.rank == 0;
    return to && (!is_ignored ||
                  access_announce(mover->warp, instruction, mover->lane, &near, observe_garbage));
}

static bool loads(const Mover *mover)
{
    return mover->direction == MOVE_POISON || mover->direction == MOVE_IN;
}

static bool move_piece(const Mover *mover, const Piece *piece)
{
    if (mover->direction == MOVE_REDUCE) {
        return !piece->present || reduce_piece(mover, piece->shared, piece->other, piece->size);
    }
    return loads(mover) ? load_piece(mover, piece) : store_piece(mover, piece);
}

/* Whether each row fills the width of its swizzle, so that there are no gaps in shared memory. */
static bool is_dense(const Tile *tile)
{
    const TensorMap *map = &tile->map;
    uint32_t size = map->box[0] * tile->pitch;
    return tile->pitch == map->element_bytes && size % CHUNK_BYTES == 0 &&
           (!map->swizzle_bytes || (map->swizzle_bytes == size && TILE_ALIGNMENT % size == 0));
}

/* The checkers ask of each chunk whether a store changes it. */
static bool may_move_whole_rows(const Mover *mover)
{
    const Tile *tile = &mover->copy->tile;
    bool goes_by_chunks = mover->direction == MOVE_REDUCE ||
                          (mover->direction == MOVE_OUT && mover->warp->launch->observer);
    return is_dense(tile) && !goes_by_chunks && tile->corner[0] >= 0 &&
           (uint64_t)tile->corner[0] + tile->map.box[0] <= tile->map.sizes[0];
}

/* NULL if it is out of bounds, so that a fault can name the first chunk that is. */
static char *find_bytes(const Mover *mover, PtxSpace space, uint64_t address, uint32_t size)
{
    LaneAccess access = {space, address, size, 1, ACCESS_READ, NULL};
    Touch touch;
    return access_find(mover->warp, mover->copy->deferred.instruction, &access, &touch);
}

/* Whole rows or chunks where they lie inside the tensor, and single elements at its edges. */
static bool move_row(const Mover *mover, const TileRow *row, bool may_be_whole)
{
    const Tile *tile = &mover->copy->tile;
    const TensorMap *map = &tile->map;
    uint64_t global = 0;
    bool present = tile_find_row(tile, row, &global);
    uint32_t element = map->element_bytes;
    uint64_t first = global + (uint64_t)(int64_t)tile->corner[0] * element;
    uint32_t size = map->box[0] * element;
    if (may_be_whole && (!present || find_bytes(mover, SPACE_GLOBAL, first, size))) {
        uint32_t shared = tile_shared_address(tile, mover->copy->shared, row->number, 0);
        uint32_t turn = map->swizzle_bytes ? shared & (map->swizzle_bytes - 1U) : 0;
        return move_piece(mover, &(Piece){shared - turn, first, size, present, turn});
    }
    uint32_t chunk = CHUNK_BYTES / tile->pitch;
    for (uint32_t i = 0, count = 0; i < map->box[0]; i += count) {
        int64_t column = (int64_t)tile->corner[0] + i;
        bool whole = i % chunk == 0 && column >= 0 && (uint64_t)column + chunk <= map->sizes[0];
        count = whole ? chunk : 1;
        Piece piece = {.shared = tile_shared_address(tile, mover->copy->shared, row->number, i),
                       .other = global + (uint64_t)column * element,
                       .size = count * element,
                       .present = present && (uint64_t)column < map->sizes[0]};
        if (!move_piece(mover, &piece)) {
            return false;
        }
    }
    return true;
}

static bool move_bytes(const Mover *mover, uint32_t first, uint32_t end, bool present)
{
    const BulkCopy *copy = mover->copy;
    return first == end || move_piece(mover, &(Piece){copy->shared + first, copy->other + first,
                                                      end - first, present, 0});
}

static bool move_plain(const Mover *mover)
{
    const BulkCopy *copy = mover->copy;
    uint32_t first = MIN(copy->ignored[0], copy->size);
    uint32_t end = copy->size - MIN(copy->ignored[1], copy->size - first);
    bool moved = move_bytes(mover, 0, first, false) && move_bytes(mover, end, copy->size, false);
    for (uint32_t at = 0; moved && copy->skipped && at < end; at++) {
        if (copy->skipped >> at % CHUNK_BYTES & 1) {
            moved = move_bytes(mover, first, at, true);
            first = at + 1;
        }
    }
    return moved && move_bytes(mover, first, end, true);
}

static bool move(Warp *warp, unsigned lane, const BulkCopy *copy, Direction direction)
{
    Mover mover = {warp, lane, copy, direction, NULL};
    const Tile *tile = &copy->tile;
    if (tile->map.rank == 0) {
        return move_plain(&mover);
    }
    if (loads(&mover) && is_dense(tile)) {
        mover.tile_bytes = find_bytes(&mover, SPACE_SHARED, copy->shared, copy->size);
    }
    if (mover.tile_bytes && direction == MOVE_POISON && !warp->launch->observer) {
        memset(mover.tile_bytes, filler_of(&mover), copy->size);
        return true;
    }
    bool whole_rows = may_move_whole_rows(&mover);
    for (TileRow row = tile_first_row(tile); row.number < tile->rows; tile_next_row(tile, &row)) {
        if (!move_row(&mover, &row, whole_rows)) {
            return false;
        }
    }
    LaneAccess all = {SPACE_SHARED, copy->shared, copy->size, 1, ACCESS_WRITE, NULL};
    return !mover.tile_bytes || resolve(&mover, &all);
}

/* False after a fault. */
static bool fetch_map(Warp *warp, unsigned lane, BulkCopy *copy)
{
    const Instruction *instruction = copy->deferred.instruction;
    LaneAccess access = {SPACE_GENERIC,      copy->other, sizeof(TensorMap),
                         TILE_ALIGNMENT / 2, ACCESS_READ, NULL};
    const char *bytes = access_resolve(warp, instruction, lane, &access);
    if (!bytes) {
        return false;
    }
    if (access.space == SPACE_SHARED || access.space == SPACE_LOCAL) {
        warp_fault(warp, instruction, lane, FINDING_TRAP,
                   "a copy's tensor map must lie in global or constant memory, or be a "
                   "__grid_constant__ parameter");
        return false;
    }
    memcpy(&copy->tile.map, bytes, sizeof(TensorMap));
    return access_announce(warp, instruction, lane, &access, observe_map_use);
}

static bool describe_tile(Warp *warp, unsigned lane, BulkCopy *copy)
{
    const Instruction *instruction = copy->deferred.instruction;
    const BulkOperands *operands = instruction->details;
    Tile *tile = &copy->tile;
    if (!fetch_map(warp, lane, copy)) {
        return false;
    }
    if (tile->map.data_type == TENSOR_MAP_PADDED_SIXES && !operands->loads) {
        warp_unsupported(warp, instruction, "stores of 6-bit elements through a tensor map");
        return false;
    }
    tile->mode = operands->mode;
    tile->halo = (uint16_t)lane_read(warp, operands->halo, lane);
    for (int axis = 0; axis < TENSOR_MAP_RANK; axis++) {
        tile->corner[axis] = (int32_t)lane_read(warp, operands->corner[axis], lane);
        tile->offsets[axis] = (uint16_t)lane_read(warp, operands->offsets[axis], lane);
    }
    copy->size = tile_settle(tile, operands->rank);
    return true;
}

static uint32_t tagged_address(const Warp *warp, const Address *operand, unsigned lane,
                               bool is_remote)
{
    uint32_t address = shared_address(warp, operand, lane);
    return is_remote || address > OWN_SHARED_MASK ? address : address | warp->block->tag;
}

/* False after a fault. */
static bool describe_plain(Warp *warp, unsigned lane, BulkCopy *copy)
{
    const BulkOperands *operands = copy->deferred.instruction->details;
    copy->size = (uint32_t)lane_read(warp, operands->size, lane);
    if (operands->byte_mask.width) {
        copy->skipped = (uint16_t)~lane_read(warp, operands->byte_mask, lane);
    }
    if (operands->loads && operands->reduces) { /* it goes as a store does, but to an mbarrier */
        uint32_t destination = copy->shared;
        copy->shared = (uint32_t)copy->other;
        copy->other = destination;
    }
    for (int i = 0; i < 2; i++) {
        copy->ignored[i] = (uint32_t)lane_read(warp, operands->ignored[i], lane);
        if (copy->ignored[i] >= CHUNK_BYTES) {
            warp_fault(warp, copy->deferred.instruction, lane, FINDING_TRAP,
                       "a bulk copy may ignore at most 15 bytes at an end, not %u",
                       copy->ignored[i]);
            return false;
        }
    }
    return true;
}

static bool describe(Warp *warp, unsigned lane, BulkCopy *copy)
{
    const Instruction *instruction = copy->deferred.instruction;
    const BulkOperands *operands = instruction->details;
    copy->shared = tagged_address(warp, &operands->shared, lane, operands->is_remote);
    copy->barrier = tagged_address(warp, &operands->barrier, lane,
                                   operands->is_remote || (instruction->flags & FLAG_PAIRED));
    copy->other_space = operands->rank ? SPACE_GLOBAL : operands->other.space;
    copy->other =
        copy->other_space == SPACE_SHARED
            ? tagged_address(warp, &operands->other, lane, false)
            : lane_read(warp, operands->other.base, lane) + (uint64_t)operands->other.displacement;
    if (!(operands->rank ? describe_tile : describe_plain)(warp, lane, copy)) {
        return false;
    }
    if (operands->rank && copy->size == 0) {
        warp_fault(warp, instruction, lane, FINDING_TRAP,
                   "the operand is not a tensor map of rank %d that suits this copy",
                   operands->rank);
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
    const BulkOperands *operands = operation->instruction->details;
    return move(warp, lane, copy, operands->reduces ? MOVE_REDUCE : MOVE_IN) &&
           mbarrier_count_bytes(warp, operation->instruction, lane, copy->barrier, copy->size);
}

static bool land_store(Warp *warp, unsigned lane, const Deferred *operation)
{
    const BulkOperands *operands = operation->instruction->details;
    return move(warp, lane, (const BulkCopy *)operation,
                operands->reduces ? MOVE_REDUCE : MOVE_OUT);
}

static bool issue_store(Warp *warp, unsigned lane, BulkCopy *copy)
{
    deferred_add(warp, 1U << lane, DEFERRED_BULK_STORE, &copy->deferred, sizeof *copy);
    return !warp->launch->observer || move(warp, lane, copy, MOVE_NOTHING);
}

/* A reduction may update its destination as soon as it is issued. */
static bool announce_reduction(Warp *warp, unsigned lane, const BulkCopy *copy)
{
    LaneAccess far = {SPACE_SHARED, copy->other, copy->size, 1, ACCESS_UPDATE, NULL};
    return move(warp, lane, copy, MOVE_NOTHING) &&
           (!copy->size || access_resolve_strong(warp, copy->deferred.instruction, lane, &far));
}

static bool issue_load(Warp *warp, unsigned lane, BulkCopy *copy)
{
    const BulkOperands *operands = copy->deferred.instruction->details;
    return (operands->reduces ? announce_reduction(warp, lane, copy)
                              : move(warp, lane, copy, MOVE_POISON)) &&
           mbarrier_await_copy(warp, lane, copy->barrier, &copy->deferred, sizeof *copy);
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
    if (!operands->multicast.width) {
        return issue_load(warp, lane, &copy);
    }
    /* With cta_group::2, each pair's barrier is in its even block or in its odd one, as this is. */
    uint32_t kept = instruction->flags & FLAG_PAIRED ? 1 : 0;
    uint32_t side = copy.barrier >> CLUSTER_RANK_SHIFT & kept;
    bool issued = true;
    FOR_EACH_LANE (rank, (uint16_t)lane_read(warp, operands->multicast, lane)) {
        copy.shared = cluster_address(copy.shared, rank);
        copy.barrier = cluster_address(copy.barrier, (rank & ~kept) | side);
        issued = issued && issue_load(warp, lane, &copy);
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
                   is_same_in_lanes(warp, operands->size, lane, first) &&
                   is_same_in_lanes(warp, operands->byte_mask, lane, first);
    for (int axis = 0; axis < TENSOR_MAP_RANK; axis++) {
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

/* CUTLASS's GEMMs for sm_100 end without a wait for their last stores. Those for sm_90 do not. */
static void land_committed_stores(Warp *warp, LaneMask lanes)
{
    const Deferred *store = deferred_pending(warp, lanes, DEFERRED_BULK_STORE);
    if (!store || warp->launch->model->architecture != 100) {
        return;
    }
    if (warp->launch->observer) {
        observer_doubt(warp, store->instruction,
                       "no cp.async.bulk.wait_group lies between this bulk copy and its thread's "
                       "end, so the block is not promised to keep its shared memory for it");
    }
    deferred_wait(warp, lanes, DEFERRED_BULK_STORE, 0);
}

/* Only the thread that issued a store can wait for it, and so keep the block from ending. */
void bulk_end_lanes(Warp *warp, LaneMask lanes)
{
    land_committed_stores(warp, lanes);
    const Deferred *store = deferred_pending(warp, lanes, DEFERRED_BULK_STORE);
    if (store) {
        warp_fault(
            warp, store->instruction, first_lane(store->lanes), FINDING_SYNC,
            "the block may end, and give up its shared memory, before this bulk copy has read "
            "it; the copy needs cp.async.bulk.commit_group and wait_group");
    }
}

/* tensor: "[" map "," "{" coordinates "}" "]" */
static void decode_tensor(Decoder *decoder, const PtxOperand *operand, BulkOperands *operands)
{
    int count = operands->mode == TILE_FOUR_ROWS ? 5 : operands->rank;
    require(decoder, operand->kind == OPERAND_ADDRESS && operand->count == 2 &&
                         operand->items[1].count == (size_t)count);
    if (decoder->refused) {
        return;
    }
    operands->other = decode_address(
        decoder, &(PtxOperand){.kind = OPERAND_ADDRESS, .items = operand->items, .count = 1},
        SPACE_GENERIC);
    for (int axis = 0; axis < count; axis++) {
        operands->corner[axis] = decode_source(decoder, &operand->items[1].items[axis], PTX_S32);
    }
}

/* One for each dimension of an image, or in the wide modes "{halo, offset along a row}" */
static void decode_offsets(Decoder *decoder, const PtxOperand *operand, BulkOperands *operands)
{
    bool is_wide = tile_is_wide(operands->mode);
    require(decoder, operand->kind == OPERAND_VECTOR &&
                         operand->count == (is_wide ? 2 : (size_t)operands->rank - 2));
    for (size_t i = 0; i < operand->count && !decoder->refused; i++) {
        Slot *slot = is_wide && i == 0 ? &operands->halo : &operands->offsets[i + !is_wide];
        *slot = decode_source(decoder, &operand->items[i], PTX_U16);
    }
}

static void take_tile_mode(Decoder *decoder, BulkOperands *operands)
{
    take(decoder, "tile");
    if (take(decoder, operands->loads ? "tile::gather4" : "tile::scatter4")) {
        operands->mode = TILE_FOUR_ROWS;
        require(decoder, operands->rank == 2);
    } else if (take(decoder, operands->loads ? "im2col" : "im2col_no_offs")) {
        operands->mode = TILE_IM2COL;
    } else if (operands->loads && take(decoder, "im2col::w")) {
        operands->mode = TILE_WIDE;
    } else if (operands->loads && take(decoder, "im2col::w::128")) {
        operands->mode = TILE_WIDE_128;
    }
    require(decoder, operands->mode < TILE_IM2COL || operands->rank >= 3);
}

static void take_reduction(Decoder *decoder, const BulkOperands *operands)
{
    require(decoder, !operands->loads || operands->rank == 0);
    take_atomic_operation(decoder);
    if (operands->rank == 0) {
        take(decoder, "noftz");
        PtxType type = decoder->instruction->type = take_type(decoder);
        require(decoder, bits_of(type) >= 16 && bits_of(type) <= 64 && !ptx_types[type].half);
    }
    decoder->program->communicates = true;
}

/* Returns the space that it copies from. */
static PtxSpace take_transfer_modifiers(Decoder *decoder, BulkOperands *operands)
{
    Instruction *instruction = decoder->instruction;
    operands->rank =
        take(decoder, "tensor") ? 1 + TAKE_REQUIRED(decoder, "1d", "2d", "3d", "4d", "5d") : 0;
    operands->loads = take_space(decoder) == SPACE_SHARED;
    operands->is_remote = instruction->flags & FLAG_CLUSTER;
    require(decoder,
            take(decoder, operands->loads ? "mbarrier::complete_tx::bytes" : "bulk_group"));
    take_tile_mode(decoder, operands);
    take(decoder, "weak");
    take(decoder, "cta_group::1");
    take_flag(decoder, "cta_group::2", FLAG_PAIRED);
    operands->reduces = take(decoder, "reduce");
    if (operands->reduces) {
        take_reduction(decoder, operands);
    }
    take_cache_hints(decoder);
    PtxSpace from = take_space(decoder);
    require(decoder, !operands->reduces || from == SPACE_SHARED);
    return from;
}

/* Those that only a copy without a tensor map has. Returns the position of the next operand. */
static size_t decode_plain(Decoder *decoder, PtxSpace from, BulkOperands *operands)
{
    size_t next = 2;
    operands->other = decode_address(decoder, operand_at(decoder, operands->loads),
                                     operands->loads ? from : SPACE_GLOBAL);
    operands->size = decode_source(decoder, operand_at(decoder, next++), PTX_U32);
    if (operands->loads && take(decoder, "ignore_oob")) {
        operands->ignored[0] = decode_source(decoder, operand_at(decoder, next++), PTX_U32);
        operands->ignored[1] = decode_source(decoder, operand_at(decoder, next++), PTX_U32);
    }
    if (!operands->loads && take(decoder, "cp_mask")) {
        operands->byte_mask = decode_source(
            decoder, operand_at(decoder, decoder->source->operand_count - 1), PTX_U16);
    }
    return next;
}

/* "to, from[, size][, left, right][, barrier][, offsets][, blocks][, policy][, mask]" */
static void decode_transfer(Decoder *decoder)
{
    BulkOperands *operands = ARENA_NEW(&decoder->program->arena, BulkOperands, 1);
    PtxSpace from = take_transfer_modifiers(decoder, operands);
    operands->shared = decode_address(decoder, operand_at(decoder, !operands->loads), SPACE_SHARED);
    size_t next = 2;
    if (operands->rank) {
        decode_tensor(decoder, operand_at(decoder, operands->loads), operands);
    } else {
        next = decode_plain(decoder, from, operands);
    }
    if (operands->loads) {
        operands->barrier = decode_address(decoder, operand_at(decoder, next++), SPACE_SHARED);
    }
    if (operands->loads && operands->mode >= TILE_IM2COL) {
        decode_offsets(decoder, operand_at(decoder, next++), operands);
    }
    if (take_multicast(decoder)) {
        operands->multicast = decode_source(decoder, operand_at(decoder, next), PTX_U16);
    }
    decoder->instruction->details = operands;
    decoder->instruction->flags |= FLAG_BULK | FLAG_CLUSTER;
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
