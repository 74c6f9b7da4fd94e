#include "vgpu/exec/cluster.h"

#include "vgpu/exec/register_pool.h"
#include "vgpu/exec/tensor_memory.h"

#include <stdlib.h>

/* A turn in which something changed counts this many times less towards a hang. */
enum { PROGRESS_DISCOUNT = 64 };

Cluster *cluster_create(const Launch *launch)
{
    Cluster *cluster = allocate_zeroed(sizeof *cluster);
    while (cluster->size < volume(launch->cluster)) {
        Block *block = block_create(launch, cluster->size);
        if (!block) {
            cluster_destroy(cluster, &(Counts){0});
            return NULL;
        }
        block->cluster = cluster;
        cluster->blocks[cluster->size++] = block;
    }
    return cluster;
}

void cluster_destroy(Cluster *cluster, Counts *counts)
{
    for (uint32_t rank = 0; rank < cluster->size; rank++) {
        block_destroy(cluster->blocks[rank], counts);
    }
    free(cluster);
}

uint64_t cluster_block_number(const Launch *launch, uint64_t cluster, uint32_t rank)
{
    uint32_t clusters[3];
    cluster_grid(launch, clusters);
    uint64_t number = 0;
    for (int axis = 2; axis >= 0; axis--) {
        number = number * launch->grid[axis] +
                 (uint64_t)coordinate(clusters, cluster, axis) * launch->cluster[axis] +
                 coordinate(launch->cluster, rank, axis);
    }
    return number;
}

/* Which block last used the storage is up to the host's timing, so nothing of it may show. */
static void clear_leftovers(Warp *warp, const Program *program, uint8_t fill)
{
    warp->clock = 0;
    for (size_t i = 0; i < program->unassigned_count; i++) {
        Slot slot = program->unassigned[i];
        memset(slot_address(warp, slot), fill,
               slot.width == WIDTH_PREDICATE ? sizeof(LaneMask) : (size_t)slot.width * WARP_LANES);
    }
    for (unsigned lane = 0; program->frames_bytes > 0 && lane < WARP_LANES; lane++) {
        memset(lane_stack(warp, lane), fill, program->frames_bytes);
    }
}

void cluster_start(Cluster *cluster, uint64_t number)
{
    cluster->number = number;
    cluster->arrived = cluster->vain_waits = 0;
    for (uint32_t rank = 0; rank < cluster->size; rank++) {
        Block *block = cluster->blocks[rank];
        block_start(block, cluster->size == 1 ? number
                                              : cluster_block_number(block->launch, number, rank));
        register_pool_start(block);
        for (uint32_t i = 0; i < block->warp_count; i++) {
            clear_leftovers(&block->warps[i], block->launch->program, block->launch->memory->fill);
        }
    }
}

/* An mbarrier that hangs is the likelier cause, and gives up sooner. */
const Instruction *cluster_wait_a_turn(Warp *warp, const Instruction *instruction,
                                       const char *reason)
{
    Cluster *cluster = warp->block->cluster;
    if (cluster_wait_in_vain(cluster) > 3 * HOPELESS_WAITS) {
        return warp_fault(warp, instruction, first_lane(warp->mask), FINDING_HANG,
                          "the kernel hangs: %s", reason);
    }
    warp_stall(warp, cluster->size > 1);
    warp_spend(warp, 1);
    return instruction;
}

/* Gives each block a turn. */
static BlockState run_round(Cluster *cluster, Finding *fault, bool *progressed)
{
    BlockState state = BLOCK_FINISHED;
    uint32_t first = cluster->size == 1
                         ? 0
                         : (uint32_t)random_below(&cluster->blocks[0]->schedule, cluster->size);
    for (uint32_t i = 0; i < cluster->size; i++) {
        Block *block = cluster->blocks[(first + i) % cluster->size];
        block->progressed = false;
        BlockState own = block_run(block);
        if (own == BLOCK_FAULTED) {
            *fault = block->fault;
            return own;
        }
        if (own == BLOCK_FINISHED &&
            !(register_pool_check(block, fault) && tensor_memory_check_freed(block, fault))) {
            return BLOCK_FAULTED;
        }
        state = own == BLOCK_WAITING ? own : state;
        *progressed |= block->progressed;
        cluster->idle_instructions +=
            block->turn_instructions / (block->progressed ? PROGRESS_DISCOUNT : 1);
    }
    return state;
}

/* Blocks that wait for each other need no more clusters admitted while they get on. */
BlockState cluster_run(Cluster *cluster, Finding *fault)
{
    BlockState state = BLOCK_WAITING;
    bool progressed = false;
    cluster->idle_instructions = 0;
    do {
        progressed = false;
        state = run_round(cluster, fault, &progressed);
    } while (state == BLOCK_WAITING && progressed && cluster->size > 1 &&
             cluster->idle_instructions < cluster->blocks[0]->launch->budget);
    return state;
}
