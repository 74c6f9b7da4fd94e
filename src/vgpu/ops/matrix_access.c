#include "vgpu/ops/matrix_access.h"

#include "vgpu/ops/access.h"
#include "vgpu/ops/collective.h"

#include <sys/param.h>

enum { LINE_ALIGNMENT = 16, MAX_LINE_BYTES = 32 * sizeof(float) };

void matrix_order_lanes(Warp *warp)
{
    if (warp->launch->observer) {
        observe_warp_sync(warp, ALL_LANES);
    }
}

/* NULL after a fault. */
static const char *read_line(Warp *warp, const Instruction *instruction, unsigned lane,
                             uint64_t address, uint32_t size)
{
    LaneAccess access = {.space = instruction->space,
                         .address = address,
                         .size = size,
                         .alignment = MIN(size, LINE_ALIGNMENT),
                         .kind = ACCESS_READ};
    return access_resolve(warp, instruction, lane, &access);
}

static bool write_line(Warp *warp, const Instruction *instruction, unsigned lane, uint64_t address,
                       const void *line, uint32_t size)
{
    LaneAccess access = {.space = instruction->space,
                         .address = address,
                         .size = size,
                         .alignment = MIN(size, LINE_ALIGNMENT),
                         .kind = ACCESS_WRITE,
                         .new_bytes = line};
    char *bytes = access_resolve(warp, instruction, lane, &access);
    if (bytes) {
        memcpy(bytes, line, size);
    }
    return bytes != NULL;
}

/* A wmma matrix in memory is lines, which are its rows or its columns. in[1] is their stride. */
typedef struct {
    Fragment fragment;
    unsigned lines;
    unsigned length;       /* of a line, in elements */
    unsigned line_step;    /* in a Matrix, from one line to the next */
    unsigned element_step; /* and along one */
} StoredMatrix;

static bool begin_wmma_access(Warp *warp, const Instruction *instruction)
{
    if (!warp_converge(warp, instruction)) {
        return false;
    }
    if (!slot_is_uniform(warp, instruction->in[0]) || !slot_is_uniform(warp, instruction->in[1])) {
        warp_fault(warp, instruction, 0, FINDING_SYNC,
                   "%s needs the same address and stride in every lane of the warp",
                   instruction->source->spelling);
        return false;
    }
    matrix_order_lanes(warp);
    return true;
}

static uint64_t line_address(const Warp *warp, const Instruction *instruction, unsigned line)
{
    uint64_t stride = (uint32_t)lane_read(warp, instruction->in[1], 0);
    return lane_address(warp, instruction, 0) + line * stride * (bits_of(instruction->type) / 8);
}

static const Instruction *run_wmma_load(Warp *warp, const Instruction *instruction)
{
    if (!begin_wmma_access(warp, instruction)) {
        return warp->end;
    }
    const StoredMatrix *stored = instruction->details;
    uint32_t size = stored->length * bits_of(instruction->type) / 8;
    Matrix matrix;
    for (unsigned line = 0; line < stored->lines; line++) {
        const char *bytes =
            read_line(warp, instruction, line, line_address(warp, instruction, line), size);
        if (!bytes) {
            return warp->end;
        }
        matrix_unpack(&matrix, line * stored->line_step, stored->element_step, bytes,
                      stored->length, instruction->type);
    }
    fragment_write(warp, instruction, &stored->fragment, &matrix);
    matrix_order_lanes(warp);
    return instruction + 1;
}

static const Instruction *run_wmma_store(Warp *warp, const Instruction *instruction)
{
    if (!begin_wmma_access(warp, instruction)) {
        return warp->end;
    }
    const StoredMatrix *stored = instruction->details;
    uint32_t size = stored->length * bits_of(instruction->type) / 8;
    Matrix matrix;
    fragment_read(warp, instruction, &stored->fragment, &matrix);
    for (unsigned line = 0; line < stored->lines; line++) {
        char bytes[MAX_LINE_BYTES];
        matrix_pack(&matrix, line * stored->line_step, stored->element_step, bytes, stored->length,
                    instruction->type);
        if (!write_line(warp, instruction, line, line_address(warp, instruction, line), bytes,
                        size)) {
            return warp->end;
        }
    }
    matrix_order_lanes(warp);
    return instruction + 1;
}

bool is_wmma_operand(TileShape shape, PtxType type)
{
    switch (type) {
    case PTX_F64: return shape.m == 8 && shape.n == 8 && shape.k == 4;
    case PTX_TF32: return shape.m == 16 && shape.n == 16 && shape.k == 8;
    case PTX_F16:
    case PTX_BF16:
    case PTX_S8:
    case PTX_U8: return shape.m * shape.n == 256 && MIN(shape.m, shape.n) >= 8 && shape.k == 16;
    default: return false;
    }
}

