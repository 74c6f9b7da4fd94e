/* A folder for one test's files, with a space and an accent in its name. */
#ifndef KERNVET_TESTS_SCRATCH_H
#define KERNVET_TESTS_SCRATCH_H

#include "base/file.h"
#include "testing.h"

#include <stdlib.h>

typedef struct {
    Arena arena;
    char folder[48];
} Scratch;

static inline Scratch scratch_open(void)
{
    Scratch scratch = {.folder = "/tmp/kernvet t\xc3\xa9st XXXXXX"};
    assert_non_null(mkdtemp(scratch.folder));
    return scratch;
}

static inline const char *scratch_bytes(Scratch *scratch, const char *name, const void *bytes,
                                        size_t size)
{
    const char *path = path_join(&scratch->arena, scratch->folder, name);
    assert_true(file_write(path, bytes, size, &(Error){0}));
    return path;
}

static inline const char *scratch_text(Scratch *scratch, const char *name, const char *text)
{
    return scratch_bytes(scratch, name, text, strlen(text));
}

static inline void scratch_close(Scratch *scratch)
{
    folder_remove(scratch->folder);
    arena_free(&scratch->arena);
}

#endif
