/*
 * One module's way through ptxas. A failure counts against the module only if the same command
 * takes an empty module of the same version; otherwise it is the toolchain that does not work.
 */
#ifndef KERNVET_RUN_ASSEMBLER_PTXAS_H
#define KERNVET_RUN_ASSEMBLER_PTXAS_H

#include "base/arena.h"
#include "contract/assembler.h"

typedef struct {
    AssemblyOutcome outcome;
    const char *log; /* in the arena */
} Assembled;

/* Nothing in the request or the PTX is trusted. Both texts must be terminated. */
Assembled ptxas_assemble(Arena *arena, const AssemblyRequest *request, const char *ptx);

#endif
