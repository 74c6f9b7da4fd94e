#include "vgpu/ops/fragment.h"

#include <stdlib.h>
#include <sys/param.h>

enum { BLOCK_LINES = 8, LANES_PER_LINE = 4, MAX_DIMENSION = 256 };

/* Reads `letter` and the number after it. Returns 0 if they are not there. */
static unsigned read_dimension(const char **text, char letter)
{
    if (**text != letter) {
        return 0;
    }
    char *end = NULL;
    unsigned long size = strtoul(*text + 1, &end, 10);
    *text = end;
    return size <= MAX_DIMENSION ? (unsigned)size : 0;
}

TileShape take_shape(Decoder *decoder)
{
    for (size_t i = 1; i < decoder->source->word_count; i++) {
        const char *text = decoder->source->words[i];
        unsigned m = read_dimension(&text, 'm');
        unsigned n = read_dimension(&text, 'n');
        unsigned k = read_dimension(&text, 'k');
        if (m && n && k && *text == '\0') {
            take(decoder, decoder->source->words[i]);
            return (TileShape){m, n, k};
        }
    }
    require(decoder, false);
    return (TileShape){0};
}

PtxType take_packed_bytes(Decoder *decoder)
{
    if (!take(decoder, "b8x16")) {
        return PTX_B8;
    }
    return TAKE_REQUIRED(decoder, "b4x16_p64", "b6x16_p32") == 0 ? PTX_E2M1 : PTX_E2M3;
}

void decode_converged(Decoder *decoder, Handler run)
{
    require(decoder, take(decoder, "sync"));
    take(decoder, "aligned");
    decoder->instruction->run = run;
}

static unsigned elements_per_register(PtxType type)
{
    return MAX(32 / bits_of(type), 1);
}

Fragment fragment_outline(MatrixRole role, TileShape shape, PtxType type)
{
    unsigned rows = role == ROLE_B ? shape.k : shape.m;
    unsigned columns = role == ROLE_A ? shape.k : shape.n;
    return (Fragment){.type = type, .bits = bits_of(type), .rows = rows, .columns = columns};
}

/*
 * Every fragment is made of blocks of eight lines: rows, or columns in B. Four lanes share a line,
 * each with a `run` of neighbouring elements. A lane's blocks go first across a band, which is 16
 * rows or 8 columns wide, then along it, then to the next band.
 */
static uint16_t place_of(const Fragment *fragment, MatrixRole role, unsigned run, unsigned element,
                         unsigned lane)
{
    unsigned across = role != ROLE_B && fragment->rows > BLOCK_LINES ? 2 : 1;
    unsigned along = (role == ROLE_B ? fragment->rows : fragment->columns) / (LANES_PER_LINE * run);
    unsigned block = element / run;
    unsigned band = block / across / along;
    unsigned line = (band * across + block % across) * BLOCK_LINES + lane / LANES_PER_LINE;
    unsigned position =
        (block / across % along * LANES_PER_LINE + lane % LANES_PER_LINE) * run + element % run;
    return (uint16_t)(role == ROLE_B ? position * fragment->columns + line
                                     : line * fragment->columns + position);
}

Fragment decode_fragment(Decoder *decoder, const PtxOperand *operand, MatrixRole role,
                         TileShape shape, PtxType type, bool written)
{
    Instruction *instruction = decoder->instruction;
    Fragment fragment = fragment_outline(role, shape, type);
    if (decoder->refused) {
        return fragment;
    }
    unsigned elements = fragment.rows * fragment.columns / WARP_LANES;
    fragment.first = instruction->list_count;
    fragment.registers = elements / elements_per_register(type);
    /* wmma's f16 operands keep the eight registers that they had on Volta, and so repeat. */
    bool repeats = instruction->opcode == OP_WMMA && type == PTX_F16 && role != ROLE_ACCUMULATOR;
    fragment.copies = repeats ? 8 / fragment.registers : 1;
    decode_list(decoder, operand, type == PTX_F64 ? PTX_F64 : PTX_B32,
                fragment.registers * fragment.copies, written);
    require(decoder, !decoder->irregular);
    instruction->list_targets = written ? instruction->list_count : instruction->list_targets;
    uint16_t *places = ARENA_NEW(&decoder->program->arena, uint16_t, elements * WARP_LANES);
    unsigned run = role == ROLE_ACCUMULATOR ? 2 : elements_per_register(type);
    for (unsigned i = 0; i < elements * WARP_LANES; i++) {
        places[i] = place_of(&fragment, role, run, i / WARP_LANES, i % WARP_LANES);
    }
    fragment.places = places;
    return fragment;
}

