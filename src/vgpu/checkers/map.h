/* A table from numbers to pointers, which lives in an arena and only grows. */
#ifndef KERNVET_VGPU_CHECKERS_MAP_H
#define KERNVET_VGPU_CHECKERS_MAP_H

#include "base/arena.h"

#include <stdint.h>

typedef struct {
    uint64_t key; /* 0 for an empty entry */
    void *value;
} MapEntry;

/* Starts as all zeros. */
typedef struct {
    MapEntry *entries;
    size_t capacity;
    size_t count;
} Map;

/* NULL for a key that is not there. */
void *map_get(const Map *map, uint64_t key);
void map_put(Arena *arena, Map *map, uint64_t key, void *value);

#endif
