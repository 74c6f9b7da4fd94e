#include "tools/mcp/tools.h"

#include "base/file.h"
#include "base/text.h"
#include "contract/gpu_model.h"
#include "tools/report/fields.h"

#include <string.h>

static const struct {
    const char *name;
    const char *command;
    const char *description;
} tools[TOOL_COUNT] = {
    {"problems", "problems",
     "List the built-in problems, or show one: its arguments, sizes and the prototype to "
     "implement."},
    {"lint", "lint",
     "Check that a problem can tell right kernels from wrong ones. Use it after writing or "
     "changing a problem file."},
    {"verify", "verify",
     "Check that a kernel is right and does the work, on many shapes and values, without timing "
     "it. Needs no GPU for CUDA. Gives accepted, rejected with a small failing case and its "
     "line, or undecided, which is not a pass. Give candidate, or source and language."},
    {"compare", "verify",
     "Verify a kernel and, only if it is accepted, time it against a baseline. Gives faster, "
     "equivalent, slower or inconclusive, with a 95% interval; or not timed, as for CUDA without "
     "a GPU. Give candidate, or source and language."},
    {"profile", "profile",
     "With no GPU, estimate a GPU kernel's time at the stated shape, say what limits it, and give "
     "the three dearest lines with what to try. With a baseline, says which is likely faster, or "
     "unclear. It checks no value and is no measurement, so verify first. Give candidate, or "
     "source and language."},
};

typedef enum { KIND_TEXT, KIND_NUMBER, KIND_SWITCH } Kind;

static const char *const kind_names[] = {"string", "number", "boolean"};

enum {
    LISTING = 1 << TOOL_PROBLEMS,
    TIMING = 1 << TOOL_COMPARE,
    VERIFYING = 1 << TOOL_VERIFY | TIMING,
    PROFILING = 1 << TOOL_PROFILE,
    RUNNING = VERIFYING | PROFILING,
    COMPARING = TIMING | PROFILING,
    JUDGING = 1 << TOOL_LINT | RUNNING,
};

/* None of them sets the seed, a declaration or the sandbox: those are the user's to give. */
static const struct {
    const char *name;
    unsigned tools;
    Kind kind;
    const char *flag; /* NULL if it is not simply passed on */
    const char *description;
} parameters[] = {
    {"name", LISTING, KIND_TEXT, NULL, "the problem to show; leave it out for the list"},
    {"problem", JUDGING, KIND_TEXT, NULL, "a built-in name, or the path of a problem"},
    {"candidate", RUNNING, KIND_TEXT, NULL, "the path of the kernel"},
    {"source", RUNNING, KIND_TEXT, NULL, "the kernel's whole text, in place of candidate"},
    {"language", RUNNING, KIND_TEXT, NULL, "the file suffix for source text: cu, c, cl or py"},
    {"baseline", COMPARING, KIND_TEXT, "--baseline",
     "the path of what to compare with, or git:REV; for timing, by default the problem's"},
    {"baseline_source", COMPARING, KIND_TEXT, NULL, "the baseline's text, in place of baseline"},
    {"call", RUNNING, KIND_TEXT, "--call", "C++ that launches a kernel which has no plain entry"},
    {"baseline_call", COMPARING, KIND_TEXT, "--baseline-call", "the same for the baseline"},
    {"device", VERIFYING, KIND_TEXT, "--device", "auto, virtual, cuda[:N], opencl[:N] or cpu"},
    {"dtype", JUDGING, KIND_TEXT, "--dtype", "which of the problem's dtypes"},
    {"arch", PROFILING, KIND_TEXT, "--arch", "the card to estimate for: " ARCHITECTURE_NAMES},
    {"thorough", VERIFYING, KIND_SWITCH, "--thorough", "try several times as many cases"},
    {"counts", VERIFYING, KIND_SWITCH, "--counts",
     "show memory traffic, bank conflicts and divergence for the busiest lines of a GPU kernel"},
    {"budget", TIMING, KIND_NUMBER, "--budget", "seconds of timing at most; default 10"},
};

static bool takes(Tool tool, size_t parameter)
{
    return parameters[parameter].tools >> tool & 1;
}

Tool tool_find(const char *name)
{
    Tool tool = 0;
    while (tool < TOOL_COUNT && !text_equal(tools[tool].name, name)) {
        tool++;
    }
    return tool;
}

static json_t *schema_json(Tool tool)
{
    json_t *properties = json_object();
    for (size_t i = 0; i < COUNT_OF(parameters); i++) {
        if (takes(tool, i)) {
            json_object_set_new(properties, parameters[i].name,
                                json_pack("{s:s, s:s}", "type", kind_names[parameters[i].kind],
                                          "description", parameters[i].description));
        }
    }
    return json_pack("{s:s, s:o, s:o*, s:b}", "type", "object", "properties", properties,
                     "required", tool == TOOL_PROBLEMS ? NULL : json_pack("[s]", "problem"),
                     "additionalProperties", false);
}

json_t *tools_json(void)
{
    json_t *list = json_array();
    for (Tool tool = 0; tool < TOOL_COUNT; tool++) {
        json_array_append_new(
            list, json_pack("{s:s, s:s, s:o, s:{s:b, s:b, s:b}}", "name", tools[tool].name,
                            "description", tools[tool].description, "inputSchema",
                            schema_json(tool), "annotations", "readOnlyHint", tool == TOOL_PROBLEMS,
                            "destructiveHint", false, "openWorldHint", false));
    }
    return list;
}

