#include "run/build/headers.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>

static const char *absolute(Arena *arena, const char *path)
{
    return path_join(arena, current_folder(arena), path);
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
    for (size_t i = 0; i < python_folders.count; i++) {
        words_add(arena, &roots,
                  path_join(arena, python_folders.items[i], "cutlass_library/source"));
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