Slot decode_listed(Decoder *decoder, const PtxOperand *operand)
{
    const Instruction *instruction = decoder->instruction;
    decode_list(decoder, operand, PTX_B32, 1, false);
    return decoder->refused ? (Slot){0} : instruction->list[instruction->list_count - 1];
}

/* `bits` is a constant wherever this is inlined, which unrolls the elements of a register. */
static inline void scatter(const uint32_t *lanes, const uint16_t *places, unsigned bits,
                           Matrix *matrix)
{
    unsigned count = 32 / bits;
#pragma GCC unroll 8
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        uint32_t word = lanes[lane];
#pragma GCC unroll 8
        for (unsigned i = 0; i < count; i++) {
            matrix->bits[places[i * WARP_LANES + lane]] = low_bits(word >> i * bits, bits);
        }
    }
}

static inline void gather(uint32_t *lanes, const uint16_t *places, unsigned bits,
                          const Matrix *matrix)
{
    unsigned count = 32 / bits;
#pragma GCC unroll 8
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        uint32_t word = 0;
#pragma GCC unroll 4
        for (unsigned i = 0; i < count; i++) {
            word |= matrix->bits[places[i * WARP_LANES + lane]] << i * bits;
        }
        lanes[lane] = word;
    }
}

void fragment_read(const Warp *warp, const Instruction *instruction, const Fragment *fragment,
                   Matrix *matrix)
{
    unsigned bits = fragment->bits;
    size_t step = (size_t)MAX(32 / MAX(bits, 1), 1) * WARP_LANES;
    for (unsigned i = 0; i < fragment->registers; i++) {
        const void *lanes = slot_address(warp, instruction->list[fragment->first + i]);
        const uint16_t *places = fragment->places + i * step;
        switch (bits) {
        case 1: scatter(lanes, places, 1, matrix); break;
        case 4: scatter(lanes, places, 4, matrix); break;
        case 8: scatter(lanes, places, 8, matrix); break;
        case 16: scatter(lanes, places, 16, matrix); break;
        case 32: scatter(lanes, places, 32, matrix); break;
        default:
            for (unsigned lane = 0; lane < WARP_LANES; lane++) {
                matrix->wide_bits[places[lane]] = ((const uint64_t *)lanes)[lane];
            }
        }
    }
}

void fragment_write(Warp *warp, const Instruction *instruction, const Fragment *fragment,
                    const Matrix *matrix)
{
    unsigned bits = bits_of(fragment->type);
    size_t step = elements_per_register(fragment->type) * WARP_LANES;
    for (unsigned i = 0; i < fragment->registers * fragment->copies; i++) {
        void *lanes = slot_address(warp, instruction->list[fragment->first + i]);
        const uint16_t *places = fragment->places + i % fragment->registers * step;
        switch (bits) {
        case 8: gather(lanes, places, 8, matrix); break;
        case 16: gather(lanes, places, 16, matrix); break;
        case 32: gather(lanes, places, 32, matrix); break;
        default:
            for (unsigned lane = 0; lane < WARP_LANES; lane++) {
                ((uint64_t *)lanes)[lane] = matrix->wide_bits[places[lane]];
            }
        }
    }
}

void matrix_unbox(Matrix *matrix, const Fragment *fragment)
{
    unsigned shift = fragment_box_shift(fragment);
    for (unsigned i = 0; shift && i < fragment->rows * fragment->columns; i++) {
        matrix->bits[i] >>= shift;
    }
}

