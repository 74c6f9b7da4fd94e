#include "tensor/contents.h"

#include "tensor/strides.h"

#include <string.h>

/* Copies elements in their dense order, as many at a time as lie side by side in the tile. */
static void copy_from_tile(const Contents *contents, const char *store, size_t first, size_t count,
                           char *bytes)
{
    const Tensor *layout = &contents->layout;
    size_t size = type_info(layout->type)->size;
    while (count > 0) {
        size_t run = 0;
        size_t source = tensor_place_in_tile(layout, contents->tile_extent, first, &run);
        run = MIN(run, count);
        memcpy(bytes, store + contents->tile_offset + source * size, run * size);
        bytes += run * size;
        first += run;
        count -= run;
    }
}

/* Keeps the last chunk that was drawn, since strided elements are asked for one by one. */
typedef struct {
    const Contents *contents;
    const char *store;
    size_t chunk_start; /* SIZE_MAX at first */
    uint64_t chunk[TENSOR_CHUNK];
} Maker;

static void copy_drawn(Maker *maker, size_t first, size_t count, char *bytes)
{
    const Tensor *layout = &maker->contents->layout;
    size_t size = type_info(layout->type)->size;
    while (count > 0) {
        size_t skipped = first % TENSOR_CHUNK;
        size_t run = MIN(TENSOR_CHUNK - skipped, count);
        if (maker->chunk_start != first - skipped) {
            maker->chunk_start = first - skipped;
            draw_chunk(&maker->contents->draw, layout, maker->chunk_start, maker->chunk);
        }
        memcpy(bytes, (const char *)maker->chunk + skipped * size, run * size);
        bytes += run * size;
        first += run;
        count -= run;
    }
}

static void make_elements(Maker *maker, size_t first, size_t count, char *bytes)
{
    if (maker->contents->kind == CONTENTS_STORED) {
        copy_from_tile(maker->contents, maker->store, first, count, bytes);
    } else {
        copy_drawn(maker, first, count, bytes);
    }
}

void contents_make_unpacked(const Contents *contents, const char *store, uint64_t first,
                            size_t size, char *bytes)
{
    const Tensor *layout = &contents->layout;
    size_t element = type_info(layout->type)->size;
    if (contents->kind == CONTENTS_FILLED) {
        memset(bytes, contents->fill, size);
        return;
    }
    Maker maker = {.contents = contents, .store = store, .chunk_start = SIZE_MAX};
    if (!tensor_has_strides(layout)) {
        make_elements(&maker, first / element, size / element, bytes);
        return;
    }
    memset(bytes, contents->fill, size);
    for (size_t i = 0; i < size / element; i++) {
        size_t index = strides_element_at(layout, first / element + i);
        if (index != NO_ELEMENT) {
            make_elements(&maker, index, 1, bytes + i * element);
        }
    }
}

void contents_make(const Contents *contents, const char *store, uint64_t first, size_t size,
                   char *bytes)
{
    if (!type_is_packed(contents->layout.type)) {
        contents_make_unpacked(contents, store, first, size, bytes);
        return;
    }
    char elements[4 * TENSOR_CHUNK];
    for (size_t done = 0; done < size; done += sizeof elements / 2) {
        size_t count = MIN(sizeof elements / 2, size - done);
        contents_make_unpacked(contents, store, 2 * (first + done), 2 * count, elements);
        type_pack(bytes + done, elements, count);
    }
}
