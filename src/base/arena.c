#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { CHUNK_BYTES = 64 * 1024, CACHE_LINE = 64, FIRST_CAPACITY = 4, EXIT_UNDECIDED = 3 };

struct ArenaChunk {
    ArenaChunk *previous;
    size_t size;
    alignas(max_align_t) char bytes[];
};

void *allocate_zeroed(size_t size)
{
    void *memory = NULL;
    if (posix_memalign(&memory, CACHE_LINE, MAX(size, 1)) != 0) {
        fputs("kernvet: out of memory\n", stderr);
        _Exit(EXIT_UNDECIDED);
    }
    return memset(memory, 0, size);
}

void *arena_allocate(Arena *arena, size_t size)
{
    size = roundup(size, alignof(max_align_t));
    if (!arena->chunk || size > arena->chunk->size - arena->used) {
        size_t capacity = MAX(size, (size_t)CHUNK_BYTES);
        ArenaChunk *chunk = allocate_zeroed(sizeof *chunk + capacity);
        chunk->previous = arena->chunk;
        chunk->size = capacity;
        *arena = (Arena){.chunk = chunk};
    }
    arena->used += size;
    return arena->chunk->bytes + arena->used - size;
}

char *arena_copy_text(Arena *arena, const char *text, size_t length)
{
    return memcpy(arena_allocate(arena, length + 1), text, length);
}

char *arena_format(Arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = arena_allocate(arena, size);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

/* Capacities are powers of two, so the count alone says when an array is full. */
void *arena_grow(Arena *arena, void *items, size_t count, size_t item_size)
{
    if (count == 0) {
        return arena_allocate(arena, FIRST_CAPACITY * item_size);
    }
    if (count < FIRST_CAPACITY || !powerof2(count)) {
        return items;
    }
    return memcpy(arena_allocate(arena, 2 * count * item_size), items, count * item_size);
}

void arena_free(Arena *arena)
{
    while (arena->chunk) {
        ArenaChunk *previous = arena->chunk->previous;
        free(arena->chunk);
        arena->chunk = previous;
    }
    arena->used = 0;
}
