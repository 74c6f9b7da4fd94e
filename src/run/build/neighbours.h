/*
 * What lies beside a Python candidate, and is its own. Its text tells: a file or a folder counts if
 * its name is a word there, or in code that is found so. Much code also writes sources and builds
 * beside itself, so it runs in a copy of those files: see python/kernvet/folder_copy.py.
 */
#ifndef KERNVET_RUN_BUILD_NEIGHBOURS_H
#define KERNVET_RUN_BUILD_NEIGHBOURS_H

#include "base/words.h"
#include "run/sandbox/sandbox.h"

/* The source, the code beside it that it names, and so on; but nothing that the sandbox hides. */
Words python_files(Arena *arena, const char *source, const Sandbox *sandbox);

/* The one of those files that a path names, or whose copy it names; or NULL. */
const char *neighbour_named(Arena *arena, const char *source, const Sandbox *sandbox,
                            const char *path);

/* Lets it read them. The copy is made in the sandbox's scratch folder. */
void neighbours_grant(Sandbox *sandbox, const char *source, bool wants_copy);

#endif
