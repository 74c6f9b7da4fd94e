/*
 * What moves data in tensor memory: tcgen05.ld and st for registers, tcgen05.cp from shared memory,
 * and tcgen05.shift from row to row.
 */
#include "vgpu/exec/cluster.h"
#include "vgpu/ir/modes.h"
#include "vgpu/ops/collective.h"
#include "vgpu/ops/tcgen05.h"

/* Lanes of tensor memory, by bits of each. */
typedef enum { SHAPE_32X32, SHAPE_16X64, SHAPE_16X128, SHAPE_16X256, SHAPE_16X32_TWICE } Shape;

typedef struct {
    Shape shape;
    bool packs;       /* a register has the lower halves of two columns */
    uint32_t columns; /* of the access, or of each of the two */
    uint32_t split;   /* from the first of the two to the second */
} Transfer;

typedef struct {
    unsigned lane;
    unsigned column;
} Place;

/* Of a thread's register, counted from the address and as if nothing were packed. */
static Place place_of(Shape shape, unsigned thread, unsigned index)
{
    switch (shape) {
    case SHAPE_32X32: return (Place){thread, index};
    case SHAPE_16X64: return (Place){thread / 4 + thread % 2 * 8, thread / 2 % 2 + index * 2};
    case SHAPE_16X128: return (Place){thread / 4 + index % 2 * 8, thread % 4 + index / 2 * 4};
    case SHAPE_16X256:
        return (Place){thread / 4 + index / 2 % 2 * 8, thread % 4 * 2 + index % 2 + index / 4 * 8};
    default: return (Place){thread % TENSOR_BAND, index};
    }
}

/* A warp reaches its own quarter, whichever one the address names. False after a fault. */
static bool find_corner(Warp *warp, const Instruction *instruction, Place *corner)
{
    const Transfer *transfer = instruction->details;
    uint32_t address = (uint32_t)lane_address(warp, instruction, 0);
    unsigned lane = tensor_lane(address);
    unsigned quarter = warp->index % TENSOR_QUARTERS;
    *corner = (Place){quarter * WARP_LANES + lane % WARP_LANES, tensor_column(address)};
    if (!slot_is_uniform(warp, instruction->in[0])) {
        warp_fault(warp, instruction, 0, FINDING_SYNC,
                   "%s needs the same address in every lane of the warp",
                   instruction->source->spelling);
    } else if (lane % (transfer->shape == SHAPE_32X32 ? WARP_LANES : TENSOR_BAND) != 0) {
        warp_fault(warp, instruction, 0, FINDING_ALIGNMENT,
                   "misaligned access to tensor memory, from its lane %u on", lane);
    } else if (lane >= WARP_LANES && lane != corner->lane && warp->launch->observer) {
        observer_doubt(warp, instruction,
                       "this address is in another warp's quarter of tensor memory, and a warp "
                       "reaches only its own");
    }
    return warp->block->fault.kind == FINDING_NONE;
}

static bool reach_transfer(Warp *warp, const Instruction *instruction, Place corner)
{
    const Transfer *transfer = instruction->details;
    unsigned bands = (transfer->shape == SHAPE_32X32 ? 3U : 1U) << corner.lane / TENSOR_BAND;
    TensorTouch touch = {.warp = warp,
                         .instruction = instruction,
                         .owner = warp->block,
                         .area = {(uint8_t)bands, corner.column, transfer->columns},
                         .kind = instruction->mode == TENSOR_LOAD ? ACCESS_READ : ACCESS_WRITE};
    if (!tensor_reach(&touch)) {
        return false;
    }
    touch.area.first += transfer->split;
    return transfer->split == 0 || tensor_reach(&touch);
}

static void move_word(uint32_t *held, uint32_t *cell, bool loads, bool packs)
{
    if (loads) {
        *held = packs ? (cell[0] & UINT16_MAX) | cell[1] << 16 : cell[0];
    } else if (packs) {
        cell[0] = *held & UINT16_MAX;
        cell[1] = *held >> 16;
    } else {
        cell[0] = *held;
    }
}

static const Instruction *run_transfer(Warp *warp, const Instruction *instruction)
{
    Place corner;
    if (!warp_converge(warp, instruction) || !find_corner(warp, instruction, &corner) ||
        !reach_transfer(warp, instruction, corner)) {
        return warp->end;
    }
    const Transfer *transfer = instruction->details;
    TensorMemory *memory = warp->block->tensor;
    for (unsigned i = 0; i < instruction->list_count; i++) {
        uint32_t *held = slot_address(warp, instruction->list[i]);
        for (unsigned thread = 0; thread < WARP_LANES; thread++) {
            Place place = place_of(transfer->shape, thread, i);
            unsigned column = corner.column + (place.column << transfer->packs) +
                              thread / TENSOR_BAND * transfer->split;
            move_word(&held[thread], &memory->cells[corner.lane + place.lane][column],
                      instruction->mode == TENSOR_LOAD, transfer->packs);
        }
    }
    return instruction + 1;
}

