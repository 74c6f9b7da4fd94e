/*
 * The part of a tensor that one TMA copy moves. It is rows along the tensor's first dimension,
 * which lie one after another in shared memory, swizzled. The copy's mode says which rows.
 */
#ifndef KERNVET_VGPU_OPS_TILE_H
#define KERNVET_VGPU_OPS_TILE_H

#include "contract/tensor_map.h"

#include <stdbool.h>

typedef enum {
    TILE_BOX,
    TILE_FOUR_ROWS, /* gather4 and scatter4: the corner is a column, and then each row */
    TILE_IM2COL,    /* pixels, in the order in which a filter visits them */
    TILE_WIDE,     /* im2col::w: pixels of one row of each image, and then a halo of further ones */
    TILE_WIDE_128, /* im2col::w::128: 128 of them, with a halo for each 32 */
} TileMode;

static inline bool tile_is_wide(TileMode mode)
{
    return mode == TILE_WIDE || mode == TILE_WIDE_128;
}

typedef struct {
    TensorMap map;
    TileMode mode;
    int32_t corner[TENSOR_MAP_RANK];
    uint16_t offsets[TENSOR_MAP_RANK]; /* of im2col: the place in the filter, by dimension */
    uint16_t halo;
    /* tile_settle fills in the rest. */
    uint32_t rows;
    uint32_t pitch; /* of an element, in shared memory */
} Tile;

/*
 * Returns the bytes that the copy moves, or 0 if the map is not valid for it. Where elements are
 * smaller than a byte, it makes each group of them one element of the map.
 */
uint32_t tile_settle(Tile *tile, int rank);

typedef struct {
    uint32_t number;
    int64_t position[TENSOR_MAP_RANK];
} TileRow;

TileRow tile_first_row(const Tile *tile);
void tile_next_row(const Tile *tile, TileRow *row);

/* The address of the row's element 0. False if the row is outside the tensor. */
bool tile_find_row(const Tile *tile, const TileRow *row, uint64_t *address);

static inline bool tile_is_tf32(const Tile *tile)
{
    return tile->map.data_type == TENSOR_MAP_TF32 || tile->map.data_type == TENSOR_MAP_TF32_FTZ;
}

/* Rounds elements that have been loaded, if their type is tf32. */
void tile_round(const Tile *tile, char *bytes, uint32_t size);

/* Where an element of the tile is, if the tile is at `start` in shared memory. */
uint32_t tile_shared_address(const Tile *tile, uint32_t start, uint32_t row, uint32_t element);

#endif
