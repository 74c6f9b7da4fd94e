#include "vgpu/checkers/shadow.h"

#include "vgpu/checkers/backlog.h"
#include "vgpu/checkers/readers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static uint64_t line_count(const Shadow *shadow)
{
    return (shadow->extent >> LINE_SHIFT) + 1;
}

static uint64_t level_bytes(const Shadow *shadow, unsigned shift)
{
    return (line_count(shadow) << (LINE_SHIFT - shift)) * sizeof(Cell);
}

/* Only the cells of whole lines need start as zeros, since the others are copied from them. */
static bool make_level(Shadow *shadow, unsigned shift)
{
    if (!shadow->cells[shift]) {
        uint64_t bytes = level_bytes(shadow, shift);
        shadow->cells[shift] = shift == LINE_SHIFT ? zeros_reserve(bytes) : bytes_reserve(bytes);
    }
    return shadow->cells[shift] != NULL;
}

static void free_cells(Shadow *shadow)
{
    for (unsigned shift = 0; shift <= LINE_SHIFT; shift++) {
        zeros_release(shadow->cells[shift], level_bytes(shadow, shift));
        shadow->cells[shift] = NULL;
    }
    zeros_release(shadow->splits, line_count(shadow));
    shadow->splits = NULL;
}

bool shadow_create(Shadow *shadow, uint64_t extent)
{
    shadow->extent = extent;
    shadow->splits = zeros_reserve(line_count(shadow));
    if (!shadow->splits || !make_level(shadow, LINE_SHIFT)) {
        free_cells(shadow);
    }
    return shadow->splits != NULL;
}

static Cell *first_of_line(const Shadow *shadow, uint64_t line, unsigned shift)
{
    return &shadow->cells[shift][line << (LINE_SHIFT - shift)];
}

bool shadow_split(Shadow *shadow, uint64_t offset, uint64_t end)
{
    uint64_t line = offset >> LINE_SHIFT;
    unsigned old = shadow_shift(shadow, offset);
    unsigned shift = (unsigned)__builtin_ctzll(offset | MIN(end, (line + 1) << LINE_SHIFT));
    if (!make_level(shadow, shift)) {
        return false;
    }
    const Cell *wholes = first_of_line(shadow, line, old);
    Cell *part = first_of_line(shadow, line, shift);
    for (unsigned i = 0; i < 1U << (LINE_SHIFT - old); i++) {
        const Cell whole = wholes[i];
        for (unsigned j = 0; j < 1U << (old - shift); j++, part++) {
            *part = whole;
            if (whole.readers.next && j > 0) {
                readers_unshare(shadow, &part->readers);
            }
        }
    }
    shadow->splits[line] = (uint8_t)(LINE_SHIFT - shift);
    return true;
}

static bool copy_line(Shadow *into, const Shadow *from, uint64_t line)
{
    unsigned shift = shadow_shift(from, line << LINE_SHIFT);
    if (!make_level(into, shift)) {
        return false;
    }
    memcpy(first_of_line(into, line, shift), first_of_line(from, line, shift),
           sizeof(Cell) << (LINE_SHIFT - shift));
    into->splits[line] = from->splits[line];
    return true;
}

bool shadow_extend(Shadow *shadow, uint64_t extent)
{
    if (!shadow->splits) {
        return true;
    }
    Shadow grown = *shadow;
    memset(grown.cells, 0, sizeof grown.cells);
    bool copied = shadow_create(&grown, extent);
    for (uint64_t line = 0; copied && line < line_count(shadow); line++) {
        copied = copy_line(&grown, shadow, line);
    }
    free_cells(copied ? shadow : &grown);
    *shadow = copied ? grown : *shadow;
    return copied;
}

void shadow_clear(Shadow *shadow)
{
    if (shadow->splits) {
        memset(shadow->splits, 0, line_count(shadow));
        memset(shadow->cells[LINE_SHIFT], 0, level_bytes(shadow, LINE_SHIFT));
    }
    shadow->links.used = shadow->links.spare = 0;
    backlog_empty(&shadow->backlog);
}

void shadow_free(Shadow *shadow)
{
    free_cells(shadow);
    free(shadow->links.items);
    backlog_free(&shadow->backlog);
    *shadow = (Shadow){.region = shadow->region};
}
