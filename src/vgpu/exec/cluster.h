/* Blocks that start together and share their memory. Without clusters, each block is one alone. */
#ifndef KERNVET_VGPU_EXEC_CLUSTER_H
#define KERNVET_VGPU_EXEC_CLUSTER_H

#include "vgpu/exec/block.h"

/* A shared address in another block has that block's rank, plus one, in its top byte. */
enum { CLUSTER_RANK_SHIFT = 24, OWN_SHARED_MASK = (1 << CLUSTER_RANK_SHIFT) - 1 };

struct Cluster {
    Block *blocks[MAX_CLUSTER_BLOCKS];
    uint32_t size;
    uint64_t number;
    uint32_t arrived; /* threads, at the cluster's barrier */
    uint32_t generation;
    uint64_t idle_instructions; /* what its last turn counts towards a hang */
};

/* NULL when out of memory. */
Cluster *cluster_create(const Launch *launch);
void cluster_destroy(Cluster *cluster, Counts *counts);
void cluster_start(Cluster *cluster, uint64_t number);

/* After BLOCK_FAULTED, `fault` says why. */
BlockState cluster_run(Cluster *cluster, Finding *fault);

/* The block that a shared address is in; NULL if there is none, or it has ended. */
static inline Block *cluster_owner(Block *block, uint64_t address)
{
    if (address <= OWN_SHARED_MASK) {
        return block;
    }
    uint64_t rank = (address >> CLUSTER_RANK_SHIFT) - 1;
    Block *owner = rank < block->cluster->size ? block->cluster->blocks[rank] : NULL;
    return owner == block || (owner && owner->live_warps) ? owner : NULL;
}

/* How many clusters the grid has along each axis. */
static inline void cluster_grid(const Launch *launch, uint32_t size[3])
{
    for (int axis = 0; axis < 3; axis++) {
        size[axis] = launch->grid[axis] / launch->cluster[axis];
    }
}

#endif
