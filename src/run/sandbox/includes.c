#include "run/sandbox/includes.h"

#include "base/file.h"
#include "base/text.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_FILES = 4096, MAX_FILE_BYTES = 1 << 26 };

typedef struct {
    Sandbox *sandbox;
    bool trusted;
    const Words *include;
    const char **files; /* as the compiler will find them: links keep their own folder */
    size_t count;
    struct stat *seen; /* of each file but the first */
    size_t seen_count;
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

bool path_is_c_code(const char *path)
{
    return path_is_header(path) || fnmatch("*.@(cu|c|cc|cpp|cxx)", path, FNM_EXTMATCH) == 0;
}

static void consider(Search *search, const char *folder, const char *name)
{
    char path[PATH_MAX];
    char real[PATH_MAX];
    text_format(path, sizeof path, "%s/%s", *name == '/' ? "" : folder, name);
    bool permitted = search->trusted || (*name != '/' && path_is_c_code(name));
    if (!permitted || search->count == MAX_FILES || !path_is_file(path) || !realpath(path, real) ||
        !(search->trusted || (path_is_c_code(real) && !sandbox_hides(search->sandbox, real)))) {
        return;
    }
    struct stat status;
    if (stat(real, &status) != 0) {
        return;
    }
    for (size_t i = 0; i < search->seen_count; i++) {
        if (status.st_ino == search->seen[i].st_ino && status.st_dev == search->seen[i].st_dev) {
            return;
        }
    }
    Arena *arena = search->sandbox->arena;
    *ARENA_PUSH(arena, search->seen, search->seen_count) = status;
    *ARENA_PUSH(arena, search->files, search->count) = arena_format(arena, "%s", path);
}

/* Every name between such marks counts, not only after #include, since a macro can supply one. */
static void scan(Search *search, const char *folder, const char *text, size_t size,
                 const char *marks)
{
    const char *end = text + size;
    const char stops[] = {marks[0], marks[1], '\n', '\0'};
    for (const char *at = text; (at = memchr(at, marks[0], (size_t)(end - at)));) {
        size_t length = strcspn(++at, stops);
        if (at[length] != marks[1] || length >= PATH_MAX / 2) {
            continue;
        }
        char name[PATH_MAX / 2];
        text_format(name, sizeof name, "%.*s", (int)length, at);
        if (folder) {
            consider(search, folder, name);
        }
        for (size_t i = 0; i < search->include->count; i++) {
            consider(search, search->include->items[i], name);
        }
    }
}

Words includes_find(Sandbox *sandbox, const char *source, bool trusted, const Recipe *recipe)
{
    Search search = {.sandbox = sandbox, .trusted = trusted, .include = &recipe->include};
    *ARENA_PUSH(sandbox->arena, search.files, search.count) = source;
    for (size_t i = 0; i < search.count; i++) {
        Arena arena = {0};
        size_t size = 0;
        const char *folder = path_folder(&arena, search.files[i]);
        const char *text = file_read(&arena, search.files[i], MAX_FILE_BYTES, &size, &(Error){0});
        if (text) {
            scan(&search, folder, text, size, "\"\"");
            scan(&search, NULL, text, size, "<>");
        }
        for (size_t macro = 0; macro < recipe->define.count; macro++) {
            const char *definition = recipe->define.items[macro];
            scan(&search, folder, definition, strlen(definition), "\"\"");
        }
        arena_free(&arena);
    }
    return (Words){search.files, search.count};
}
