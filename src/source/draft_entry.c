/* Which function a draft is made from. */
#include "source/draft.h"

#include "base/text.h"

static bool is_candidate(const Source *source, const Function *function, bool exported)
{
    bool on_host = function->body.begin && !function->is_kernel && !function->is_device &&
                   !function->is_static && !function->is_template &&
                   (exported || !tokens_find(function->prefix, "inline constexpr"));
    return on_host && !token_is(function->name, "main") &&
           (!exported || source_exports(source, function));
}

static Words list_candidates(const Source *source, bool exported)
{
    Words names = {0};
    for (size_t i = 0; i < source->function_count; i++) {
        if (is_candidate(source, &source->functions[i], exported)) {
            words_add(source->arena, &names, source->functions[i].name->text);
        }
    }
    return names;
}

static void report_choices(const Source *source, const char *name, Words names, Error *error)
{
    if (name) {
        error_format(error, ERROR_INPUT, "%s defines no function '%s'", source->path, name);
    } else if (names.count) {
        error_format(error, ERROR_INPUT, "choose a function of %s with --entry", source->path);
    } else {
        error_format(error, ERROR_INPUT,
                     "%s defines no host function to call, such as '%svoid solve(...)'; name a "
                     "kernel with --kernel",
                     source->path, source->is_cuda ? "extern \"C\" " : "");
    }
    for (size_t i = 0; i < names.count; i++) {
        text_append(error->message, sizeof error->message, "%s%s", i ? ", " : "; it has ",
                    names.items[i]);
    }
    text_sanitize(error->message, sizeof error->message);
}

const Function *draft_choose_entry(const Source *source, const char *name, Error *error)
{
    Words names = list_candidates(source, true);
    names = names.count ? names : list_candidates(source, false);
    const char *chosen = name;
    if (!chosen) {
        chosen = names.count != 1 || source_find(source, "solve") ? "solve" : names.items[0];
    }
    for (size_t i = 0; i < source->function_count; i++) {
        const Function *function = &source->functions[i];
        if (token_is(function->name, chosen) && source_exports(source, function)) {
            return function;
        }
    }
    const Function *function = source_find(source, chosen);
    if (!function) {
        report_choices(source, name, names, error);
        return NULL;
    }
    if (is_candidate(source, function, false)) {
        return function;
    }
    error_format(error, ERROR_INPUT,
                 "%s must be a host function, neither static nor a template; or give --kernel %s",
                 chosen, chosen);
    error_locate(error, source->path, function->name->line, 0);
    return NULL;
}