static bool is_wmma_accumulator(TileShape shape, PtxType type)
{
    switch (type) {
    case PTX_F32: return is_wmma_operand(shape, PTX_F16) || is_wmma_operand(shape, PTX_TF32);
    case PTX_S32: return is_wmma_operand(shape, PTX_S8);
    default: return (type == PTX_F16 || type == PTX_F64) && is_wmma_operand(shape, type);
    }
}

/* "fragment, [address][, stride]", with the first two exchanged in a store */
void decode_wmma_access(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    bool stores = TAKE_REQUIRED(decoder, "load", "store");
    MatrixRole role = TAKE_REQUIRED(decoder, "a", "b", stores ? "d" : "c");
    bool by_columns = TAKE_REQUIRED(decoder, "row", "col");
    TileShape shape = take_shape(decoder);
    PtxType type = instruction->type = take_type(decoder);
    require(decoder, role == ROLE_ACCUMULATOR ? is_wmma_accumulator(shape, type)
                                              : !stores && is_wmma_operand(shape, type));
    decode_converged(decoder, stores ? run_wmma_store : run_wmma_load);
    decode_main_address(decoder, operand_at(decoder, !stores), take_space(decoder));
    Fragment fragment =
        decode_fragment(decoder, operand_at(decoder, stores), role, shape, type, !stores);
    StoredMatrix *stored = ARENA_NEW(&decoder->program->arena, StoredMatrix, 1);
    *stored = by_columns
                  ? (StoredMatrix){fragment, fragment.columns, fragment.rows, 1, fragment.columns}
                  : (StoredMatrix){fragment, fragment.rows, fragment.columns, fragment.columns, 1};
    instruction->in[1] = decoder->source->operand_count > 2
                             ? decode_source(decoder, operand_at(decoder, 2), PTX_U32)
                             : slot_constant(decoder->program, WIDTH_32, stored->length);
    instruction->details = stored;
}

/* What ldmatrix, stmatrix and movmatrix move: as it is, one register across the warp. */
enum { SQUARE_SIDE = 8 };

typedef union {
    uint16_t rows[SQUARE_SIDE][SQUARE_SIDE];
    uint8_t bytes[SQUARE_SIDE][LINE_ALIGNMENT];
} Square;

/* instruction->transposes says whether to transpose. */
static Square oriented(const Instruction *instruction, const Square *square)
{
    Square result = *square;
    for (int i = 0; i < SQUARE_SIDE && instruction->transposes; i++) {
        for (int j = 0; j < SQUARE_SIDE; j++) {
            result.rows[i][j] = square->rows[j][i];
        }
    }
    return result;
}

static Square *square_in(const Warp *warp, const Instruction *instruction, unsigned position)
{
    return slot_address(warp, instruction->list[position]);
}

/*
 * ldmatrix of bytes. A row has 16 elements of `source_type`, which get a byte each. A transposed
 * matrix has 16 such rows, and fills two registers.
 */
static const Instruction *run_load_bytes(Warp *warp, const Instruction *instruction)
{
    if (!warp_converge(warp, instruction)) {
        return warp->end;
    }
    matrix_order_lanes(warp);
    Matrix matrix;
    for (unsigned lane = 0; lane < instruction->list_count * SQUARE_SIDE; lane++) {
        LaneAccess access = {instruction->space,
                             lane_address(warp, instruction, lane),
                             2 * bits_of(instruction->source_type),
                             LINE_ALIGNMENT,
                             ACCESS_READ,
                             NULL};
        const char *bytes = access_resolve(warp, instruction, lane, &access);
        if (!bytes) {
            return warp->end;
        }
        matrix_unpack(&matrix, lane * 16, 1, bytes, 16, instruction->source_type);
    }
    for (unsigned i = 0; i < instruction->list_count * SQUARE_SIDE; i++) {
        uint8_t *row = square_in(warp, instruction, i / SQUARE_SIDE)->bytes[i % SQUARE_SIDE];
        for (unsigned j = 0; j < 16; j++) {
            unsigned cell = instruction->transposes ? (i / 16 * 16 + j) * 16 + i % 16 : i * 16 + j;
            row[j] = (uint8_t)matrix.bits[cell];
        }
    }
    matrix_order_lanes(warp);
    return instruction + 1;
}

/* For stmatrix of bytes: a register holds 16 rows of 8, as an accumulator would. */
static Square transposed_bytes(const Square *square)
{
    Square result;
    for (int i = 0; i < SQUARE_SIDE; i++) {
        for (int j = 0; j < 16; j++) {
            result.bytes[i][j] = square->bytes[j % 8][i / 2 * 4 + j / 8 * 2 + i % 2];
        }
    }
    return result;
}

