/* The one call that a profile is made of. */
#ifndef KERNVET_JUDGE_PROFILE_COUNTING_H
#define KERNVET_JUDGE_PROFILE_COUNTING_H

#include "judge/profile/forecast.h"
#include "judge/result/options.h"

/* Of the candidate, or of the options' baseline. A fault in it is an error of kind CANDIDATE. */
bool counting_run(Arena *arena, const Problem *problem, const VerifyOptions *options,
                  const Shape *shape, bool of_baseline, CallCounts *counts, Error *error);

#endif
