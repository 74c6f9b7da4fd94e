#include "vgpu/ops/descriptor.h"

#include "vgpu/ops/band.h"

Descriptor descriptor_of_wgmma(uint64_t bits)
{
    static const uint32_t line_chunks[] = {1, 8, 4, 2};
    return (Descriptor){.start = low_bits(bits, 14) * CHUNK_BYTES,
                        .leading_offset = low_bits(bits >> 16, 14) * CHUNK_BYTES,
                        .stride_offset = low_bits(bits >> 32, 14) * CHUNK_BYTES,
                        .base_offset = low_bits(bits >> 49, 3),
                        .line_chunks = line_chunks[bits >> 62]};
}

/* It has one more bit for the swizzle. Bit 52 asks for a mode that a B200 does not have. */
Descriptor descriptor_of_tcgen05(uint64_t bits)
{
    Descriptor descriptor = descriptor_of_wgmma(bits);
    descriptor.swizzles_pairs = bits >> 61 == 1;
    if (descriptor.swizzles_pairs) {
        descriptor.line_chunks = 8;
    } else if (bits >> 61 & 1) {
        descriptor.line_chunks = 0;
    }
    descriptor.line_chunks *= !(bits >> 52 & 1);
    return descriptor;
}

/*
 * By the PTX ISA's table of canonical layouts, an address is a part for the line and a part for the
 * chunk, and is then swizzled. The width of a swizzle is a power of two.
 */
static inline uint32_t line_offset(const Descriptor *descriptor, bool transposed, uint32_t line)
{
    uint32_t width = descriptor->line_chunks;
    unsigned line_bits = 3 - descriptor->swizzles_pairs;
    uint32_t between =
        transposed && width == 1 ? descriptor->leading_offset : descriptor->stride_offset;
    return (line >> line_bits) * between + (line & ((1U << line_bits) - 1)) * width * CHUNK_BYTES;
}

static inline uint32_t chunk_offset(const Descriptor *descriptor, bool transposed, uint32_t chunk)
{
    uint32_t width = descriptor->line_chunks;
    uint32_t between =
        transposed && width == 1 ? descriptor->stride_offset : descriptor->leading_offset;
    return (chunk >> __builtin_ctz(width)) * between + (chunk & (width - 1)) * CHUNK_BYTES;
}

static inline uint32_t swizzled(const Descriptor *descriptor, uint32_t offset)
{
    uint32_t address = descriptor->start + offset;
    uint32_t turn = ((address >> 7) - descriptor->base_offset) << (4 + descriptor->swizzles_pairs);
    return address ^ (turn & (descriptor->line_chunks - 1) * CHUNK_BYTES);
}

uint32_t descriptor_chunk(const Descriptor *descriptor, bool transposed, uint32_t line,
                          uint32_t chunk)
{
    return swizzled(descriptor, line_offset(descriptor, transposed, line) +
                                    chunk_offset(descriptor, transposed, chunk));
}

/* From the offset of each square's first line to the addresses of all eight. */
static void spread_to_lines(Descriptor descriptor, bool transposed, const uint32_t *firsts,
                            size_t count, uint32_t *restrict addresses)
{
    uint32_t lines[SQUARE_SIDE];
    for (uint32_t i = 0; i < SQUARE_SIDE; i++) {
        lines[i] = line_offset(&descriptor, transposed, i);
    }
    for (size_t square = 0; square < count; square++, addresses += SQUARE_SIDE) {
#pragma GCC unroll 1
        for (size_t i = 0; i < SQUARE_SIDE; i++) {
            addresses[i] = swizzled(&descriptor, firsts[square] + lines[i]);
        }
    }
}

void shared_matrix_lay_out(const SharedMatrix *matrix, unsigned first, unsigned rows,
                           unsigned columns, Layout *layout)
{
    bool is_a = matrix->role == ROLE_A;
    bool transposed = matrix->transposed;
    unsigned length = layout->length = CHUNK_BYTES * 8 / matrix->bits;
    unsigned length_bits = (unsigned)__builtin_ctz(length);
    uint32_t outer_step = is_a ? columns : 1;
    uint32_t k_step = is_a ? 1 : columns;
    layout->step = transposed ? outer_step : k_step;
    layout->line_step = transposed ? k_step : outer_step;
    unsigned across = transposed ? length : SQUARE_SIDE;
    unsigned along = transposed ? SQUARE_SIDE : length;
    unsigned band = is_a ? BAND_ROWS : across;
    Descriptor descriptor = matrix->descriptor;
    uint32_t firsts[MAX_SQUARES];
    size_t square = 0;
    for (unsigned start = 0; start < (is_a ? rows : columns); start += band) {
        for (unsigned k = 0; k < (is_a ? columns : rows); k += along) {
            for (unsigned outer = start; outer < start + band; outer += across, square++) {
                uint32_t chunk = (transposed ? first + outer : k) >> length_bits;
                firsts[square] =
                    line_offset(&descriptor, transposed, transposed ? k : first + outer) +
                    chunk_offset(&descriptor, transposed, chunk);
                layout->corners[square] = outer * outer_step + k * k_step;
            }
        }
    }
    spread_to_lines(descriptor, transposed, firsts, square, layout->addresses);
    layout->count = square * SQUARE_SIDE;
}

void stored_squares_unpack(const StoredSquares *stored, PtxType type, Matrix *matrix)
{
    const Layout *layout = &stored->layout;
    for (size_t i = 0; i < layout->count; i++) {
        size_t cell = layout->corners[i / SQUARE_SIDE] + i % SQUARE_SIDE * layout->line_step;
        matrix_unpack(matrix, cell, layout->step, (const char *)stored->squares + i * CHUNK_BYTES,
                      layout->length, type);
    }
}

void stored_squares_orient(StoredSquares *stored, bool transposed)
{
    for (size_t i = 0; transposed && i < stored->layout.count / SQUARE_SIDE; i++) {
        square_transpose(&stored->squares[i], &stored->squares[i]);
    }
}