static bool is_of_kind(const json_t *value, Kind kind)
{
    switch (kind) {
    case KIND_NUMBER: return json_is_number(value);
    case KIND_SWITCH: return json_is_boolean(value);
    default: return json_is_string(value);
    }
}

static bool check_argument(Tool tool, const char *name, const json_t *value, Error *error)
{
    char names[256] = "";
    for (size_t i = 0; i < COUNT_OF(parameters); i++) {
        if (!takes(tool, i)) {
            continue;
        }
        if (text_equal(parameters[i].name, name)) {
            Kind kind = parameters[i].kind;
            bool fits = is_of_kind(value, kind);
            bool whole = json_string_length(value) == strlen(field_text(value, ""));
            return ((fits && whole) || json_is_null(value)) ||
                   error_set(error, ERROR_INPUT, "%s must be a %s%s", name, kind_names[kind],
                             fits ? " without NUL" : "");
        }
        text_append(names, sizeof names, "%s%s", *names ? ", " : "", parameters[i].name);
    }
    return error_set(error, ERROR_INPUT, "%s has no argument '%.80s'; it takes %s",
                     tools[tool].name, name, names);
}

/* Models often fill what they do not mean with null or "". */
static bool given(const json_t *arguments, const char *name)
{
    return *field_text(arguments, name) != '\0';
}

/* Which suffixes can be judged is for the child to say. */
static const char *suffix_of(const json_t *arguments)
{
    enum { LONGEST_SUFFIX = 8 };
    const char *suffix = field_text(arguments, "language");
    suffix += *suffix == '.';
    size_t length = strspn(suffix, "abcdefghijklmnopqrstuvwxyz");
    return length > 0 && length <= LONGEST_SUFFIX && !suffix[length] ? suffix : NULL;
}

static const char *find_conflict(Tool tool, const json_t *arguments)
{
    if (tool != TOOL_PROBLEMS && !given(arguments, "problem")) {
        return "problem is required";
    }
    if (tool >= TOOL_VERIFY && given(arguments, "candidate") == given(arguments, "source")) {
        return "give either candidate, a path, or source, the text";
    }
    if (given(arguments, "baseline") && given(arguments, "baseline_source")) {
        return "give baseline or baseline_source, not both";
    }
    bool has_text = given(arguments, "source") || given(arguments, "baseline_source");
    return has_text && !suffix_of(arguments)
               ? "source text needs language, a file suffix such as cu, c, cl or py"
               : NULL;
}

bool tool_check(Tool tool, const json_t *arguments, Error *error)
{
    json_t *object = (json_t *)arguments;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        if (!check_argument(tool, json_object_iter_key(at), json_object_iter_value(at), error)) {
            return false;
        }
    }
    const char *conflict = find_conflict(tool, arguments);
    return !conflict || error_set(error, ERROR_INPUT, "%s", conflict);
}

/* So that it cannot be taken for a flag. */
static void add_path(Arena *arena, Words *command, const char *path)
{
    if (*path) {
        words_add(arena, command, arena_format(arena, "%s%s", *path == '-' ? "./" : "", path));
    }
}

static void add_flags(Arena *arena, Words *command, const json_t *arguments)
{
    for (size_t i = 0; i < COUNT_OF(parameters); i++) {
        const char *flag = parameters[i].flag;
        const json_t *value = flag ? field(arguments, parameters[i].name) : NULL;
        if (json_is_true(value)) {
            words_add(arena, command, flag);
        } else if (json_is_number(value)) {
            words_add(arena, command, arena_format(arena, "%s=%g", flag, json_number_value(value)));
        } else if (*field_text(value, "")) {
            words_add(arena, command, arena_format(arena, "%s=%s", flag, field_text(value, "")));
        }
    }
}

bool tool_command(Arena *arena, Tool tool, const json_t *arguments, char **verify_flags,
                  const char *folder, Words *command, Error *error)
{
    static const struct {
        const char *parameter;
        const char *stem;
        const char *flag;
    } texts[] = {{"source", "candidate", ""}, {"baseline_source", "baseline", "--baseline="}};
    words_add(arena, command, tools[tool].command);
    add_path(arena, command, field_text(arguments, tool == TOOL_PROBLEMS ? "name" : "problem"));
    add_path(arena, command, field_text(arguments, "candidate"));
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const char *text = field_text(arguments, texts[i].parameter);
        if (*text) {
            const char *path =
                arena_format(arena, "%s/%s.%s", folder, texts[i].stem, suffix_of(arguments));
            if (!file_write(path, text, strlen(text), error)) {
                return false;
            }
            words_add(arena, command, arena_format(arena, "%s%s", texts[i].flag, path));
        }
    }
    add_flags(arena, command, arguments);
    if (tool == TOOL_VERIFY) {
        words_add(arena, command, "--no-time");
    }
    /* After the model's, so that the user's win. */
    for (char **flag = verify_flags; tool >= TOOL_VERIFY && *flag; flag++) {
        words_add(arena, command, *flag);
    }
    if (tool != TOOL_PROBLEMS) {
        words_add(arena, command, arena_format(arena, "--json=%s/" RESULT_FILE, folder));
    }
    return true;
}
