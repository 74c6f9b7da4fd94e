#include "tools/report/recipe_json.h"

#include "base/text.h"

#include <string.h>

static json_t *clean_json(const char *text)
{
    if (!text) {
        return json_null();
    }
    Arena arena = {0};
    char *copy = arena_format(&arena, "%s", text);
    for (char *tab = copy; (tab = strchr(tab, '\t'));) {
        *tab = ' ';
    }
    text_sanitize(copy, strlen(copy) + 1);
    json_t *string = json_string(copy);
    arena_free(&arena);
    return string;
}

static json_t *list_json(const Words *words)
{
    json_t *list = json_array();
    for (size_t i = 0; i < words->count; i++) {
        json_array_append_new(list, clean_json(words->items[i]));
    }
    return list;
}

json_t *recipe_json(const Problem *problem)
{
    const Recipe *recipe = &problem->recipe;
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:b}", "call",
                     clean_json(recipe->call.text), "baseline_call",
                     clean_json(problem->baseline_recipe.call.text), "reference_call",
                     clean_json(problem->reference_recipe.call.text), "include",
                     list_json(&recipe->include), "define", list_json(&recipe->define), "flags",
                     list_json(&recipe->flags), "sources", list_json(&recipe->sources), "libs",
                     list_json(&recipe->libs), "forbid_library", recipe->forbid_library);
}
