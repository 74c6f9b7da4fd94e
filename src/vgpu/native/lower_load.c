/*
 * Loads whose lanes lie at known distances from each other, so that each has a fixed offset from
 * one pointer. They may read a few bytes more than they use, which MEMORY_PADDING allows.
 */
#include "vgpu/native/lower.h"
#include "vgpu/ops/scalar.h"

enum { WORD = 4, ROW_BYTES = 16, ROW_LANES = 4 };

static Value data_at(Graph *graph, Place place, int32_t offset)
{
    place.offset += offset;
    return graph_memory(graph, place);
}

static bool has_stride(const Spread *spread, int32_t stride)
{
    bool has = true;
    for (int lane = 0; lane < PART_LANES; lane++) {
        has &= spread->offsets[lane] == lane * stride;
    }
    return has;
}

/* Each distinct word is read once, and given to all the lanes that want it. */
static Value gather_word(Graph *graph, Place place, const Spread *spread)
{
    Value result = 0;
    unsigned served = 0;
    for (int lane = 0; lane < PART_LANES; lane++) {
        unsigned alike = 0;
        for (int other = 0; other < PART_LANES; other++) {
            alike |= (unsigned)(spread->offsets[other] == spread->offsets[lane]) << other;
        }
        if (!(served & alike)) {
            Value word = unary(graph, VPBROADCASTD, data_at(graph, place, spread->offsets[lane]));
            result = result ? with_immediate(graph, VPBLENDD, result, word, (uint8_t)alike) : word;
        }
        served |= alike;
    }
    return result;
}

/* Each lane's 16 bytes are a row. The other columns share all but the last step. */
static Value column_of_rows(Graph *graph, Place place, const Spread *spread, unsigned column)
{
    enum { LOWER_PAIRS = 0x44, UPPER_PAIRS = 0xee };
    Value rows[ROW_LANES];
    for (int lane = 0; lane < ROW_LANES; lane++) {
        Value lower = unary(graph, VMOVUPS_HALF, data_at(graph, place, spread->offsets[lane]));
        Value upper = data_at(graph, place, spread->offsets[lane + ROW_LANES]);
        rows[lane] = with_immediate(graph, VINSERTF128, lower, upper, 1);
    }
    Mnemonic interleave = column < 2 ? VUNPCKLPS : VUNPCKHPS;
    return with_immediate(graph, VSHUFPS, binary(graph, interleave, rows[0], rows[1]),
                          binary(graph, interleave, rows[2], rows[3]),
                          column % 2 ? UPPER_PAIRS : LOWER_PAIRS);
}

/* The word at `offset` of the `size` bytes that each lane loads. */
static Value load_word(Graph *graph, Place place, const Spread *spread, unsigned size,
                       unsigned offset)
{
    if (size > WORD && !has_stride(spread, 0)) {
        place.offset += (int32_t)(offset - offset % ROW_BYTES);
        return column_of_rows(graph, place, spread, offset % ROW_BYTES / WORD);
    }
    place.offset += (int32_t)offset;
    if (has_stride(spread, WORD)) {
        return graph_memory(graph, place);
    }
    return size == 2 && has_stride(spread, 2) ? unary(graph, VPMOVZXWD, graph_memory(graph, place))
                                              : gather_word(graph, place, spread);
}

Value lower_load(Graph *graph, const Instruction *instruction, unsigned element, Place place,
                 const Spread *spread)
{
    unsigned bytes = bits_of(instruction->type) / 8;
    unsigned offset = element * bytes;
    Value word =
        load_word(graph, place, spread, bytes * instruction->list_count, offset - offset % WORD);
    word = offset % WORD ? with_word(graph, VPSRLVD, word, offset % WORD * 8) : word;
    return extend_words(graph, word, instruction->type);
}
