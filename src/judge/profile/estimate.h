/*
 * A launch's time on a card, worked out from its counts alone, in three steps.
 *
 * 1. traffic.c says how much of what the blocks ask for misses L1, and how much misses L2 too.
 * 2. Each resource is then needed for some time: the work that it gets, over its rate. They work
 *    side by side but never perfectly, so together they take a little more than the longest.
 * 3. A block also waits, for memory and for its own results. The blocks of a multiprocessor are
 *    like customers at one counter who each go away for a while, and Erlang's formula gives how
 *    often all of them are away. But blocks with barriers tend to move in step, all loading and
 * then all computing, and so hide less. Blocks run in waves, of which the last may be thin.
 */
#ifndef KERNVET_JUDGE_PROFILE_ESTIMATE_H
#define KERNVET_JUDGE_PROFILE_ESTIMATE_H

#include "contract/profile.h"
#include "judge/profile/card.h"

/* name, spelling, for people */
#define RESOURCES(X)                                                                               \
    X(RESOURCE_DRAM, "dram", "DRAM bandwidth")                                                     \
    X(RESOURCE_L2, "l2", "L2 bandwidth")                                                           \
    X(RESOURCE_L1, "l1", "L1 wavefronts")                                                          \
    X(RESOURCE_SHARED, "shared", "shared memory")                                                  \
    X(RESOURCE_ATOMICS, "atomics", "atomics")                                                      \
    X(RESOURCE_ISSUE, "issue", "instruction issue")                                                \
    X(RESOURCE_FETCH, "fetch", "instruction fetch")                                                \
    X(RESOURCE_FMA, "fma", "the f32 pipe")                                                         \
    X(RESOURCE_ALU, "alu", "the integer pipe")                                                     \
    X(RESOURCE_FP16, "fp16", "the f16 pipe")                                                       \
    X(RESOURCE_FP64, "fp64", "the f64 pipe")                                                       \
    X(RESOURCE_XU, "xu", "special functions and conversions")                                      \
    X(RESOURCE_TENSOR, "tensor", "tensor cores")                                                   \
    X(RESOURCE_BLOCKS, "blocks", "starting blocks")                                                \
    X(RESOURCE_LATENCY, "latency", "latency")                                                      \
    X(RESOURCE_LAUNCH, "launch", "launch overhead")                                                \
    X(RESOURCE_LIBRARY, "library", "library operators")

typedef enum {
#define AS_ENUM(name, spelling, words) name,
    RESOURCES(AS_ENUM)
#undef AS_ENUM
        RESOURCE_COUNT
} Resource;

/* In bytes. */
typedef struct {
    double l2_read;
    double l2_written;
    double dram_read;
    double dram_written;
} Traffic;

typedef struct {
    double seconds;
    double demands[RESOURCE_COUNT]; /* the seconds for which each is needed */
    double blame[RESOURCE_COUNT];   /* `seconds`, shared out among them */
    Traffic traffic;
    int resident_blocks; /* that a multiprocessor has room for */
    double occupancy;    /* their warps, as a share of the most */
    double waves;
} Estimate;

/* A bit of `cached` is set for each of its buffers that an earlier launch has left in L2. */
Estimate estimate_launch(const Card *card, const LaunchCounts *launch, uint32_t cached);

/* What takes the greatest share of the time. */
Resource estimate_limit(const double blame[RESOURCE_COUNT]);

/* In cycles of one multiprocessor; 0 for a resource that is not a multiprocessor's own. */
double estimate_cycles(const Card *card, const Activity *activity, Resource resource);

/* The most that its widest kind of arithmetic allows, in FLOP each second. */
double estimate_peak_flops(const Card *card, const Activity *activity);

/* traffic.c. `resident` blocks run together on each multiprocessor. */
Traffic traffic_of(const Card *card, const LaunchCounts *launch, double resident, uint32_t cached);

/* The `cached` of a launch, where `count` came before it in the array. */
uint32_t traffic_cached(const Card *card, const LaunchCounts *launches, size_t count);

static inline double launch_blocks(const LaunchCounts *launch)
{
    return (double)launch->grid[0] * launch->grid[1] * launch->grid[2];
}

static inline uint64_t launch_threads(const LaunchCounts *launch)
{
    return (uint64_t)launch->block[0] * launch->block[1] * launch->block[2];
}

#endif
