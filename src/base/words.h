/* A list of strings that grows in an arena. It does not copy them. */
#ifndef KERNVET_BASE_WORDS_H
#define KERNVET_BASE_WORDS_H

#include "base/arena.h"

#include <string.h>

/* Starts as all zeros. */
typedef struct {
    const char **items;
    size_t count;
} Words;

static inline void words_add(Arena *arena, Words *words, const char *word)
{
    *ARENA_PUSH(arena, words->items, words->count) = word;
}

static inline void words_add_all(Arena *arena, Words *words, Words more)
{
    for (size_t i = 0; i < more.count; i++) {
        words_add(arena, words, more.items[i]);
    }
}

/* Ends it with NULL, as for a program's arguments. */
static inline const char *const *words_finish(Arena *arena, Words *words)
{
    words_add(arena, words, NULL);
    return words->items;
}

const char *words_join(Arena *arena, Words words, const char *between);

/* As a command line. */
const char *words_for_shell(Arena *arena, Words words);

#endif
