#include "run/build/lean.h"

#include "base/file.h"
#include "base/text.h"
#include "run/sandbox/includes.h"
#include "source/tokens.h"

#include <ctype.h>

enum { MAX_SOURCE_BYTES = 1 << 22 };

/* The library's own macros could tell the two compiles apart, and pasting could spell any name. */
static bool may_probe_library(const Token *token)
{
    static const char *const prefixes[] = {"__cpp_lib", "__STDCPP", "__glibcxx", "##"};
    bool probes = token->text[0] == '_' && isupper((unsigned char)token->text[1]);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        probes |= text_starts_with(token->text, prefixes[i]);
    }
    return probes || (token_is(token, "#") && token_is(token + 1, "#"));
}

/* Libraries with a folder of their own, such as CUB, would only fail late. */
static bool needs_library(const Token *token)
{
    return token_in(token, "std cooperative_groups") || may_probe_library(token) ||
           (token_is(token, "include") && token_is(token + 1, "<") && token_is(token + 3, "/"));
}

static bool is_lean(const char *path)
{
    Arena arena = {0};
    const char *text = file_read(&arena, path, MAX_SOURCE_BYTES, NULL, &(Error){0});
    const Token *token = text ? tokens_split(&arena, text) : NULL;
    while (token && token->kind && !needs_library(token)) {
        token++;
    }
    bool reached_end = token && !token->kind;
    arena_free(&arena);
    return reached_end;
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
