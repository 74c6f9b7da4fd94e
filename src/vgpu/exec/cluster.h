/* Blocks that start together and share their memory. Without clusters, each block is one alone. */
#ifndef KERNVET_VGPU_EXEC_CLUSTER_H
#define KERNVET_VGPU_EXEC_CLUSTER_H

#include "vgpu/exec/block.h"

/*
 * As on a GPU, a shared address has its block's rank in its top byte, which is the block's tag.
 * Kernels rely on that: they clear the tag's lowest bit to reach the even block of a pair.
 */
enum { CLUSTER_RANK_SHIFT = 24, OWN_SHARED_MASK = (1 << CLUSTER_RANK_SHIFT) - 1 };

struct Cluster {
    Block *blocks[MAX_CLUSTER_BLOCKS];
    uint32_t size;
    uint64_t number;
    uint64_t position; /* in the seeded order, where several host threads share that; else 0 */
    uint32_t arrived;  /* threads, at the cluster's barrier */
    uint32_t generation;
    uint32_t vain_waits;        /* since any of its warps did anything else */
    struct Walk *walk;          /* that has the clusters which have not started, or NULL */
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
    uint64_t rank = address >> CLUSTER_RANK_SHIFT;
    if (rank == block->rank) {
        return block;
    }
    Block *owner = rank < block->cluster->size ? block->cluster->blocks[rank] : NULL;
    return owner && owner->live_warps ? owner : NULL;
}

/* When a cluster has done nothing but wait so many times, nothing can end the wait. */
enum { HOPELESS_WAITS = 1 << 16 };

static inline uint32_t cluster_wait_in_vain(Cluster *cluster)
{
    return ++cluster->vain_waits;
}

/*
 * For a handler that waits for other warps or blocks: its instruction runs again once they have had
 * a turn. If all of them have long been waiting too, the kernel hangs for that `reason`.
 */
const Instruction *cluster_wait_a_turn(Warp *warp, const Instruction *instruction,
                                       const char *reason);

/* The same place in the block of that rank. */
static inline uint32_t cluster_address(uint32_t address, uint32_t rank)
{
    return (address & OWN_SHARED_MASK) | rank << CLUSTER_RANK_SHIFT;
}

/* The number in the grid of one of a cluster's blocks. */
uint64_t cluster_block_number(const Launch *launch, uint64_t cluster, uint32_t rank);

/* How many clusters the grid has along each axis. */
static inline void cluster_grid(const Launch *launch, uint32_t size[3])
{
    for (int axis = 0; axis < 3; axis++) {
        size[axis] = launch->grid[axis] / launch->cluster[axis];
    }
}

/* As warp_run. A turn spent only in polling gives the cluster no new hope. */
static inline void block_give_turn(Block *block, Warp *warp, const Instruction *whole_at)
{
    enum { LONGEST_POLLING_LOOP = 2048 };
    uint64_t executed = warp_run(warp, whole_at);
    block->turn_instructions += executed;
    if (!warp->stalled || executed > LONGEST_POLLING_LOOP) {
        block->cluster->vain_waits = 0;
    }
}

#endif
