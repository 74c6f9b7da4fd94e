/*
 * Stand-ins for the functions of NVIDIA's libraries that a binary refers to, and that the stand-in
 * runtime lacks or may not answer. Those that only make, set up or destroy a handle succeed. Any
 * other says by name that it was called.
 */
#ifndef KERNVET_RUN_BUILD_STUBS_H
#define KERNVET_RUN_BUILD_STUBS_H

#include "base/words.h"

/* Those of some undefined symbols that need one. */
Words stubs_among(Arena *arena, Words undefined);

/* Those that the stand-in runtime at that path defines. */
Words stubs_spared_by(Arena *arena, const char *runtime);

/* Those that a shared library leaves undefined, but for the spared. */
Words stubs_needed_by(Arena *arena, const char *binary, Words spared);

/* Whether a binary that has its stubs still refers to a library, which the runtime then answers. */
bool stubs_leave_library(const char *binary);

/* Those that a linker complains of. */
Words stubs_missed_in(Arena *arena, const char *log);

/* C text. A call makes the virtual GPU's run undecided, or if `forbidden` ends a worker. */
const char *stubs_text(Arena *arena, const Words *symbols, bool forbidden);

#endif