/* "registers, [address][, split]" or "[address][, split], registers" */
void decode_tensor_transfer(Decoder *decoder)
{
    static const struct {
        unsigned registers;
        unsigned columns;
    } sizes[] = {{1, 1}, {1, 2}, {2, 4}, {4, 8}, {1, 1}};
    Instruction *instruction = decoder->instruction;
    bool loads = instruction->mode == TENSOR_LOAD;
    Transfer *transfer = ARENA_NEW(&decoder->program->arena, Transfer, 1);
    transfer->shape = TAKE_REQUIRED(decoder, "32x32b", "16x64b", "16x128b", "16x256b", "16x32bx2");
    transfer->packs = take(decoder, loads ? "pack::16b" : "unpack::16b");
    unsigned repeats =
        1U << TAKE_REQUIRED(decoder, "x1", "x2", "x4", "x8", "x16", "x32", "x64", "x128");
    unsigned registers = sizes[transfer->shape].registers * repeats;
    transfer->columns = sizes[transfer->shape].columns * repeats << transfer->packs;
    bool is_split = transfer->shape == SHAPE_16X32_TWICE;
    if (is_split) {
        transfer->split = (uint16_t)operand_at(decoder, 1 + loads)->value;
    }
    require(decoder, take_type(decoder) == PTX_B32 && registers <= 128);
    decode_converged(decoder, run_transfer);
    decode_main_address(decoder, operand_at(decoder, loads), SPACE_SHARED);
    decode_list(decoder, operand_at(decoder, loads ? 0 : 1 + is_split), PTX_B32, registers, loads);
    require(decoder, !decoder->irregular);
    instruction->list_targets = loads ? instruction->list_count : 0;
    instruction->effects |= loads ? EFFECT_RESULT : 0;
    instruction->details = transfer;
}

typedef struct {
    unsigned rows;
    unsigned chunks;                  /* of a row */
    uint8_t sources[TENSOR_QUARTERS]; /* which share of the rows each quarter gets */
    PtxType element;                  /* that gets a byte of its own */
} CopyShape;

typedef struct {
    Deferred deferred;
    BlockGroup group;
    Descriptor descriptor;
    unsigned column;
    unsigned first_lane; /* in each quarter */
} PendingCopy;

/* Of each quarter. Four rows renew just the lane that a shift has left stale. */
static unsigned lanes_copied(const CopyShape *shape)
{
    return shape->rows == TENSOR_QUARTERS ? 1 : WARP_LANES;
}

static void expand_chunk(uint32_t *cells, const char *bytes, PtxType element)
{
    Matrix elements;
    Fragment outline = {.type = element, .bits = 8, .rows = 1, .columns = CHUNK_BYTES};
    matrix_unpack(&elements, 0, 1, bytes, CHUNK_BYTES, element);
    for (unsigned i = 0; i < CHUNK_BYTES; i++) {
        ((uint8_t *)cells)[i] = (uint8_t)(elements.bits[i] << fragment_box_shift(&outline));
    }
}

static bool complete_copy(Warp *warp, unsigned thread, const Deferred *operation)
{
    (void)warp, (void)thread;
    const PendingCopy *copy = (const PendingCopy *)operation;
    const CopyShape *shape = operation->instruction->details;
    unsigned lanes = lanes_copied(shape);
    for (unsigned i = 0; i < copy->group.count * TENSOR_QUARTERS * lanes; i++) {
        Block *block = copy->group.blocks[i / lanes / TENSOR_QUARTERS];
        unsigned quarter = i / lanes % TENSOR_QUARTERS;
        unsigned lane = quarter * WARP_LANES + copy->first_lane + i % lanes;
        unsigned row = shape->sources[quarter] * lanes + i % lanes;
        for (unsigned chunk = 0; chunk < shape->chunks; chunk++) {
            expand_chunk(&block->tensor->cells[lane][copy->column + chunk * 4],
                         block->shared + descriptor_chunk(&copy->descriptor, false, row, chunk),
                         shape->element);
        }
    }
    return true;
}

static bool reach_copy(Warp *warp, unsigned lane, const PendingCopy *copy, Block *block)
{
    const Instruction *instruction = copy->deferred.instruction;
    const CopyShape *shape = instruction->details;
    for (unsigned i = 0; i < shape->rows * shape->chunks; i++) {
        uint32_t address =
            descriptor_chunk(&copy->descriptor, false, i / shape->chunks, i % shape->chunks);
        if (!chunk_reach(warp, instruction, lane, address | block->tag,
                         2 * bits_of(shape->element))) {
            return false;
        }
    }
    TensorArea area = {bands_of(copy->first_lane, lanes_copied(shape)), copy->column,
                       shape->chunks * 4};
    return tensor_reach(&(TensorTouch){warp, instruction, block, area, ACCESS_WRITE, lane});
}

