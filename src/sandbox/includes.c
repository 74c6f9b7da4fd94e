#include "sandbox/includes.h"

#include "base/file.h"
#include "base/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FILES = 4096, MAX_FILE_BYTES = 1 << 26 };

typedef struct {
    Sandbox *sandbox;
    bool trusted;
    const char **files; /* as the compiler will find them: links keep their own folder */
    size_t count;
} Search;

bool path_is_header(const char *path)
{
    static const char *const suffixes[] = {".h",   ".cuh", ".hpp", ".hh",  ".hxx", ".inc",
                                           ".inl", ".ipp", ".tcc", ".tpp", ".def"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        if (text_ends_with(path, suffixes[i])) {
            return true;
        }
    }
    return false;
}

static void consider(Search *search, const char *folder, const char *name)
{
    char path[PATH_MAX];
    char real[PATH_MAX];
    text_format(path, sizeof path, "%s/%s", *name == '/' ? "" : folder, name);
    bool permitted = search->trusted || (*name != '/' && path_is_header(name));
    if (!permitted || search->count == MAX_FILES || !path_is_file(path) || !realpath(path, real) ||
        !(search->trusted || (path_is_header(real) && !sandbox_hides(search->sandbox, real)))) {
        return;
    }
    for (size_t i = 0; i < search->count; i++) {
        if (path_same_file(real, search->files[i])) {
            return;
        }
    }
    Arena *arena = search->sandbox->arena;
    *ARENA_PUSH(arena, search->files, search->count) = arena_format(arena, "%s", path);
}

/* Every quoted name counts, not only those after #include, since a macro can supply one. */
static void scan(Search *search, const char *folder, const char *text, size_t size)
{
    const char *end = text + size;
    for (const char *at = text; (at = memchr(at, '"', (size_t)(end - at)));) {
        size_t length = strcspn(++at, "\"\n");
        if (at[length] == '"' && length < PATH_MAX / 2) {
            char name[PATH_MAX / 2];
            text_format(name, sizeof name, "%.*s", (int)length, at);
            consider(search, folder, name);
        }
    }
}

void sandbox_allow_source(Sandbox *sandbox, const char *source, bool trusted,
                          const char *const *macros, size_t macro_count)
{
    Search search = {.sandbox = sandbox, .trusted = trusted};
    *ARENA_PUSH(sandbox->arena, search.files, search.count) = source;
    for (size_t i = 0; i < search.count; i++) {
        Arena arena = {0};
        size_t size = 0;
        const char *folder = path_folder(&arena, search.files[i]);
        const char *text = file_read(&arena, search.files[i], MAX_FILE_BYTES, &size, &(Error){0});
        sandbox_allow_own(sandbox, search.files[i]);
        if (text) {
            scan(&search, folder, text, size);
        }
        for (size_t macro = 0; macro < macro_count; macro++) {
            scan(&search, folder, macros[macro], strlen(macros[macro]));
        }
        arena_free(&arena);
    }
}
