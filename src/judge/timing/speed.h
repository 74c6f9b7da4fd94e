/*
 * One timing says little, since machines drift and spike. So speed is judged from many pairs of
 * blocks (block.h): each pair gives a speedup, resampling those gives a distribution of the true
 * one (statistics.h), and the decision is faster, slower or equivalent only when nearly all of that
 * distribution lies above, below or within a band around 1 (decision.h). This header has what a
 * result says of it.
 */
#ifndef KERNVET_JUDGE_TIMING_SPEED_H
#define KERNVET_JUDGE_TIMING_SPEED_H

#include "judge/timing/clocks.h"
#include "judge/timing/decision.h"
#include "problem/shape.h"

typedef struct {
    Shape shape;
    Ruling ruling;
    size_t first_block; /* in Speed.blocks */
    size_t block_count;
    unsigned volley; /* calls that were timed together */
    double elapsed;
    double bytes; /* that one call moves, and its FLOP, as far as the problem says */
    double flops;
    Peaks peaks; /* all zeros if they could not be measured */
} TimedShape;

typedef struct {
    SpeedEstimate estimate; /* the deciding shape's; SPEED_NOT_TIMED unless timing finished */
    char baseline[512];
    double rope;
    bool warm_cache;
    TimedShape shapes[MAX_TIMED_SHAPES];
    size_t shape_count;
    size_t deciding;
    Clocks clocks;
    PairedBlock blocks[MAX_BLOCKS];
} Speed;

#endif
