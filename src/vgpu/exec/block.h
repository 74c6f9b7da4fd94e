/* A block's storage, which many blocks of a launch use in turn, and the order of its warps. */
#ifndef KERNVET_VGPU_EXEC_BLOCK_H
#define KERNVET_VGPU_EXEC_BLOCK_H

#include "vgpu/exec/warp.h"

typedef enum {
    BLOCK_FINISHED,
    BLOCK_WAITING, /* it seems to wait for another block, and can be run again later */
    BLOCK_FAULTED,
} BlockState;

/* NULL when out of memory. */
Block *block_create(const Launch *launch, uint32_t rank);

/* Adds the counts of all that ran in it. */
void block_destroy(Block *block, Counts *counts);

void block_start(Block *block, uint64_t number);
BlockState block_run(Block *block);

/* Faults the block as hung, at the place where one of its warps is. */
void block_report_hang(Block *block, const char *what);

#endif
