/* What a compiler needs to know of a source, beyond its text. */
#ifndef KERNVET_PROBLEM_RECIPE_H
#define KERNVET_PROBLEM_RECIPE_H

#include "tensor/type.h"

/* Grown with ARENA_PUSH. */
typedef struct {
    const char **items;
    size_t count;
} Words;

typedef struct {
    Words define;          /* NAME or NAME=VALUE */
    const TypeInfo *dtype; /* that the macro DTYPE names, or NULL */
    Words hidden;          /* the problem's own files, which no other source may read */
} Recipe;

#endif
