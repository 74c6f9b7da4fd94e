/*
 * A block's tensor memory, on a B200: 128 lanes of 512 words, in which tcgen05 keeps its sums. A
 * kernel allocates whole columns, 32 at a time, and must free them before it ends. An address has
 * the lane in its upper half and the column in its lower.
 */
#ifndef KERNVET_VGPU_EXEC_TENSOR_MEMORY_H
#define KERNVET_VGPU_EXEC_TENSOR_MEMORY_H

#include "vgpu/exec/warp.h"

enum {
    TENSOR_UNIT = 32, /* columns */
    TENSOR_UNITS = TENSOR_COLUMNS / TENSOR_UNIT,
    TENSOR_QUARTERS = TENSOR_LANES / WARP_LANES, /* each warp of four reaches one of them */
    TENSOR_BAND = 16,                            /* lanes; no instruction touches fewer */
};

struct TensorMemory {
    uint32_t cells[TENSOR_LANES][TENSOR_COLUMNS];
    const Instruction *allocations[TENSOR_UNITS]; /* NULL for a unit that is free */
    bool is_relinquished;
    uint32_t meetings;      /* that it has come to, with the other block of its pair */
    uint32_t meeting_warps; /* a bit for each that waits at one */
};

typedef struct {
    uint8_t bands; /* a bit for each */
    uint32_t first;
    uint32_t columns;
} TensorArea;

enum { ALL_BANDS = 0xff };

/* A GPU ignores the bits above these. */
static inline unsigned tensor_lane(uint32_t address)
{
    return (address >> 16) % TENSOR_LANES;
}

static inline unsigned tensor_column(uint32_t address)
{
    return address & UINT16_MAX;
}

/* Makes it if need be. */
TensorMemory *tensor_memory_of(Block *block);

void tensor_memory_start(Block *block);

/* `columns` is a power of two. Fills them with garbage. False if there is no room. */
bool tensor_memory_allocate(Block *block, const Instruction *instruction, uint32_t columns,
                            uint32_t *first);
void tensor_memory_free(Block *block, TensorArea area);

/* Whether all of the area is allocated. */
bool tensor_memory_holds(const Block *block, TensorArea area);

/* For a block that has ended. */
bool tensor_memory_check_freed(const Block *block, Finding *fault);

#endif
