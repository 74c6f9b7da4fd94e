/*
 * Memory for bookkeeping. An arena owns everything that was allocated from it, until arena_free.
 *
 * These functions never return NULL: when even bookkeeping cannot be had, the process says so and
 * exits as undecided. Tensors and device memory, whose sizes users choose, are allocated
 * elsewhere and fail with an Error.
 */
#ifndef KERNVET_BASE_ARENA_H
#define KERNVET_BASE_ARENA_H

#include "base/error.h"

#include <stddef.h>

typedef struct ArenaChunk ArenaChunk;

/* Starts as all zeros. */
typedef struct {
    ArenaChunk *chunk;
    size_t used;
} Arena;

/* Zeroed, and aligned for any scalar. */
void *arena_allocate(Arena *arena, size_t size) __attribute__((returns_nonnull));
char *arena_copy_text(Arena *arena, const char *text, size_t length);
char *arena_format(Arena *arena, const char *format, ...) PRINTF_LIKE(2);
void arena_free(Arena *arena);

/* Returns `items`, moved if need be, with room for one more than `count`. */
void *arena_grow(Arena *arena, void *items, size_t count, size_t item_size)
    __attribute__((returns_nonnull));

#define ARENA_NEW(arena, Type, count) ((Type *)arena_allocate((arena), sizeof(Type) * (count)))

/* Adds a zeroed item to an array that only this macro has grown, and yields its address. */
#define ARENA_PUSH(arena, items, count)                                                            \
    ((items) = arena_grow((arena), (items), (count), sizeof(__typeof__(*(items)))),                \
     &(items)[(count)++])

/* Zeroed memory on a cache line, which the caller frees. */
void *allocate_zeroed(size_t size) __attribute__((returns_nonnull));

#endif
