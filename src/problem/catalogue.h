/* The built-in problems: a folder for each, beside the program. Strings belong to the arena. */
#ifndef KERNVET_PROBLEM_CATALOGUE_H
#define KERNVET_PROBLEM_CATALOGUE_H

#include "base/arena.h"

typedef struct {
    const char **names; /* sorted; none if the program was moved without its share/ folder */
    size_t count;
    const char *folder;
} Catalogue;

Catalogue catalogue_open(Arena *arena);

/* The folder of the built-in problem with this name, or NULL. */
const char *catalogue_find(Arena *arena, const char *name, Error *error);

/* What a user's PROBLEM stands for: itself if it exists or is spelt as a path, else as above. */
const char *catalogue_resolve(Arena *arena, const char *word, Error *error);

#endif
