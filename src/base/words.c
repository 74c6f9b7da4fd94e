#include "base/words.h"

#include "base/text.h"

#include <string.h>

const char *words_join(Arena *arena, Words words, const char *between)
{
    size_t size = 1;
    for (size_t i = 0; i < words.count; i++) {
        size += strlen(between) + strlen(words.items[i]);
    }
    char *text = arena_allocate(arena, size);
    char *end = text;
    for (size_t i = 0; i < words.count; i++) {
        end = stpcpy(stpcpy(end, i > 0 ? between : ""), words.items[i]);
    }
    return text;
}

const char *words_for_shell(Arena *arena, Words words)
{
    Words quoted = {0};
    for (size_t i = 0; i < words.count; i++) {
        words_add(arena, &quoted, shell_quote(arena, words.items[i]));
    }
    return words_join(arena, quoted, " ");
}
