/* The headers that a source names, found without running a compiler. */
#ifndef KERNVET_SANDBOX_INCLUDES_H
#define KERNVET_SANDBOX_INCLUDES_H

#include "sandbox/sandbox.h"

/* By its suffix. */
bool path_is_header(const char *path);

/*
 * Allows the source, the headers that it names by relative paths, and theirs. A trusted source may
 * name any file. `macros` may hold names too.
 */
void sandbox_allow_source(Sandbox *sandbox, const char *source, bool trusted,
                          const char *const *macros, size_t macro_count);

#endif
