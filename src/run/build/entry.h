/* The source that is compiled in a header's place, or around a recipe's call. */
#ifndef KERNVET_RUN_BUILD_ENTRY_H
#define KERNVET_RUN_BUILD_ENTRY_H

#include "problem/recipe.h"
#include "run/build/toolchain.h"

/* `source` is an absolute path. Both return NULL if no #include can name it. */
const char *entry_inclusion(Arena *arena, const char *source);
const char *entry_text(Arena *arena, const char *source, const Recipe *recipe, Language language,
                       Error *error);

/* Moves an error from the generated text to where the call was written. */
void entry_blame_call(const EntryCall *call, Error *error);

/* Whether nvcc gets a file by #include. A .h or .cpp file needs a sign of CUDA or a template. */
bool header_is_cuda(const char *path);

/* Whether it is CUDA that includes PyTorch's headers, and so is built and called from Python. */
bool source_is_extension(const char *path);

#endif