/* in[1] is the descriptor. */
static bool issue_copy(Warp *warp, const Instruction *instruction, unsigned lane)
{
    uint32_t address = (uint32_t)lane_address(warp, instruction, lane);
    bool is_whole = lanes_copied(instruction->details) == WARP_LANES;
    PendingCopy copy = {.deferred = {.complete = complete_copy, .instruction = instruction},
                        .descriptor =
                            descriptor_of_tcgen05(lane_read(warp, instruction->in[1], lane)),
                        .column = tensor_column(address),
                        .first_lane = is_whole ? 0 : tensor_lane(address) % WARP_LANES};
    bool issued = block_group_find(warp, instruction, lane, &copy.group) &&
                  descriptor_check(warp, instruction, lane, &copy.descriptor);
    for (unsigned i = 0; i < copy.group.count; i++) {
        issued = issued && reach_copy(warp, lane, &copy, copy.group.blocks[i]);
    }
    if (issued) {
        deferred_add_in_order(copy.group.blocks[0], 0, &copy.deferred, sizeof copy);
    }
    return issued;
}

static const Instruction *run_copy(Warp *warp, const Instruction *instruction)
{
    return run_each_lane(warp, instruction, issue_copy);
}

/* "[address], descriptor" */
void decode_tensor_copy(Decoder *decoder)
{
    static const CopyShape shapes[] = {
        {128, 2, {0, 1, 2, 3}, PTX_B8}, {128, 1, {0, 1, 2, 3}, PTX_B8},
        {32, 1, {0, 0, 0, 0}, PTX_B8},  {64, 1, {0, 1, 0, 1}, PTX_B8},
        {64, 1, {0, 0, 1, 1}, PTX_B8},  {4, 2, {0, 1, 2, 3}, PTX_B8}};
    Instruction *instruction = decoder->instruction;
    take_block_group(decoder);
    CopyShape *shape = ARENA_NEW(&decoder->program->arena, CopyShape, 1);
    *shape = shapes[TAKE_REQUIRED(decoder, "128x256b", "128x128b", "warpx4", "warpx2::02_13",
                                  "warpx2::01_23", "4x256b")];
    if (shape->rows == 32 || shape->rows == 64) {
        require(decoder, take(decoder, shape->rows == 32 ? "32x128b" : "64x128b"));
    }
    shape->element = take_packed_bytes(decoder);
    decode_main_address(decoder, operand_at(decoder, 0), SPACE_SHARED);
    instruction->in[1] = decode_source(decoder, operand_at(decoder, 1), PTX_B64);
    instruction->flags |= FLAG_CLUSTER;
    instruction->effects |= EFFECT_DETACHED;
    instruction->details = shape;
    instruction->run = run_copy;
}

void tensor_shift(const BlockGroup *group, unsigned column)
{
    for (unsigned i = 0; i < group->count * TENSOR_LANES; i++) {
        TensorMemory *memory = group->blocks[i / TENSOR_LANES]->tensor;
        unsigned lane = i % TENSOR_LANES;
        if ((lane + 1) % WARP_LANES != 0) {
            memcpy(&memory->cells[lane][column], &memory->cells[lane + 1][column],
                   COLUMNS_OF_A * sizeof(uint32_t));
        }
    }
}

typedef struct {
    Deferred deferred;
    BlockGroup group;
    unsigned column;
} PendingShift;

static bool complete_shift(Warp *warp, unsigned lane, const Deferred *operation)
{
    (void)warp, (void)lane;
    const PendingShift *shift = (const PendingShift *)operation;
    tensor_shift(&shift->group, shift->column);
    return true;
}

static bool issue_shift(Warp *warp, const Instruction *instruction, unsigned lane)
{
    uint32_t address = (uint32_t)lane_address(warp, instruction, lane);
    if (tensor_lane(address) % WARP_LANES != 0) {
        warp_fault(warp, instruction, lane, FINDING_ALIGNMENT,
                   "misaligned shift of tensor memory, from its lane %u on", tensor_lane(address));
        return false;
    }
    PendingShift shift = {.deferred = {.complete = complete_shift, .instruction = instruction},
                          .column = tensor_column(address)};
    TensorArea area = {ALL_BANDS, shift.column, COLUMNS_OF_A};
    bool issued = block_group_find(warp, instruction, lane, &shift.group);
    for (unsigned i = 0; issued && i < shift.group.count; i++) {
        issued = tensor_reach(
            &(TensorTouch){warp, instruction, shift.group.blocks[i], area, ACCESS_UPDATE, lane});
    }
    if (issued) {
        deferred_add_in_order(shift.group.blocks[0], 0, &shift.deferred, sizeof shift);
    }
    return issued;
}

static const Instruction *run_shift(Warp *warp, const Instruction *instruction)
{
    return run_each_lane(warp, instruction, issue_shift);
}

/* "[address]" */
void decode_tensor_shift(Decoder *decoder)
{
    take_block_group(decoder);
    require(decoder, take(decoder, "down"));
    decode_main_address(decoder, operand_at(decoder, 0), SPACE_SHARED);
    decoder->instruction->effects |= EFFECT_DETACHED;
    decoder->instruction->run = run_shift;
}
