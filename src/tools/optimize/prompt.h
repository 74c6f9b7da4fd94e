/* What a model is told in one round. */
#ifndef KERNVET_TOOLS_OPTIMIZE_PROMPT_H
#define KERNVET_TOOLS_OPTIMIZE_PROMPT_H

#include "tools/history/record.h"

/*
 * Built from the rounds before `round` alone, so that all of a round's proposals answer the same
 * prompt, also after a resumption. `advice` is the user's, or NULL. NULL without memory.
 */
const char *prompt_for_round(Arena *arena, const RunRecord *run, int round, const char *problem,
                             const char *advice);

#endif
