#include "tools/report/recorded.h"

#include "base/file.h"
#include "base/text.h"

#include <jansson.h>
#include <string.h>

enum { MAX_RESULT_BYTES = 1 << 26 };

bool is_unrecorded_flag(const char *argument)
{
    static const char *const names[] = {"--seed", "--json", "--save"};
    size_t length = strcspn(argument, "=");
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        found |= length == strlen(names[i]) && text_starts_with(argument, names[i]);
    }
    return found;
}

static const char *text_of(Arena *arena, const json_t *value)
{
    char *text = arena_format(arena, "%s", json_is_string(value) ? json_string_value(value) : "");
    text_sanitize(text, strlen(text) + 1);
    return text;
}

static const char *member(Arena *arena, const json_t *object, const char *key)
{
    return text_of(arena, json_object_get(object, key));
}

/* A result may come from anyone, so it is not allowed to say where files are written. */
static bool read_arguments(Arena *arena, const json_t *root, Recorded *recorded)
{
    const json_t *list = json_object_get(json_object_get(root, "replay"), "arguments");
    Words *arguments = &recorded->arguments;
    if (!list) {
        words_add(arena, arguments, member(arena, root, "problem"));
        words_add(arena, arguments, member(arena, root, "candidate"));
    }
    for (size_t i = 0; i < json_array_size(list); i++) {
        words_add(arena, arguments, text_of(arena, json_array_get(list, i)));
    }
    bool valid = arguments->count >= 2;
    for (size_t i = 0; i < arguments->count; i++) {
        valid &= *arguments->items[i] && !is_unrecorded_flag(arguments->items[i]) &&
                 !text_equal(arguments->items[i], "--help") &&
                 !text_equal(arguments->items[i], "-h");
    }
    return valid;
}

static bool read_plan(const json_t *steps, Plan *plan)
{
    plan->known = json_is_array(steps);
    plan->count = json_array_size(steps);
    for (size_t i = 0; i < plan->count && i < MAX_PLAN_STEPS; i++) {
        const json_t *step = json_array_get(steps, i);
        plan->steps[i].fitting = (unsigned)json_integer_value(json_array_get(step, 0));
        plan->steps[i].halvings = (unsigned)json_integer_value(json_array_get(step, 1));
    }
    return plan->count <= MAX_PLAN_STEPS;
}

static bool read_fields(Arena *arena, const json_t *root, Recorded *recorded)
{
    const json_t *replay = json_object_get(root, "replay");
    const json_t *failure = json_object_get(root, "failure");
    const json_t *provenance = json_object_get(root, "provenance");
    recorded->folder = member(arena, replay, "folder");
    recorded->seed = member(arena, root, "seed");
    const json_t *draws = json_object_get(root, "draws");
    recorded->draws = draws ? (int)json_integer_value(draws) : 1;
    recorded->failed_check = member(arena, failure, "check");
    recorded->inputs_hash =
        member(arena, json_object_get(failure, "counterexample"), "inputs_sha256");
    recorded->source_hash = member(arena, provenance, "source_sha256");
    recorded->problem_hash = member(arena, provenance, "problem_sha256");
    recorded->reference_hash = member(arena, provenance, "reference_sha256");
    recorded->compiler = member(arena, provenance, "compiler");
    recorded->version = member(arena, provenance, "kernvet");
    return *recorded->seed && read_arguments(arena, root, recorded) &&
           read_plan(json_object_get(replay, "plan"), &recorded->plan);
}

bool recorded_read(Arena *arena, const char *path, Recorded *recorded, Error *error)
{
    const char *text = file_read_text(arena, path, MAX_RESULT_BYTES, NULL, error);
    if (!text) {
        return false;
    }
    json_error_t syntax;
    json_t *root = json_loads(text, 0, &syntax);
    if (!root) {
        text_sanitize(syntax.text, sizeof syntax.text);
        error_format(error, ERROR_INPUT, "not valid JSON: %s", syntax.text);
        error_locate(error, path, MAX(syntax.line, 0), MAX(syntax.column, 0));
        return false;
    }
    json_int_t schema = json_integer_value(json_object_get(root, "schema"));
    bool read = schema == 1 && read_fields(arena, root, recorded);
    json_decref(root);
    return read || error_set(error, ERROR_INPUT, "%s %s", path,
                             schema > 1 ? "was written by a later kernvet"
                                        : "is not a result as 'kernvet verify --json' writes it");
}
