#include "run/build/quote.h"

#include "base/file.h"
#include "base/text.h"
#include "run/build/neighbours.h"
#include "run/sandbox/includes.h"

#include <limits.h>
#include <stdlib.h>

/* The user's file that a path stands for, or NULL. */
static const char *own_file(Arena *arena, const Build *build, const char *path)
{
    if (!build->real_source) {
        return NULL;
    }
    const char *named = NULL;
    if (build->python) {
        Sandbox sandbox = sandbox_hiding(arena, build->recipe->hidden);
        named = neighbour_named(arena, build->real_source, &sandbox, path);
    }
    return path_same_file(named ? named : path, build->real_source) ? build->source : named;
}

static bool is_generated(Arena *arena, const Build *build, const char *real)
{
    char scratch[PATH_MAX];
    return build->python && realpath(build->sandbox.scratch, scratch) &&
           text_starts_with(real, arena_format(arena, "%s/", scratch));
}

void quote_place(const Build *build, Error *error, char *line, size_t size)
{
    *line = '\0';
    if (!*error->file) {
        return;
    }
    Arena arena = {0};
    const char *own = own_file(&arena, build, error->file);
    if (own) {
        text_copy(error->file, sizeof error->file, own);
    }
    char real[PATH_MAX];
    if (realpath(error->file, real) && path_is_file(real) &&
        (own || path_is_header(real) || is_generated(&arena, build, real))) {
        file_line(real, error->line, line, size);
    }
    arena_free(&arena);
}
