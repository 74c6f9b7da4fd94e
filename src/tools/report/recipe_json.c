#include "tools/report/recipe_json.h"

#include "tools/report/fields.h"

json_t *recipe_json(const Problem *problem)
{
    const Recipe *recipe = &problem->recipe;
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:b}", "call",
                     text_json(recipe->call.text), "baseline_call",
                     text_json(problem->baseline_recipe.call.text), "reference_call",
                     text_json(problem->reference_recipe.call.text), "include",
                     words_json(&recipe->include), "define", words_json(&recipe->define), "flags",
                     words_json(&recipe->flags), "sources", words_json(&recipe->sources), "libs",
                     words_json(&recipe->libs), "forbid_library", recipe->forbid_library);
}
