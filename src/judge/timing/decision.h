/* The stopping rule, and what is decided from blocks. Simulations run the same code as a verdict.
 */
#ifndef KERNVET_JUDGE_TIMING_DECISION_H
#define KERNVET_JUDGE_TIMING_DECISION_H

#include "judge/timing/block.h"
#include "judge/timing/statistics.h"

enum { FEWEST_BLOCKS = 6 };

/* Why a decision is inconclusive. */
typedef enum { DOUBT_NONE, DOUBT_NOISE, DOUBT_EDGE, DOUBT_CONTROL, DOUBT_RESOLUTION } Doubt;

typedef struct {
    const PairedBlock *blocks;
    size_t count;
    size_t capacity;      /* the most blocks that there can be */
    double rope;          /* as a fraction */
    double elapsed;       /* the seconds that these blocks took */
    double budget;        /* and that all may take */
    double empty_seconds; /* what a call that does nothing is timed at */
} SpeedEvidence;

/* What holds at one shape. */
typedef struct {
    SpeedEstimate estimate;
    SpeedEstimate control; /* of the baseline against itself */
    Doubt doubt;
    double seconds_to_settle; /* about how much more timing would decide it; 0 if none would */
    double seconds[SIDE_COUNT];
    double resolution; /* in seconds */
    double hideable;   /* likewise: see PairedBlock */
    double resolvable; /* the smallest speedup that as many blocks would usually call faster */
} Ruling;

const char *doubt_name(Doubt doubt);

/* Asked after each block. When it says yes, `ruling` is final. */
bool speed_is_settled(const SpeedEvidence *evidence, Random *random, Ruling *ruling);

/* Whether it is faster by no more than work outside the window could make it seem. */
bool ruling_is_hideable(const Ruling *ruling);

/*
 * Which of two shapes speaks for both: a regression, else one that might be, else a gain. Of two
 * alike, the one with the lesser speedup.
 */
bool ruling_outranks(const Ruling *ruling, const Ruling *other);

#endif
