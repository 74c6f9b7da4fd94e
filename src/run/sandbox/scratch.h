/* Temporary folders, named after their owner so that those of a killed one can be told. */
#ifndef KERNVET_RUN_SANDBOX_SCRATCH_H
#define KERNVET_RUN_SANDBOX_SCRATCH_H

#include "base/arena.h"

/* Its path is plain text, so it lies in /tmp if the parent's is not. The caller removes it. NULL
 * after an error. */
const char *scratch_create(Arena *arena, const char *parent, Error *error);

/* Removes those whose owner, on this machine, has ended. */
void scratch_sweep(const char *parent);

#endif
