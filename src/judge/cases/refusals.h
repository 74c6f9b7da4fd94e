/*
 * Under `refusals: warn`, a candidate may refuse any shape but the stated ones. A refusal
 * interrupts the check; the candidate is then asked about shapes nearby, the problem is narrowed to
 * what it takes, and the check starts again.
 */
#ifndef KERNVET_JUDGE_CASES_REFUSALS_H
#define KERNVET_JUDGE_CASES_REFUSALS_H

#include "judge/cases/judge.h"
#include "judge/cases/narrowing.h"

/* Its lists live in the narrowing's arena. */
struct Refusals {
    Narrowing narrowing;
    ShapeList taken; /* by a probe; what other calls took is in Judge.ran */
    ShapeList refused;
    bool probing;
    bool probe_failed; /* in some other way than by a refusal, as the result says */
    bool pending;      /* the current check was interrupted at `shape` */
    Shape shape;
    Error error;
    Error dead_end;      /* why no small shape is left, if none is */
    VerifyOptions alone; /* the judge's options from then on */
    unsigned rounds;
    unsigned lessons[MAX_AXES]; /* how often each axis has been narrowed */
};

/* Gives the judge a problem that can be narrowed, if the problem asks for that. */
void refusals_begin(Judge *judge);
void refusals_free(Judge *judge);

/*
 * For a call that was refused. True if the caller should only stop, and false if the refusal is a
 * fault; `fault` then says why.
 */
bool refusals_excuse(Judge *judge, const Shape *shape, Finding *fault);

/* After a check: narrows the problem if it was interrupted. True if it is to start again. */
bool refusals_resolve(Judge *judge);

/* Makes the narrowing a warning of the current check, which has run to its end. */
void refusals_warn(Judge *judge);

typedef enum { ANSWER_UNKNOWN, ANSWER_TAKES, ANSWER_REFUSES } Answer;

/* Calls the candidate on typical values, unless the answer is known or the shape cannot be run. */
Answer refusals_probe(Judge *judge, const Shape *shape);

/* refusal_rules.c: narrows the problem by what sets a refused shape apart from one that is taken.
 */
void refusals_learn(Judge *judge, const Shape *taken, const Shape *refused);

#endif
