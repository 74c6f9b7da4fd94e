/*
 * nvcc puts all of a function's local arrays into one variable, and the PTX does not say where each
 * ends. An index that runs from one into the next therefore cannot be seen. This finds the accesses
 * for which that matters, so that the verdict can name what was not checked: those at a computed
 * address, in a thread whose local memory holds more than one thing.
 */
#ifndef KERNVET_VGPU_CHECKERS_LOCALS_H
#define KERNVET_VGPU_CHECKERS_LOCALS_H

#include "vgpu/ir/program.h"

/* For each instruction, whether a local access by it could stray unseen. NULL if none can. */
const bool *locals_find_unbounded(Arena *arena, const Program *program);

#endif
