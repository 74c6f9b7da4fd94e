/*
 * Compiled code, kept by content. An entry is found by a key made of the source, the compiler and
 * its flags, and is used only while every header that it read, and the binary itself, still has
 * the hash that its manifest lists.
 */
#ifndef KERNVET_RUN_BUILD_CACHE_H
#define KERNVET_RUN_BUILD_CACHE_H

#include "base/arena.h"
#include "base/hash.h"

#include <time.h>

/* KERNVET_CACHE, else the user's cache folder, else a private one among the temporary files. */
const char *cache_folder(Arena *arena, Error *error);

/* The path of the binary, or NULL. */
const char *cache_find(Arena *arena, const char *folder, const Hash *key);

/* The files that the compiler read, with NULL last. None if the entry was not kept. */
const char **cache_sources(Arena *arena, const char *folder, const Hash *key);

/*
 * Moves a binary into the cache and returns its new path, or NULL. `rule` is the compiler's list
 * of the files that it read, in make's syntax. If one has changed since `started`, the binary is
 * kept but will not be found again.
 */
const char *cache_store(Arena *arena, const char *folder, const Hash *key, const char *binary,
                        const char *rule, struct timespec started, Error *error);

#endif
