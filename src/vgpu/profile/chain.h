/*
 * How long one block would take with a multiprocessor to itself. Each warp has a clock, and each
 * register the time at which its value is ready. Between two jumps ptxas orders instructions as it
 * likes, so there each starts as soon as its sources are ready, and as far as registers allow. At a
 * barrier all wait for the slowest warp, and for the multiprocessor to have issued all that came
 * before. The estimate then lets other blocks fill the gaps.
 */
#ifndef KERNVET_VGPU_PROFILE_CHAIN_H
#define KERNVET_VGPU_PROFILE_CHAIN_H

#include "vgpu/profile/listing.h"

/* Cycles in the upper bits. The lower count the trips to memory on the way that led there. */
typedef uint64_t Moment;

enum { MOMENT_SHIFT = 26, MOST_LOADS_IN_FLIGHT = 64, MOST_COPY_GROUPS = 16 };

#define MOMENT_CYCLES(cycles) ((Moment)(cycles) << MOMENT_SHIFT)
#define MOMENT_TRIP (MOMENT_CYCLES(NOMINAL_TRIP_CYCLES) + 1)
#define MOMENT_L1_HIT MOMENT_CYCLES(30)

typedef struct {
    Moment *ready; /* for each register */
    Moment floor;  /* when it last jumped */
    Moment front;  /* the latest start since */
    float issued;  /* since then */
    Moment stored; /* when its last store to global memory started */
    Moment loads[MOST_LOADS_IN_FLIGHT];
    uint32_t load_count;
    Moment copied; /* when its cp.async so far will have landed */
    Moment groups[MOST_COPY_GROUPS];
    uint32_t group_count;
    uint32_t barriers; /* that it has reached */
    bool is_at_barrier;
} WarpClock;

/* What a multiprocessor has to get through, and when it can begin. */
typedef struct {
    Moment from;
    double issued;
    double l1_cycles;
} Backlog;

typedef struct {
    WarpClock warps[MAX_BLOCK_WARPS];
    uint32_t warp_count;
    uint32_t loads_in_flight; /* at most */
    Moment begun;
    Moment released; /* from the last barrier */
    uint32_t barriers;
    Backlog all;        /* since then */
    Backlog late;       /* the part of that which has waited for memory */
    double busy_cycles; /* before then */
} BlockClock;

/* For a block's storage, which many blocks use in turn. */
void chain_create(Arena *arena, BlockClock *clock, const Listing *listing, uint32_t warp_count);

/* `begun` is later than any moment of the launch so far, so no register needs to be cleared. */
void chain_begin(BlockClock *clock, Moment begun);

/* When an instruction can start. */
Moment chain_start(BlockClock *block, WarpClock *warp, const Step *step,
                   const Instruction *instruction);

/* What it did is known only once it has run. */
typedef struct {
    Moment start;
    Moment done;
    float issued;
    float l1_cycles;
    bool loads_global;
    bool stores_global;
} StepRun;

void chain_advance(BlockClock *block, WarpClock *warp, const Step *step,
                   const Instruction *instruction, const StepRun *run);

/* Once the block has ended. Its `released` is then its last moment. */
Chain chain_finish(BlockClock *clock);

#endif
