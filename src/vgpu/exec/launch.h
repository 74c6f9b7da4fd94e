/*
 * Running a kernel. A launch is a grid of blocks, a block is some warps, and a warp is 32 lanes
 * that run each instruction together. sequence.h decides which block comes next, block.h which
 * warp, and warp.h which lanes, all from one seed. Nothing here judges a program: it announces what
 * happens through events.h, and the checkers listen.
 */
#ifndef KERNVET_VGPU_EXEC_LAUNCH_H
#define KERNVET_VGPU_EXEC_LAUNCH_H

#include "contract/device.h"
#include "vgpu/ir/program.h"
#include "vgpu/memory/heap.h"

typedef struct Observer Observer;
typedef struct Sampler Sampler;
typedef struct Waivers Waivers;

/*
 * A launch may run in two portions. With an observer it ends early, once its blocks have taken
 * `limit` warp instructions and none waits for another. Without one it then runs the rest.
 */
typedef struct {
    uint64_t limit;
    uint64_t instructions;
    uint64_t count;   /* of the blocks in the first portion, or of its clusters */
    uint8_t *started; /* a bit for each */
} Portion;

typedef struct {
    const GpuModel *model;
    const Program *program;
    Memory *memory;
    Heap *heap;
    uint64_t stack_limit; /* of a thread on a GPU */
    Observer *observer;   /* NULL when only bounds are checked */
    Sampler *sampler;     /* NULL unless only some blocks are to run */
    Portion *portion;     /* or NULL */
    Waivers *waivers;     /* or NULL */
    bool stepped;         /* the observer wants to hear of every instruction */
    bool is_screened;     /* it lets blocks run on several host threads; see checkers/screen.h */
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t cluster[3];
    bool has_clusters;  /* the GPU does */
    uint64_t workspace; /* for the barrier of a cooperative launch; else 0 */
    bool programmatic;  /* may start before the stream's last kernel has ended */
    bool is_librarys;   /* so what it does is not the candidate's own work */
    uint64_t dynamic_shared_bytes;
    char *parameters;
    uint64_t schedule; /* seeds the order of blocks and of warps */
    uint64_t budget;   /* warp instructions that one block may run before it counts as hung */
    int host_threads;
    /* Results. */
    Counts counts;
    Finding fault;
} Launch;

/* STATUS_SUCCESS if a GPU would start it. */
RuntimeStatus launch_check(const Launch *launch, Error *error);

/* The largest block that the kernel's bounds and registers allow. */
uint64_t launch_most_threads(const Program *program);

/* How many blocks can run at once. */
uint64_t launch_capacity(const Launch *launch);

/* Runs a valid launch until it ends or faults. */
void launch_run(Launch *launch);

static inline uint64_t volume(const uint32_t size[3])
{
    return (uint64_t)size[0] * size[1] * size[2];
}

static inline uint64_t launch_block_warps(const Launch *launch)
{
    return howmany(volume(launch->block), WARP_LANES);
}

/* One of the x, y and z of the n-th block or thread. */
static inline uint32_t coordinate(const uint32_t size[3], uint64_t number, int axis)
{
    for (int i = 0; i < axis; i++) {
        number /= size[i];
    }
    return (uint32_t)(number % size[axis]);
}

/* "thread 5 of block (2, 1)" */
void launch_name_thread(const Launch *launch, uint64_t block, uint32_t thread, char *text,
                        size_t size);

#endif
