/* kernvet problems */
#include "tools/cli/cli.h"

#include "base/file.h"
#include "base/text.h"
#include "problem/catalogue.h"
#include "problem/shape.h"
#include "tools/report/fields.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SHOWN_BYTES = 1 << 20 };

typedef struct {
    Overrides overrides;
    bool json;
} Settings;

static const Flag flags[] = {
    OVERRIDE_FLAGS(Settings),
    {"--json", NULL, "print JSON, with the arguments at the timed shape", read_switch,
     offsetof(Settings, json)},
};

static const Syntax syntax = {
    "usage: kernvet problems [PROBLEM] [flags]\n\n"
    "Lists the built-in problems, whose names serve wherever a PROBLEM is asked for; or shows a\n"
    "problem. One in a peer's format is shown as it was translated.",
    flags, COUNT_OF(flags)};

static const char *prototype(Arena *arena, const Problem *problem)
{
    Words parameters = {0};
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        const char *constant = argument->role == ROLE_IN ? "const " : "";
        const char *pointer = argument->role == ROLE_SCALAR ? "" : "*";
        words_add(arena, &parameters,
                  arena_format(arena, "%s%s %s%s", constant, type_info(argument->type)->in_cuda,
                               pointer, argument->name));
    }
    return arena_format(arena, "extern \"C\" void %s(%s)", problem->entry,
                        words_join(arena, parameters, ", "));
}

static const char *solution_path(Arena *arena, const Problem *problem)
{
    const char *path = path_join(arena, path_folder(arena, problem->path), "solution.cu");
    return path_is_file(path) ? path : NULL;
}

static json_t *typical_json(const Argument *argument, const Shape *shape)
{
    if (argument->fixed) {
        return json_pack("[s, f]", "fixed", (double)expression_value(argument->fixed, shape));
    }
    if (argument->role != ROLE_SCALAR && !argument_is_input(argument)) {
        return json_null();
    }
    Domain domain = argument_domain(argument, shape);
    return json_pack("[s, f, f]", domain.distribution == DISTRIBUTION_NORMAL ? "normal" : "uniform",
                     domain.parameters[0], domain.parameters[1]);
}

static json_t *argument_json(const Argument *argument, const Shape *shape)
{
    Tensor layout = argument_layout(argument, shape);
    json_t *sizes = json_array();
    for (int i = 0; i < layout.rank; i++) {
        json_array_append_new(sizes, json_integer((json_int_t)layout.extent[i]));
    }
    return json_pack("{s:s, s:s, s:s, s:o, s:o}", "name", argument->name, "role",
                     role_name(argument->role), "type", type_info(argument->type)->name, "shape",
                     sizes, "typical", typical_json(argument, shape));
}

static json_t *problem_json(Arena *arena, const Problem *problem)
{
    Shape timed = shape_timed(problem);
    json_t *arguments = json_array();
    for (size_t i = 0; i < problem->argument_count; i++) {
        json_array_append_new(arguments, argument_json(&problem->arguments[i], &timed));
    }
    return json_pack("{s:s, s:s?, s:o, s:s, s:o, s:o, s:o, s:o}", "name", problem->name,
                     "description", problem->description, "folder",
                     text_json(path_folder(arena, problem->path)), "prototype",
                     prototype(arena, problem), "reference", text_json(problem->reference),
                     "baseline", text_json(problem->baseline), "solution",
                     text_json(solution_path(arena, problem)), "arguments", arguments);
}

static bool print_json(Arena *arena, const Problem *problems, size_t count, bool as_list,
                       Error *error)
{
    json_t *list = json_array();
    bool built = true;
    for (size_t i = 0; i < count; i++) {
        built &= json_array_append_new(list, problem_json(arena, &problems[i])) == 0;
    }
    bool printed = built && json_dumpf(as_list ? list : json_array_get(list, 0), stdout,
                                       JSON_INDENT(2) | JSON_REAL_PRECISION(15)) == 0;
    json_decref(list);
    return (printed && puts("") >= 0) || error_set(error, ERROR_RESOURCES, "cannot write the JSON");
}

static bool print_one(Arena *arena, const Problem *problem, Error *error)
{
    const char *text = file_read_text(arena, problem->document, MAX_SHOWN_BYTES, NULL, error);
    if (text) {
        printf("# %s\n%s\nTo implement:\n    %s\n\n", problem->path, text,
               prototype(arena, problem));
        const char *solution = solution_path(arena, problem);
        printf("reference  %s\nbaseline   %s\nsolution   %s\n", problem->reference,
               problem->baseline ? problem->baseline : "none", solution ? solution : "none");
    }
    return text != NULL;
}

static void print_list(const Catalogue *catalogue, const Problem *problems)
{
    for (size_t i = 0; i < catalogue->count; i++) {
        printf("%-16s %s\n", catalogue->names[i],
               problems[i].description ? problems[i].description : "");
    }
    printf("\nEach has a folder in %s.\n'kernvet problems NAME' shows one.\n", catalogue->folder);
}

static bool list_problems(Arena *arena, bool json, Error *error)
{
    Catalogue catalogue = catalogue_open(arena);
    Problem *problems = ARENA_NEW(arena, Problem, catalogue.count);
    bool listed = catalogue.count > 0 ||
                  error_set(error, ERROR_TOOLCHAIN, "%s is missing or empty", catalogue.folder);
    for (size_t i = 0; listed && i < catalogue.count; i++) {
        listed = problem_load(&problems[i], path_join(arena, catalogue.folder, catalogue.names[i]),
                              error);
    }
    if (listed && json) {
        listed = print_json(arena, problems, catalogue.count, true, error);
    } else if (listed) {
        print_list(&catalogue, problems);
    }
    for (size_t i = 0; i < catalogue.count; i++) {
        problem_free(&problems[i]);
    }
    return listed;
}

static bool show_problem(Arena *arena, const char *name, const Settings *settings, Error *error)
{
    const char *folder =
        strpbrk(name, "/.") || path_is_folder(name) ? name : catalogue_find(arena, name, error);
    Problem problem = {0};
    bool shown = folder && problem_load_with(&problem, folder, &settings->overrides, error) &&
                 (settings->json ? print_json(arena, &problem, 1, false, error)
                                 : print_one(arena, &problem, error));
    problem_free(&problem);
    return shown;
}

int command_problems(Arena *arena, char **arguments)
{
    Settings settings = {.overrides.translate = translate_problem};
    Parsed parsed;
    if (!flags_parse(arena, &syntax, arguments, &settings, &parsed)) {
        return parsed.exit_code;
    }
    if (parsed.word_count > 1 || parsed.rest) {
        return cli_wrong_call("expected at most one name: kernvet problems [NAME]");
    }
    Error error;
    bool done = parsed.word_count == 1 ? show_problem(arena, parsed.words[0], &settings, &error)
                                       : list_problems(arena, settings.json, &error);
    return done ? EXIT_SUCCESS : cli_fail(&error);
}
