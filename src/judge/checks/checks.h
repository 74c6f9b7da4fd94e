/*
 * A check is one question about the candidate, asked by running it on cases of the check's own
 * choosing. The first five after `build` are the gate: is it right? The others ask whether it does
 * the work. Each is a function in a file of its own, and a row of CHECKS in judge/result/result.h.
 * It draws and runs cases through judge/cases/judge.h, and ends by saying that it passed, failed or
 * was skipped.
 */
#ifndef KERNVET_JUDGE_CHECKS_CHECKS_H
#define KERNVET_JUDGE_CHECKS_CHECKS_H

#include "judge/cases/judge.h"

#define AS_DECLARATION(name, spelling, function, required) void function(Judge *judge);
CHECKS(AS_DECLARATION)
#undef AS_DECLARATION

/* backward.c: for when --only leaves that check out. */
void backward_pass_over(Judge *judge);

/* A kernel that only the backward pass launches has run after all. */
void backward_add_coverage(Result *result);

/* lint.c: stops the verification if the problem cannot tell right from wrong. */
bool lint_problem(Judge *judge);

/* build.c: for a caller that will compare nothing, and so needs no reference. That caller
 * must have set judge->repeated. */
void build_candidate_alone(Judge *judge);

#endif
