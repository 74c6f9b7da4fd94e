#include "vgpu/checkers/shadow.h"

#include "vgpu/checkers/readers.h"

#include <stdlib.h>
#include <string.h>

/* Steps through the parts of the memory that may have been accessed, as pages_next_part does. */
static bool next_part(const Shadow *shadow, uint64_t extent, AddressRange *part)
{
    if (shadow->region) {
        return pages_next_part(&shadow->region->pages, region_window(shadow->region), part);
    }
    *part = (AddressRange){part->size, extent - part->size};
    return part->size > 0;
}

static void replace_cells(Shadow *shadow, Cell *cells, uint64_t count)
{
    zeros_release(shadow->cells, shadow->cell_count * sizeof *cells);
    shadow->cells = cells;
    shadow->cell_count = count;
}

static void split_cells(Shadow *shadow, Cell *cells, unsigned shift, AddressRange part)
{
    unsigned split = shadow->shift - shift;
    for (uint64_t i = part.address >> shift; i << shift < part.address + part.size; i++) {
        cells[i] = shadow->cells[i >> split];
        if (i % (1U << split) != 0) {
            readers_unshare(shadow, &cells[i].readers);
        }
    }
}

bool shadow_refine(Shadow *shadow, uint64_t extent, uint64_t offset, uint64_t size)
{
    unsigned shift = (unsigned)__builtin_ctzll(offset | size | 4);
    uint64_t count = (extent >> shift) + 1;
    Cell *cells = zeros_reserve(count * sizeof *cells);
    if (!cells) {
        return false;
    }
    for (AddressRange part = {0}; shadow->cells && next_part(shadow, extent, &part);) {
        split_cells(shadow, cells, shift, part);
    }
    replace_cells(shadow, cells, count);
    shadow->shift = shift;
    return true;
}

bool shadow_extend(Shadow *shadow, uint64_t old_extent, uint64_t extent)
{
    uint64_t count = (extent >> shadow->shift) + 1;
    Cell *cells = shadow->cells ? zeros_reserve(count * sizeof *cells) : NULL;
    if (cells) {
        memcpy(cells, shadow->cells, (old_extent >> shadow->shift) * sizeof *cells);
        replace_cells(shadow, cells, count);
    }
    return cells == shadow->cells;
}

void shadow_free(Shadow *shadow)
{
    replace_cells(shadow, NULL, 0);
    free(shadow->links.items);
    free(shadow->deferred);
    *shadow = (Shadow){.region = shadow->region};
}
