/*
 * A verification asks three questions in turn, and stops at the first no: is the candidate right,
 * does it do the work, and is it faster? This folder only puts the checks in order and draws the
 * verdict. Below it, checks/ asks the questions, cases/ runs the candidate for them, sweep/ reads
 * the kernel for sizes and values worth trying, scale/ reaches shapes too large to run whole,
 * counterexample/ makes a failure small, contest/ and
 * timing/ measure speed, profile/ estimates it, and result/ holds what was found.
 */
#ifndef KERNVET_JUDGE_VERIFY_H
#define KERNVET_JUDGE_VERIFY_H

#include "judge/result/options.h"

VerifyOptions verify_defaults(void);

/* Whether some shape is small enough to be run whole. If none is, see `only_stated`. */
bool verify_has_small_shape(const Problem *problem);

/* False only for a wrong call or a faulty problem; everything else is a verdict. */
bool verify(const Problem *problem, const VerifyOptions *options, Result *result, Error *error);

/* For running a candidate with no checks, as profile/ does. NULL if a source cannot be read. */
struct Judge *judge_open(const Problem *problem, const VerifyOptions *options, Result *result,
                         Error *error);
void judge_close(struct Judge *judge);

#endif
