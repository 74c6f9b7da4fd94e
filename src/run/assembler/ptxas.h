/*
 * The virtual GPU runs PTX, but a real one runs what ptxas makes of it, and ptxas may refuse it or
 * need more registers than a launch leaves. The assembler is a small program beside the virtual
 * GPU, which may start none itself: it runs ptxas on each module and answers with the refusal, or
 * with what each function needs.
 *
 * A failure counts against a module only if the same command takes an empty module of the same
 * version; otherwise it is the toolchain that does not work.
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
Assembled ptxas_assemble(Arena *arena, const AssemblyRequest *request, const char *ptx,
                         bool unconfined);

#endif
