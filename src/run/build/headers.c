#include "run/build/headers.h"

#include "base/file.h"
#include "base/text.h"
#include "run/build/python.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

static const char *absolute(Arena *arena, const char *path)
{
    return path_join(arena, current_folder(arena), path);
}

static void add_matches(Arena *arena, Words *folders, const char *prefix)
{
    glob_t found = {0};
    if (prefix && glob(path_join(arena, prefix, "lib/python3*/*-packages"), 0, NULL, &found) == 0) {
        for (size_t i = 0; i < found.gl_pathc; i++) {
            words_add(arena, folders, arena_format(arena, "%s", found.gl_pathv[i]));
        }
    }
    globfree(&found);
}

/* Where pip puts packages. Asking a Python would slow the build of every CUDA file. */
static void add_usual_folders(Arena *arena, Words *folders)
{
    char *rest = arena_format(arena, "%s", getenv("PYTHONPATH") ? getenv("PYTHONPATH") : "");
    for (const char *folder = NULL; (folder = strsep(&rest, ":"));) {
        if (*folder) {
            words_add(arena, folders, absolute(arena, folder));
        }
    }
    const char *pythons[] = {getenv("KERNVET_PYTHON"), getenv("KERNVET_CALLING_PYTHON"), "python3"};
    for (size_t i = 0; i < COUNT_OF(pythons); i++) {
        const char *program = pythons[i] ? path_find_program(arena, pythons[i]) : NULL;
        const char *bin = program ? path_folder(arena, absolute(arena, program)) : NULL;
        add_matches(arena, folders, bin ? path_folder(arena, bin) : NULL);
    }
    add_matches(arena, folders, python_own_folder(arena));
    add_matches(arena, folders, getenv("HOME") ? path_join(arena, getenv("HOME"), ".local") : NULL);
    add_matches(arena, folders, "/usr/local");
}

Words headers_of_cutlass(Arena *arena, Words python_folders)
{
    static const char *const variables[] = {"CUTLASS_PATH", "CUTLASS_DIR"};
    Words roots = {0};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *root = getenv(variables[i]);
        if (root && *root) {
            words_add(arena, &roots, absolute(arena, root));
        }
    }
    Words packages = {0};
    words_add_all(arena, &packages, python_folders);
    add_usual_folders(arena, &packages);
    for (size_t i = 0; i < packages.count; i++) {
        words_add(arena, &roots, path_join(arena, packages.items[i], "cutlass_library/source"));
    }
    Words folders = {0};
    for (size_t i = 0; i < roots.count && folders.count == 0; i++) {
        if (path_is_file(path_join(arena, roots.items[i], "include/cutlass/cutlass.h"))) {
            words_add(arena, &folders, path_join(arena, roots.items[i], "include"));
            words_add(arena, &folders, path_join(arena, roots.items[i], "tools/util/include"));
        }
    }
    return folders;
}

const char *const *headers_settings(Arena *arena, Words include, Words python_folders,
                                    const char *const *given)
{
    Words folders = {0};
    for (size_t i = 0; i < include.count; i++) {
        words_add(arena, &folders, absolute(arena, include.items[i]));
    }
    const char *users = getenv("CPATH");
    if (users && *users) {
        words_add(arena, &folders, users);
    }
    words_add_all(arena, &folders, headers_of_cutlass(arena, python_folders));
    Words settings = {0};
    for (; *given; given++) {
        words_add(arena, &settings, *given);
    }
    if (folders.count > 0) {
        words_add(arena, &settings,
                  arena_format(arena, "CPATH=%s", words_join(arena, folders, ":")));
    }
    return words_finish(arena, &settings);
}
