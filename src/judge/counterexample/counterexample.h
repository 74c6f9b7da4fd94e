/*
 * From the first failing case to one that a person can follow: as small and as simple as still
 * fails, with what the failing cases share, and the declaration under which they would pass.
 *
 * The verdict is settled before any of this runs, and nothing here changes it. Every choice follows
 * from the seed, and effort is counted in elements, so a replay arrives at the same case.
 */
#ifndef KERNVET_JUDGE_COUNTEREXAMPLE_COUNTEREXAMPLE_H
#define KERNVET_JUDGE_COUNTEREXAMPLE_COUNTEREXAMPLE_H

#include "judge/cases/judge.h"

/* Shrinks, explains and saves the kept case, if there is one. */
void counterexample_conclude(Judge *judge);

/* hint.c: verifies the candidate under what the hint declares, and drops the hint if that fails. */
bool hint_confirm(Judge *judge, const Problem *declared);

typedef enum { TRIED_FAILS, TRIED_PASSES, TRIED_UNCLEAR } Tried;

/* Where cases are tried, apart from the checks. */
typedef struct {
    Judge *judge;
    const FailingCase *first;
    Trial best; /* the simplest that is known to fail as the first did */
    Runner runner;
    Outcome outcome; /* of the last try */
    Difference difference;
    double tolerance;      /* that the last wrong try would pass, if it was only imprecise */
    Through through;       /* in the best case */
    double least_severity; /* of a wrong value that counts as failing as the first did */
    double effort;         /* that is left */
    Random random;
} Lab;

/* lab.c */
Tried lab_try(Lab *lab, Trial *trial);

typedef enum { RESIZE_KEEP_START, RESIZE_KEEP_END, RESIZE_DRAW_ANEW, RESIZE_COUNT } Resize;

/* `resized` becomes a trial like `model` at another shape, for the judge's problem as it is now. */
bool lab_resize(Lab *lab, Trial *resized, const Trial *model, const Shape *shape, Resize how);

/* lab_resize and lab_try. */
Tried lab_try_resized(Lab *lab, const Trial *model, const Shape *shape, Resize how);

/* shrink.c: these improve lab->best. */
void shrink_shape(Lab *lab);
void shrink_values(Lab *lab);

/* diagnose.c: fills in what the failing cases share, and what would admit the kernel. */
void diagnose(Lab *lab, Counterexample *counterexample);

#endif
