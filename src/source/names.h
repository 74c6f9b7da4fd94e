/* A table from names to places in some array, so that a look-up does not search the array. */
#ifndef KERNVET_SOURCE_NAMES_H
#define KERNVET_SOURCE_NAMES_H

#include "base/arena.h"

#include <stdint.h>

#define NO_PLACE SIZE_MAX

typedef struct NameNode NameNode;

/* Starts as all zeros, and grows in an arena. It does not copy the names. */
typedef struct {
    NameNode *root;
} Names;

/* Replaces any place that the name had. */
void names_set(Arena *arena, Names *names, const char *name, size_t place);

/* NO_PLACE if it was never set. */
size_t names_find(const Names *names, const char *name);

#endif
