#include "problem/catalogue.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

Catalogue catalogue_open(Arena *arena)
{
    Catalogue catalogue = {.folder = path_beside_program(arena, "share/kernvet/problems")};
    struct dirent **entries = NULL;
    int count = scandir(catalogue.folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        const char *name = arena_format(arena, "%s", entries[i]->d_name);
        if (path_is_file(arena_format(arena, "%s/%s/problem.yaml", catalogue.folder, name))) {
            *ARENA_PUSH(arena, catalogue.names, catalogue.count) = name;
        }
        free(entries[i]);
    }
    free(entries);
    return catalogue;
}

const char *catalogue_find(Arena *arena, const char *name, Error *error)
{
    Catalogue catalogue = catalogue_open(arena);
    for (size_t i = 0; i < catalogue.count; i++) {
        if (text_equal(name, catalogue.names[i])) {
            return path_join(arena, catalogue.folder, name);
        }
    }
    const char *nearest = text_nearest(name, catalogue.names, catalogue.count);
    const char *advice = "'kernvet problems' lists them";
    if (nearest) {
        advice = arena_format(arena, "did you mean '%s'?", nearest);
    } else if (catalogue.count == 0) {
        advice = arena_format(arena, "%s is missing or empty", catalogue.folder);
    }
    error_format(error, ERROR_INPUT, "there is no built-in problem '%s'; %s", name, advice);
    return NULL;
}

const char *catalogue_resolve(Arena *arena, const char *word, Error *error)
{
    if (strpbrk(word, "/.") || access(word, F_OK) == 0) {
        return word;
    }
    const char *folder = catalogue_find(arena, word, error);
    if (!folder) {
        error_prefix(error, "%s is not a file or folder, and ", word);
    }
    return folder;
}
