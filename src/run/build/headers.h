/* Headers that a candidate may include without saying where they are. */
#ifndef KERNVET_RUN_BUILD_HEADERS_H
#define KERNVET_RUN_BUILD_HEADERS_H

#include "base/words.h"

/*
 * The folders of the first CUTLASS that is found: in CUTLASS_PATH, in CUTLASS_DIR, or as the
 * package nvidia-cutlass in one of a Python's folders or wherever pip usually puts it.
 * None if there is none.
 */
Words headers_of_cutlass(Arena *arena, Words python_folders);

/*
 * `given`, and a CPATH with `include`, the user's own and CUTLASS. Python code runs its compilers
 * itself, and they search CPATH after the folders that it names.
 */
const char *const *headers_settings(Arena *arena, Words include, Words python_folders,
                                    const char *const *given);

#endif
