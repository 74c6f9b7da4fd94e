#include "run/build/for_python.h"

#include "base/symbols.h"
#include "run/build/stubs.h"
#include "source/library_macros.h"

bool kernvet_is_plain(const char *text)
{
    return text_is_plain(text);
}

bool kernvet_is_vendor_name(const char *name)
{
    return is_vendor_name(name);
}

bool kernvet_may_probe_library(const char *text)
{
    Arena arena = {0};
    bool may_probe = may_probe_library(tokens_split(&arena, text));
    arena_free(&arena);
    return may_probe;
}

size_t kernvet_stubs(const char **symbols, size_t count, char *text, size_t size)
{
    Arena arena = {0};
    Words needed = stubs_among(&arena, (Words){symbols, count});
    const char *stubs = needed.count > 0 ? stubs_text(&arena, &needed, false) : "";
    size_t length = strlen(stubs);
    text_format(text, size, "%s", stubs);
    arena_free(&arena);
    return length;
}

bool kernvet_explain_symbol(const char *symbol, char *message, size_t size)
{
    Error error;
    explain_missing_symbol(symbol, &error);
    text_copy(message, size, error.message);
    return error.kind == ERROR_CANDIDATE;
}
