#include "run/build/translate.h"

#include "run/build/cache.h"
#include "run/build/python.h"

static void add_option(Arena *arena, Words *words, const char *name, const char *value)
{
    if (value) {
        words_add(arena, words, arena_format(arena, "--%s=%s", name, value));
    }
}

const char *translate_problem(Arena *arena, const char *path, const Overrides *overrides,
                              Error *error)
{
    if (overrides->fixed_shapes && overrides->similar_shapes) {
        error_format(error, ERROR_INPUT, "--fixed-shapes cannot be combined with --similar-shapes");
        return NULL;
    }
    Python python;
    const char *cache = cache_folder(arena, error);
    if (!cache || !python_find(arena, PYTHON_TORCH, &python, error)) {
        return NULL;
    }
    Type type = TYPE_F32;
    bool has_type = overrides->dtype && type_find(overrides->dtype, &type);
    Words arguments = {0};
    add_option(arena, &arguments, "problem", path);
    add_option(arena, &arguments, "cache", cache);
    add_option(arena, &arguments, "dtype", has_type ? type_info(type)->name : NULL);
    add_option(arena, &arguments, "mode", overrides->mode);
    const char *loose = overrides->similar_shapes ? "similar" : "any";
    add_option(arena, &arguments, "shapes", overrides->fixed_shapes ? "stated" : loose);
    for (size_t i = 0; i < overrides->sizes.count; i++) {
        add_option(arena, &arguments, "set", overrides->sizes.items[i]);
    }
    return python_ask(arena, &python, "kernvet.formats.translation", &arguments, error);
}
