#include "vgpu/ops/descriptor.h"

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

/* By the PTX ISA's table of canonical layouts. */
uint32_t descriptor_chunk(const Descriptor *descriptor, bool transposed, uint32_t line,
                          uint32_t chunk)
{
    uint32_t width = descriptor->line_chunks;
    unsigned pairs = descriptor->swizzles_pairs;
    unsigned line_bits = 3 - pairs;
    bool exchanged = transposed && width == 1;
    uint32_t between_lines = exchanged ? descriptor->leading_offset : descriptor->stride_offset;
    uint32_t between_chunks = exchanged ? descriptor->stride_offset : descriptor->leading_offset;
    uint32_t address = descriptor->start + (line >> line_bits) * between_lines +
                       chunk / width * between_chunks +
                       ((uint32_t)low_bits(line, line_bits) * width + chunk % width) * CHUNK_BYTES;
    uint32_t turn = ((address >> 7) - descriptor->base_offset) << pairs;
    return address ^ (turn & (width - 1)) * CHUNK_BYTES;
}

void shared_matrix_lay_out(const SharedMatrix *matrix, unsigned first, unsigned rows,
                           unsigned columns, Layout *layout)
{
    bool is_a = matrix->role == ROLE_A;
    bool transposed = matrix->transposed;
    unsigned length = layout->length = CHUNK_BYTES * 8 / matrix->bits;
    uint32_t outer_step = is_a ? columns : 1;
    uint32_t k_step = is_a ? 1 : columns;
    layout->step = transposed ? outer_step : k_step;
    layout->count = 0;
    for (unsigned outer = 0; outer < (is_a ? rows : columns); outer += transposed ? length : 1) {
        for (unsigned k = 0; k < (is_a ? columns : rows); k += transposed ? 1 : length) {
            uint32_t line = transposed ? k : first + outer;
            uint32_t chunk = (transposed ? first + outer : k) / length;
            layout->chunks[layout->count++] =
                (Chunk){descriptor_chunk(&matrix->descriptor, transposed, line, chunk),
                        outer * outer_step + k * k_step};
        }
    }
}
