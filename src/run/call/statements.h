/* Asking a virtual GPU for the statements of the code that it has loaded. */
#ifndef KERNVET_RUN_CALL_STATEMENTS_H
#define KERNVET_RUN_CALL_STATEMENTS_H

#include "run/call/runner.h"

/*
 * Between calls only. The list lives in the arena. NULL if the device does not answer; the runner
 * is then stopped.
 */
Statement *runner_list_statements(Runner *runner, Arena *arena, size_t *count);

/* Likewise, the keys of the ways that its forks may go. */
uint64_t *runner_list_ways(Runner *runner, Arena *arena, size_t *count);

#endif
