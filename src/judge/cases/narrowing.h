/* A copy of a problem, with its shapes narrowed to those that a candidate does not refuse. */
#ifndef KERNVET_JUDGE_CASES_NARROWING_H
#define KERNVET_JUDGE_CASES_NARROWING_H

#include "judge/result/result.h"

/* What is asked of one axis, beyond what the problem asks. All zeros asks nothing. */
typedef struct {
    bool stated_only;
    bool powers_of_two;
    int64_t multiple;
    int64_t least;
    int64_t greatest;
} AxisRule;

typedef struct {
    Arena arena;
    const Problem *stated;
    Problem problem; /* always allows the stated shapes */
    AxisRule rules[MAX_AXES];
    int leaders[MAX_AXES]; /* the first of the axes that each must equal; often itself */
} Narrowing;

void narrowing_begin(Narrowing *narrowing, const Problem *stated);
void narrowing_free(Narrowing *narrowing);

/* Replaces the rule of an axis. One that would leave out a stated size becomes `stated_only`. */
void narrowing_set_rule(Narrowing *narrowing, int axis, AxisRule rule);

/* Leaves the stated shapes alone, and no other pairing of their sizes. */
void narrowing_keep_stated(Narrowing *narrowing);

/* False, with nothing changed, if the two differ in a stated shape. */
bool narrowing_tie(Narrowing *narrowing, int first, int second);

/* Gives the size to the axis, and to those that it must equal. */
void narrowing_resize(const Narrowing *narrowing, Shape *shape, int axis, int64_t size);

/* Makes tied axes equal, leaving axis `kept` as it is. A random search would seldom manage that. */
void narrowing_equalize(const Narrowing *narrowing, Shape *shape, int kept);

/* Fills in the lines of `refusal`, such as "cols is a multiple of 8, at most 1024". */
void narrowing_describe(const Narrowing *narrowing, Refusal *refusal);

#endif
