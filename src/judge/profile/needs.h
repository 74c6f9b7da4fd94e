/*
 * What a call must do, and so what a fair sample of it shows. The problem states the outputs and
 * the least FLOP. How much of the inputs must be read it does not say, so all of them are taken to
 * be needed until a verification at a small shape, where values are compared, shows otherwise.
 */
#ifndef KERNVET_JUDGE_PROFILE_NEEDS_H
#define KERNVET_JUDGE_PROFILE_NEEDS_H

#include "judge/profile/forecast.h"
#include "judge/result/options.h"

void needs_note_stated(const Problem *problem, const Shape *shape, CallCounts *counts);

/* The bytes of inputs that the candidate must read at this shape. It runs the `work` check. */
double needs_find_bytes(Arena *arena, const Problem *problem, const VerifyOptions *options,
                        const Shape *shape);

#endif
