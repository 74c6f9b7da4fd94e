/* Turns a problem in a peer's format into a problem file of ours, in the cache. */
#ifndef KERNVET_RUN_BUILD_TRANSLATE_H
#define KERNVET_RUN_BUILD_TRANSLATE_H

#include "problem/problem.h"

/* For Overrides.translate. The problem is the user's own code, and runs with the user's rights. */
const char *translate_problem(Arena *arena, const char *path, const Overrides *overrides,
                              Error *error);

#endif
