#include "run/build/lean.h"

#include "base/file.h"
#include "run/sandbox/includes.h"
#include "source/library_macros.h"

enum { MAX_SOURCE_BYTES = 1 << 22 };

/* Libraries with a folder of their own, such as CUB, would only fail late. */
static bool needs_library(const Token *token)
{
    return token_in(token, "std cooperative_groups") ||
           (token_is(token, "include") && token_is(token + 1, "<") && token_is(token + 3, "/"));
}

static bool is_lean(const char *path)
{
    Arena arena = {0};
    const char *text = file_read(&arena, path, MAX_SOURCE_BYTES, NULL, &(Error){0});
    const Token *token = text ? tokens_split(&arena, text) : NULL;
    bool may_do = token && !may_probe_library(token);
    for (; may_do && token->kind; token++) {
        may_do = !needs_library(token);
    }
    arena_free(&arena);
    return may_do;
}

bool lean_may_do(Build *build)
{
    if (build->language != LANGUAGE_CUDA) {
        return false;
    }
    Words files = includes_find(&(Sandbox){.arena = &build->arena}, build->real_source, false,
                                build->recipe ? build->recipe : &(Recipe){0});
    bool all_are = true;
    for (size_t i = 0; all_are && i < files.count; i++) {
        all_are = is_lean(files.items[i]);
    }
    return all_are;
}
