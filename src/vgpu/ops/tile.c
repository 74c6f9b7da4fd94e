#include "vgpu/ops/tile.h"

#include "vgpu/ops/scalar.h"

#include <sys/param.h>

enum { CHUNK_BYTES = 16, SWIZZLE_ROW_SHIFT = 7, MAX_TILE_BYTES = 1 << 20 };

/* Of TILE_WIDE_128. Each stretch feeds a quarter of tensor memory. */
enum { STRETCHES = 4, STRETCH_PIXELS = 32, MAIN_PIXELS = STRETCHES * STRETCH_PIXELS };

static bool group_elements(Tile *tile)
{
    static const struct {
        uint8_t elements;
        uint8_t bytes;
        uint8_t pitch;
    } groups[] = {{2, 1, 1}, {16, 8, 16}, {16, 12, 16}};
    TensorMap *map = &tile->map;
    unsigned which = map->data_type - TENSOR_MAP_NIBBLES;
    if (which >= sizeof groups / sizeof *groups) {
        tile->pitch = map->element_bytes;
        return tile->pitch > 0 && CHUNK_BYTES % tile->pitch == 0;
    }
    int elements = groups[which].elements;
    bool is_whole = tile->corner[0] % elements == 0 && map->box[0] % elements == 0;
    tile->corner[0] /= elements;
    map->box[0] /= elements;
    map->sizes[0] /= (uint64_t)elements;
    map->element_bytes = groups[which].bytes;
    tile->pitch = groups[which].pitch;
    return is_whole;
}

/* Stops growing once it is too large. */
static uint64_t count_rows(const Tile *tile)
{
    const TensorMap *map = &tile->map;
    switch (tile->mode) {
    case TILE_FOUR_ROWS: return map->box[1] == 1 ? 4 : 0;
    case TILE_IM2COL:
    case TILE_WIDE: return map->box[1] + tile->halo;
    case TILE_WIDE_128: return MAIN_PIXELS + STRETCHES * tile->halo;
    case TILE_BOX: break;
    }
    uint64_t rows = 1;
    for (int axis = 1; axis < map->rank && rows <= MAX_TILE_BYTES; axis++) {
        rows *= howmany((uint32_t)map->box[axis], map->steps[axis]);
    }
    return rows;
}

static bool suits_mode(const Tile *tile)
{
    if (!tile_is_wide(tile->mode)) {
        return tile->map.layout ==
               (tile->mode == TILE_IM2COL ? TENSOR_MAP_IM2COL : TENSOR_MAP_TILED);
    }
    return tile->map.layout == TENSOR_MAP_WIDE && tile->offsets[1] < 32 &&
           tile->halo < (tile->mode == TILE_WIDE ? 512 : 32);
}

/* A map is only bytes in memory, so nothing in it is taken on trust. */
uint32_t tile_settle(Tile *tile, int rank)
{
    const TensorMap *map = &tile->map;
    bool valid = map->magic == TENSOR_MAP_MAGIC && map->rank == rank && suits_mode(tile) &&
                 map->atom_shift <= 2 && group_elements(tile);
    for (int axis = 0; valid && axis < rank; axis++) {
        valid = map->steps[axis] > 0;
    }
    uint64_t rows = valid ? count_rows(tile) : 0;
    uint64_t bytes = rows * map->box[0] * map->element_bytes;
    tile->rows = (uint32_t)rows;
    return bytes <= MAX_TILE_BYTES ? (uint32_t)bytes : 0;
}

TileRow tile_first_row(const Tile *tile)
{
    TileRow row = {0};
    for (int axis = 1; axis < tile->map.rank; axis++) {
        row.position[axis] = tile->corner[axis];
    }
    return row;
}

/* The filter's places lie between two corners, which are given from the tensor's own. */
static void next_pixel(const TensorMap *map, TileRow *row)
{
    int last = map->rank - 1;
    for (int axis = 1; axis < (map->layout == TENSOR_MAP_WIDE ? 2 : last); axis++) {
        row->position[axis] += map->steps[axis];
        if (row->position[axis] < (int64_t)map->sizes[axis] + map->upper_corner[axis - 1]) {
            return;
        }
        row->position[axis] = map->lower_corner[axis - 1];
    }
    row->position[last]++;
}

/* The halos lie after the main pixels: the first of each stretch, then the second, and so on. */
static void find_halo_pixel(const Tile *tile, TileRow *row)
{
    uint32_t number = row->number;
    uint32_t pixel = (number % STRETCHES + 1) * STRETCH_PIXELS + (number - MAIN_PIXELS) / STRETCHES;
    *row = tile_first_row(tile);
    row->number = number;
    for (uint32_t i = 0; i < pixel; i++) {
        next_pixel(&tile->map, row);
    }
}

void tile_next_row(const Tile *tile, TileRow *row)
{
    const TensorMap *map = &tile->map;
    row->number++;
    if (tile->mode == TILE_WIDE_128 && row->number >= MAIN_PIXELS) {
        find_halo_pixel(tile, row);
        return;
    }
    if (map->layout != TENSOR_MAP_TILED) {
        next_pixel(map, row);
        return;
    }
    if (tile->mode == TILE_FOUR_ROWS) {
        row->position[1] = tile->corner[1 + row->number % 4];
        return;
    }
    for (int axis = 1; axis < map->rank; axis++) {
        row->position[axis] += map->steps[axis];
        if (row->position[axis] < (int64_t)tile->corner[axis] + map->box[axis]) {
            return;
        }
        row->position[axis] = tile->corner[axis];
    }
}

bool tile_find_row(const Tile *tile, const TileRow *row, uint64_t *address)
{
    const TensorMap *map = &tile->map;
    bool present = true;
    *address = map->address;
    for (int axis = 1; axis < map->rank; axis++) {
        uint64_t position = (uint64_t)(row->position[axis] + tile->offsets[axis]);
        present &= position < map->sizes[axis];
        *address += position * map->strides[axis];
    }
    return present;
}

void tile_round(const Tile *tile, char *bytes, uint32_t size)
{
    static const Instruction to_nearest = {.type = PTX_TF32};
    if (!tile_is_tf32(tile)) {
        return;
    }
    for (uint32_t at = 0; at + sizeof(float) <= size; at += sizeof(float)) {
        float value = 0;
        memcpy(&value, bytes + at, sizeof value);
        uint32_t bits = (uint32_t)float_result(&to_nearest, value);
        memcpy(bytes + at, &bits, sizeof bits);
    }
}

uint32_t tile_shared_address(const Tile *tile, uint32_t start, uint32_t row, uint32_t element)
{
    const TensorMap *map = &tile->map;
    uint32_t address =
        start + row * MAX(map->box[0] * tile->pitch, map->swizzle_bytes) + element * tile->pitch;
    uint32_t chunks = MAX(map->swizzle_bytes / CHUNK_BYTES, 1);
    return address ^ (address >> SWIZZLE_ROW_SHIFT << map->atom_shift & (chunks - 1)) * CHUNK_BYTES;
}
