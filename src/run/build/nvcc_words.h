/*
 * nvcc runs its steps through a shell, and quotes little: a `$` or a comma in a path or a macro
 * breaks the build, or runs a command. How it quotes differs between flags and versions, so such
 * words are not escaped. They go into files of the scratch folder, which the host compiler reads
 * with no shell between: a source is included by another, a macro is defined in a header, and a
 * folder or a library is named in a response file.
 */
#ifndef KERNVET_RUN_BUILD_NVCC_WORDS_H
#define KERNVET_RUN_BUILD_NVCC_WORDS_H

#include "base/words.h"

/*
 * Rewrites a command, program first, to mean the same with plain words only. A flag that cannot be
 * passed as text is ERROR_INPUT.
 */
bool nvcc_make_plain(Arena *arena, const char *scratch, Words *command, Error *error);

/* In a command for nvcc_make_plain, this comes before one word for the linker, commas and all. */
#define NVCC_LINKER_WORD "--linker-word"

#endif
