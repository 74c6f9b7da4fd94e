/*
 * Stand-ins for the functions of cuBLAS and its like that a binary refers to. Those that only make,
 * set up or destroy a handle succeed. Any other says by name that it was called.
 */
#ifndef KERNVET_RUN_BUILD_STUBS_H
#define KERNVET_RUN_BUILD_STUBS_H

#include "base/words.h"

/* Those of some undefined symbols that need one. */
Words stubs_among(Arena *arena, Words undefined);

/* Those that a shared library leaves undefined. */
Words stubs_needed_by(Arena *arena, const char *binary);

/* Those that a linker complains of. */
Words stubs_missed_in(Arena *arena, const char *log);

/* C text. A call makes the virtual GPU's run undecided, or if `forbidden` ends a worker. */
const char *stubs_text(Arena *arena, const Words *symbols, bool forbidden);

#endif