void matrix_spread(Matrix *matrix, const uint64_t *metadata, unsigned count, unsigned depth,
                   unsigned bits)
{
    enum { DEEPEST = 128 };
    for (unsigned row = count; row-- > 0;) {
        uint32_t whole[DEEPEST] = {0};
        const uint32_t *kept = &matrix->bits[row * depth / 2];
        for (unsigned i = 0; i < depth / 2; i++) {
            unsigned unit = bits == 32 ? 2 * i : i >> (bits == 4);
            unsigned place = unit / 2 * 4 + (metadata[row] >> 2 * unit & 3);
            if (bits == 4) {
                whole[2 * place + i % 2] = kept[i];
            } else {
                whole[place >> (bits == 32)] = kept[i];
            }
        }
        memcpy(&matrix->bits[row * depth], whole, depth * sizeof *whole);
    }
}

/*
 * Each four lanes have the metadata of two rows, eight apart, and the selector says which of them.
 * For bytes and nibbles a lane has eight groups of one row, and otherwise four groups of both.
 */
void fragment_spread(const Warp *warp, Slot metadata, unsigned selector, Fragment *fragment,
                     Matrix *matrix)
{
    uint64_t rows[2 * BLOCK_LINES] = {0};
    unsigned lanes = fragment->columns * fragment->bits / 128; /* of the four, that have any */
    lanes *= fragment->bits <= 8 ? 2 : 1;
    for (unsigned line = 0; line < BLOCK_LINES; line++) {
        for (unsigned i = 0; i < lanes; i++) {
            unsigned lane = line * LANES_PER_LINE + (selector * lanes + i) % LANES_PER_LINE;
            uint64_t word = lane_read(warp, metadata, lane);
            if (fragment->bits <= 8) {
                rows[line + i % 2 * BLOCK_LINES] |= word << i / 2 * 32;
            } else {
                rows[line] |= low_bits(word, 16) << i * 16;
                rows[line + BLOCK_LINES] |= word >> 16 << i * 16;
            }
        }
    }
    fragment->columns *= 2;
    matrix_spread(matrix, rows, fragment->rows, fragment->columns, fragment->bits);
}

static void unpack_bits(uint32_t *cells, size_t step, const char *bytes, size_t count,
                        unsigned bits)
{
    unsigned __int128 all = 0;
    memcpy(&all, bytes, MIN(count * bits / 8, sizeof all));
    for (size_t i = 0; i < count; i++, all >>= bits) {
        cells[i * step] = (uint32_t)low_bits((uint64_t)all, bits);
    }
}

/* `size` is a constant wherever this is inlined. */
static inline void unpack(uint32_t *cells, size_t step, const char *bytes, size_t count,
                          size_t size)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        uint32_t value = 0;
        memcpy(&value, bytes + i * size, size);
        cells[i * step] = value;
    }
}

void matrix_unpack(Matrix *matrix, size_t cell, size_t step, const char *bytes, size_t count,
                   PtxType type)
{
    switch (bits_of(type)) {
    case 4:
    case 6: unpack_bits(&matrix->bits[cell], step, bytes, count, bits_of(type)); break;
    case 8: unpack(&matrix->bits[cell], step, bytes, count, 1); break;
    case 16: unpack(&matrix->bits[cell], step, bytes, count, 2); break;
    case 32: unpack(&matrix->bits[cell], step, bytes, count, 4); break;
    default:
        for (size_t i = 0; i < count; i++) {
            memcpy(&matrix->f64[cell + i * step], bytes + i * sizeof(double), sizeof(double));
        }
    }
}

void matrix_pack(const Matrix *matrix, size_t cell, size_t step, char *bytes, size_t count,
                 PtxType type)
{
    size_t size = bits_of(type) / 8;
    for (size_t i = 0; i < count; i++, cell += step) {
        uint64_t value = type == PTX_F64 ? matrix->wide_bits[cell] : matrix->bits[cell];
        memcpy(bytes + i * size, &value, size);
    }
}
