#include "vgpu/ops/matrix_access.h"

#include "vgpu/ops/collective.h"
#include "vgpu/ops/warp_access.h"

#include <sys/param.h>

enum { MAX_STORED_BYTES = 1024, MAX_OPERAND_REGISTERS = 8 };

void matrix_order_lanes(Warp *warp)
{
    if (warp->launch->observer) {
        observe_warp_sync(warp, ALL_LANES);
    }
}

/* A wmma matrix in memory is lines, which are its rows or its columns. in[1] is their stride. */
typedef struct {
    Fragment fragment;
    unsigned lines;
    unsigned length;                         /* of a line, in elements */
    unsigned line_step;                      /* in a Matrix, from one line to the next */
    unsigned element_step;                   /* and along one */
    bool has_squares;                        /* each of its registers is eight pieces of lines */
    bool is_transposed;                      /* those lines do not run along k */
    uint16_t corners[MAX_OPERAND_REGISTERS]; /* of the squares, in bytes, among the lines */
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

/* Each line is accessed in the name of the lane of its number. */
static WarpAccess aim_at_lines(const Warp *warp, const Instruction *instruction,
                               uint64_t addresses[WARP_LANES])
{
    const StoredMatrix *stored = instruction->details;
    uint32_t element = bits_of(instruction->type) / 8;
    uint64_t stride = (uint64_t)(uint32_t)lane_read(warp, instruction->in[1], 0) * element;
    uint64_t first = lane_address(warp, instruction, 0);
    for (unsigned line = 0; line < WARP_LANES; line++) {
        addresses[line] = first + line * stride;
    }
    return (WarpAccess){addresses,
                        WIDTH_64,
                        0,
                        instruction->space,
                        first_lanes(stored->lines),
                        stored->length * element};
}

static void load_squares(Warp *warp, const Instruction *instruction, const char *lines, size_t size)
{
    const StoredMatrix *stored = instruction->details;
    const Fragment *fragment = &stored->fragment;
    for (unsigned i = 0; i < fragment->registers; i++) {
        Square square;
        for (size_t line = 0; line < SQUARE_SIDE; line++) {
            memcpy(square.bytes[line], lines + stored->corners[i] + line * size, LINE_BYTES);
        }
        if (stored->is_transposed) {
            square_transpose(&square, &square);
        }
        for (unsigned copy = 0; copy < fragment->copies; copy++) {
            Slot slot = instruction->list[fragment->first + copy * fragment->registers + i];
            *(Square *)slot_address(warp, slot) = square;
        }
    }
}

static const Instruction *run_wmma_load(Warp *warp, const Instruction *instruction)
{
    if (!begin_wmma_access(warp, instruction)) {
        return warp->end;
    }
    const StoredMatrix *stored = instruction->details;
    uint64_t addresses[WARP_LANES];
    WarpAccess access = aim_at_lines(warp, instruction, addresses);
    char lines[MAX_STORED_BYTES];
    if (!warp_access_read(warp, instruction, &access, lines)) {
        return warp->end;
    }
    if (stored->has_squares) {
        load_squares(warp, instruction, lines, access.size);
    } else {
        Matrix matrix;
        for (size_t line = 0; line < stored->lines; line++) {
            matrix_unpack(&matrix, line * stored->line_step, stored->element_step,
                          lines + line * access.size, stored->length, instruction->type);
        }
        fragment_write(warp, instruction, &stored->fragment, &matrix);
    }
    matrix_order_lanes(warp);
    return instruction + 1;
}

static const Instruction *run_wmma_store(Warp *warp, const Instruction *instruction)
{
    if (!begin_wmma_access(warp, instruction)) {
        return warp->end;
    }
    const StoredMatrix *stored = instruction->details;
    uint64_t addresses[WARP_LANES];
    WarpAccess access = aim_at_lines(warp, instruction, addresses);
    Matrix matrix;
    fragment_read(warp, instruction, &stored->fragment, &matrix);
    char lines[MAX_STORED_BYTES];
    for (size_t line = 0; line < stored->lines; line++) {
        matrix_pack(&matrix, line * stored->line_step, stored->element_step,
                    lines + line * access.size, stored->length, instruction->type);
    }
    if (!warp_access_write(warp, instruction, &access, lines, true)) {
        return warp->end;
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

static void find_squares(StoredMatrix *stored, MatrixRole role, bool by_columns)
{
    const Fragment *fragment = &stored->fragment;
    stored->is_transposed = by_columns != (role == ROLE_B);
    stored->has_squares = role != ROLE_ACCUMULATOR && fragment->type != PTX_F64 &&
                          (fragment->bits == 16 || !stored->is_transposed);
    for (size_t i = 0; stored->has_squares && i < fragment->registers; i++) {
        unsigned cell = fragment->places[i * WARP_LANES * (32 / fragment->bits)];
        unsigned row = cell / fragment->columns;
        unsigned column = cell % fragment->columns;
        unsigned element = by_columns ? column * fragment->rows + row : cell;
        stored->corners[i] = (uint16_t)(element * fragment->bits / 8);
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
    *stored = (StoredMatrix){.fragment = fragment,
                             .lines = by_columns ? fragment.columns : fragment.rows,
                             .length = by_columns ? fragment.rows : fragment.columns,
                             .line_step = by_columns ? 1 : fragment.columns,
                             .element_step = by_columns ? fragment.columns : 1};
    if (!decoder->refused) {
        find_squares(stored, role, by_columns);
    }
    instruction->in[1] = decoder->source->operand_count > 2
                             ? decode_source(decoder, operand_at(decoder, 2), PTX_U32)
                             : slot_constant(decoder->program, WIDTH_32, stored->length);
    instruction->details = stored;
}

static void copy_oriented(const Instruction *instruction, Square *into, const Square *from)
{
    if (instruction->transposes) {
        square_transpose(into, from);
    } else {
        *into = *from;
    }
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
                             LINE_BYTES,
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
static WarpAccess aim_at_rows(const Warp *warp, const Instruction *instruction)
{
    return warp_access_at(warp, instruction->in[0], (uint64_t)instruction->displacement,
                          instruction->space,
                          first_lanes((size_t)instruction->list_count * SQUARE_SIDE), LINE_BYTES);
}

static const Instruction *run_ldmatrix(Warp *warp, const Instruction *instruction)
{
    if (!warp_converge(warp, instruction)) {
        return warp->end;
    }
    matrix_order_lanes(warp);
    WarpAccess access = aim_at_rows(warp, instruction);
    Square squares[WARP_LANES / SQUARE_SIDE];
    if (!warp_access_read(warp, instruction, &access, squares)) {
        return warp->end;
    }
    for (unsigned i = 0; i < instruction->list_count; i++) {
        copy_oriented(instruction, square_in(warp, instruction, i), &squares[i]);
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
    Square squares[WARP_LANES / SQUARE_SIDE];
    for (unsigned i = 0; i < instruction->list_count; i++) {
        if (instruction->type == PTX_B8) {
            squares[i] = transposed_bytes(square_in(warp, instruction, i));
        } else {
            copy_oriented(instruction, &squares[i], square_in(warp, instruction, i));
        }
    }
    WarpAccess access = aim_at_rows(warp, instruction);
    if (!warp_access_write(warp, instruction, &access, squares, true)) {
        return warp->end;
    }
    matrix_order_lanes(warp);
    return instruction + 1;
}

static const Instruction *run_movmatrix(Warp *warp, const Instruction *instruction)
{
    if (!warp_converge(warp, instruction)) {
        return warp->end;
    }
    square_transpose(square_in(warp, instruction, 0), square_in(warp, instruction, 1));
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
