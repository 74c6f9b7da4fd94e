/*
 * A paired block: three new processes that take turns on the same inputs. From what each claims,
 * and what the judge saw, to one time for each.
 */
#ifndef KERNVET_JUDGE_TIMING_BLOCK_H
#define KERNVET_JUDGE_TIMING_BLOCK_H

#include "run/call/timed.h"

enum { MAX_BLOCK_CALLS = 9, MOST_WARM_UP_CALLS = 12 };

/* The control is the baseline again. */
typedef enum { SIDE_BASELINE, SIDE_CANDIDATE, SIDE_CONTROL, SIDE_COUNT } Side;

/* One call of each side, or one volley. */
typedef struct {
    CallTimes of[SIDE_COUNT];
} Round;

typedef struct {
    unsigned calls;
    float claimed[SIDE_COUNT][MAX_BLOCK_CALLS];
    double seconds[SIDE_COUNT];
    double resolution; /* twice the seconds that the candidate could leave out unseen */
    double hideable;   /* likewise, by work on its buffers before or after the window */
    bool overruled;    /* the candidate's time is from the judge's clock, far above its claim */
    bool disproved;    /* in every call it kept a processor busy far longer than it claims */
} PairedBlock;

/* Whether no side still gains from one round to the next. */
bool rounds_are_steady(const Round *rounds, size_t count);

/* From 1 to MAX_BLOCK_CALLS rounds, of `volley` calls each. */
PairedBlock block_from_rounds(const Round *rounds, size_t count, unsigned volley);

#endif
