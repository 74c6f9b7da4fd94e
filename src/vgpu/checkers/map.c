#include "vgpu/checkers/map.h"

#include "base/random.h"

#include <sys/param.h>

static MapEntry *map_probe(const Map *map, uint64_t key)
{
    size_t index = random_mix(key) & (map->capacity - 1);
    while (map->entries[index].key && map->entries[index].key != key) {
        index = (index + 1) & (map->capacity - 1);
    }
    return &map->entries[index];
}

void *map_get(const Map *map, uint64_t key)
{
    return map->count ? map_probe(map, key)->value : NULL;
}

void map_put(Arena *arena, Map *map, uint64_t key, void *value)
{
    if (2 * map->count >= map->capacity) {
        Map grown = {.capacity = MAX(64, 2 * map->capacity), .count = map->count};
        grown.entries = ARENA_NEW(arena, MapEntry, grown.capacity);
        for (size_t i = 0; i < map->capacity; i++) {
            if (map->entries[i].key) {
                *map_probe(&grown, map->entries[i].key) = map->entries[i];
            }
        }
        *map = grown;
    }
    MapEntry *entry = map_probe(map, key);
    map->count += !entry->key;
    *entry = (MapEntry){key, value};
}
