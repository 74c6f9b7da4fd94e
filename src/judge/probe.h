/* How finely this machine can time, as it is now. */
#ifndef KERNVET_JUDGE_PROBE_H
#define KERNVET_JUDGE_PROBE_H

#include "judge/verify.h"

/*
 * Times a built-in kernel against itself on a real device, for at most about `budget`
 * seconds. The answer is in found->ruling: `resolvable` is the smallest speedup that such a run
 * would usually call faster, and `resolution` the smallest gain in seconds.
 */
bool probe_timing(const Target *target, double budget, TimedShape *found, Error *error);

#endif
