/* The headers that a source names, found without running a compiler. */
#ifndef KERNVET_RUN_SANDBOX_INCLUDES_H
#define KERNVET_RUN_SANDBOX_INCLUDES_H

#include "problem/recipe.h"
#include "run/sandbox/sandbox.h"

/* By their suffixes. Code is a header or a source, in C, C++ or CUDA. */
bool path_is_header(const char *path);
bool path_is_c_code(const char *path);

/*
 * The source, the headers and sources that it names by relative paths, and theirs, but for what the
 * sandbox hides. A trusted source may name any file. The recipe's macros may hold names too.
 */
Words includes_find(Sandbox *sandbox, const char *source, bool trusted, const Recipe *recipe);

#endif
