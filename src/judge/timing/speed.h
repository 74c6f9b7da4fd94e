/* All that timing found. It owns no memory. */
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
