#include "vgpu/checkers/shadow.h"

#include "vgpu/checkers/readers.h"

#include <stdlib.h>
#include <string.h>

bool shadow_refine(Shadow *shadow, uint64_t extent, uint64_t offset, uint64_t size)
{
    unsigned shift = (unsigned)__builtin_ctzll(offset | size | 4);
    uint64_t count = (extent >> shift) + 1;
    Cell *cells = calloc(count, sizeof *cells);
    if (!cells) {
        return false;
    }
    for (uint64_t i = 0; shadow->cells && i < count; i++) {
        cells[i] = shadow->cells[i >> (shadow->shift - shift)];
        if (i % (1U << (shadow->shift - shift)) != 0) {
            readers_unshare(shadow, &cells[i].readers);
        }
    }
    free(shadow->cells);
    shadow->cells = cells;
    shadow->cell_count = count;
    shadow->shift = shift;
    return true;
}

bool shadow_extend(Shadow *shadow, uint64_t old_extent, uint64_t extent)
{
    Cell *cells = shadow->cells ? calloc((extent >> shadow->shift) + 1, sizeof *cells) : NULL;
    if (cells) {
        memcpy(cells, shadow->cells, (old_extent >> shadow->shift) * sizeof *cells);
        free(shadow->cells);
        shadow->cells = cells;
        shadow->cell_count = (extent >> shadow->shift) + 1;
    }
    return cells == shadow->cells;
}

void shadow_free(Shadow *shadow)
{
    free(shadow->cells);
    free(shadow->links.items);
    free(shadow->deferred);
    *shadow = (Shadow){0};
}
