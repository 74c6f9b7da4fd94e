/*
 * A contest times the candidate against a baseline. The two take turns in short blocks of calls, on
 * the same inputs, so that whatever disturbs the machine disturbs both. The outputs of timed calls
 * are checked like any others, and a time that the hardware could not achieve is a rejection.
 * judge/timing turns the blocks into a decision. As in judge.h, false means that the result says
 * why it stopped.
 */
#ifndef KERNVET_JUDGE_CONTEST_CONTEST_H
#define KERNVET_JUDGE_CONTEST_CONTEST_H

#include "judge/cases/judge.h"

typedef struct {
    Judge *judge;
    Build baseline_build;
    Runner models[SIDE_COUNT]; /* never started themselves */
    ClockReader clock_reader;
    /* Of the last round. */
    Trial trials[MAX_VOLLEY];
    Outcome outcomes[MAX_VOLLEY]; /* the candidate's */
    Outcome unread[MAX_VOLLEY];   /* the others' */
    unsigned candidate_calls;
    /* Of the shape that is being timed. */
    TimedShape *timed;
    bool has_reference; /* else the baseline stands in for it */
    unsigned calls;     /* rounds timed in each block; 0 until the first has shown what they cost */
    unsigned surprises; /* the rounds so far with unusual values */
    double budget;
    double quickest_checked; /* the least time claimed for outputs that were checked */
} Contest;

/* baseline.c: chooses, vets and builds the baseline, and fills in the models. */
bool contest_prepare_baseline(Contest *contest);

/* rounds.c */
bool contest_run_block(Contest *contest, PairedBlock *block);

/* claims.c: these reject a time that cannot be true. */
bool contest_check_call(Contest *contest, const CallTimes *times);
bool contest_check_blocks(Contest *contest, const PairedBlock *blocks, size_t count);

/* Finds the shape's bytes and FLOP, and the device's peaks. */
void contest_measure_work(Contest *contest);

/* baseline.c: the problem as a baseline meets it, or for NULL the reference in its place. */
const Problem *baseline_problem(Arena *arena, const Problem *given, const char *baseline);

#endif