/* Lane 8i + r has the address of row r of square i. */
static const Instruction *run_ldmatrix(Warp *warp, const Instruction *instruction)
{
    if (!warp_converge(warp, instruction)) {
        return warp->end;
    }
    matrix_order_lanes(warp);
    Square squares[WARP_LANES / SQUARE_SIDE];
    for (unsigned lane = 0; lane < instruction->list_count * SQUARE_SIDE; lane++) {
        uint16_t *row = squares[lane / SQUARE_SIDE].rows[lane % SQUARE_SIDE];
        const char *bytes = read_line(warp, instruction, lane,
                                      lane_address(warp, instruction, lane), sizeof *squares->rows);
        if (!bytes) {
            return warp->end;
        }
        memcpy(row, bytes, sizeof *squares->rows);
    }
    for (unsigned i = 0; i < instruction->list_count; i++) {
        *square_in(warp, instruction, i) = oriented(instruction, &squares[i]);
    }
    matrix_order_lanes(warp);
    return instruction + 1;
}

static const Instruction *run_stmatrix(Warp *warp, const Instruction *instruction)
{
    if (!warp_converge(warp, instruction)) {
        return warp->end;
    }
    matrix_order_lanes(warp);
    for (unsigned i = 0; i < instruction->list_count; i++) {
        const Square *held = square_in(warp, instruction, i);
        Square square =
            instruction->type == PTX_B8 ? transposed_bytes(held) : oriented(instruction, held);
        for (unsigned row = 0; row < SQUARE_SIDE; row++) {
            unsigned lane = i * SQUARE_SIDE + row;
            if (!write_line(warp, instruction, lane, lane_address(warp, instruction, lane),
                            square.rows[row], sizeof *square.rows)) {
                return warp->end;
            }
        }
    }
    matrix_order_lanes(warp);
    return instruction + 1;
}

static const Instruction *run_movmatrix(Warp *warp, const Instruction *instruction)
{
    if (!warp_converge(warp, instruction)) {
        return warp->end;
    }
    *square_in(warp, instruction, 0) = oriented(instruction, square_in(warp, instruction, 1));
    return instruction + 1;
}

static void decode_squares(Decoder *decoder, Handler run)
{
    decode_converged(decoder, run);
    decoder->instruction->transposes = take(decoder, "trans");
    decoder->instruction->type = take_type(decoder);
    require(decoder, decoder->instruction->type == PTX_B16);
}

/* Returns the registers that each matrix takes. */
static size_t decode_byte_matrices(Decoder *decoder, bool stores)
{
    Instruction *instruction = decoder->instruction;
    decode_converged(decoder, stores ? run_stmatrix : run_load_bytes);
    bool is_tall = stores ? take(decoder, "m16n8") : take(decoder, "m16n16");
    instruction->transposes = take(decoder, "trans");
    require(decoder, is_tall ? instruction->transposes : !stores && take(decoder, "m8n16"));
    instruction->type = PTX_B8;
    instruction->source_type = stores ? PTX_B8 : take_packed_bytes(decoder);
    require(decoder, instruction->source_type != PTX_B8 || take_type(decoder) == PTX_B8);
    return is_tall && !stores ? 2 : 1;
}

void decode_square_access(Decoder *decoder)
{
    bool stores = decoder->instruction->opcode == OP_STMATRIX;
    size_t count = (size_t)1 << TAKE_REQUIRED(decoder, "x1", "x2", "x4");
    if (take(decoder, "m8n8")) {
        decode_squares(decoder, stores ? run_stmatrix : run_ldmatrix);
    } else {
        count *= decode_byte_matrices(decoder, stores);
    }
    require(decoder, count * SQUARE_SIDE <= WARP_LANES);
    decode_main_address(decoder, operand_at(decoder, !stores), take_space(decoder));
    decode_list(decoder, operand_at(decoder, stores), PTX_B32, count, !stores);
    decoder->instruction->list_targets = stores ? 0 : count;
    require(decoder, !decoder->irregular);
}

void decode_movmatrix(Decoder *decoder)
{
    decode_squares(decoder, run_movmatrix);
    decode_list(decoder, operand_at(decoder, 0), PTX_B32, 1, true);
    decode_list(decoder, operand_at(decoder, 1), PTX_B32, 1, false);
    decoder->instruction->list_targets = 1;
    require(decoder,
            take(decoder, "m8n8") && !decoder->irregular && decoder->instruction->transposes);
}
