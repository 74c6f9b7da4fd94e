#include "source/prototype.h"

#include "base/text.h"
#include "source/source.h"

#include <string.h>

enum { LISTED_CHARACTERS = 200 };

typedef struct {
    const Problem *problem;
    Source source;
    const Function *entry;
    Error *error;
} Check;

static bool locate(const Check *check, const Token *token)
{
    error_locate(check->error, check->source.path, token->line, 0);
    return false;
}

#define fail_at(check, token, ...)                                                                 \
    (error_format((check)->error, ERROR_CANDIDATE, __VA_ARGS__), locate(check, token))

/* The compiler's command line may redefine any word. */
static bool is_redefined(const Problem *problem, Tokens tokens)
{
    const Words *define = &problem->recipe.define;
    for (size_t i = 0; i < define->count; i++) {
        size_t length = strcspn(define->items[i], "=(");
        for (const Token *at = tokens.begin; at < tokens.end; at++) {
            if (strlen(at->text) == length && strncmp(at->text, define->items[i], length) == 0) {
                return true;
            }
        }
    }
    return false;
}

/* The definition that the worker will call, or the only one of that name. NULL in any doubt. */
static const Function *find_entry(const Problem *problem, const Source *source)
{
    const Function *found[2] = {NULL};
    size_t counts[2] = {0};
    for (size_t i = 0; i < source->function_count; i++) {
        const Function *function = &source->functions[i];
        if (function->body.begin && token_is(function->name, problem->entry)) {
            bool exported = source_exports(source, function);
            found[exported] = function;
            counts[exported]++;
        }
    }
    bool exported = counts[true] > 0;
    if (counts[exported] != 1) {
        return NULL;
    }
    Tokens signature = {found[exported]->name, found[exported]->list.end + 1};
    return tokens_are_certain(signature) && !is_redefined(problem, signature) ? found[exported]
                                                                              : NULL;
}

/* It may belong to an entry that was not recognised. */
static bool mentions_c_linkage(Tokens tokens)
{
    const Token *at = tokens.begin;
    while (at < tokens.end && !token_is(at, "\"C\"")) {
        at++;
    }
    return at < tokens.end;
}

static bool check_linkage(const Check *check)
{
    const Function *entry = check->entry;
    bool in_doubt = !check->source.is_cuda || mentions_c_linkage(check->source.lexed.all) ||
                    check->source.lexed.hides_linkage || check->problem->recipe.define.count > 0 ||
                    !tokens_are_certain(entry->prefix);
    if (in_doubt || entry->is_static || entry->is_template || entry->is_device) {
        return true;
    }
    return entry->is_kernel
               ? fail_at(
                     check, entry->name,
                     "%s is a kernel; it must be an extern \"C\" host function that launches one",
                     entry->name->text)
               : fail_at(check, entry->name, "%s must be declared extern \"C\"", entry->name->text);
}

static bool is_understood(const Parameter *parameter)
{
    const DeclaredType *declared = &parameter->declared;
    return !parameter->opaque && !declared->uncertain &&
           (declared->pointers > 0 || declared->base == BASE_PLAIN);
}

/* A problem may give fp8 values as plain bytes. */
static bool float_fits(Type declared, Type wanted)
{
    bool is_byte = wanted == TYPE_U8 || wanted == TYPE_I8;
    return declared == wanted || (type_is_quantised(declared) && is_byte);
}

/* Integers travel in whole registers, so any width receives a value that it can hold. */
static bool scalar_fits(Type declared, Type wanted)
{
    if (type_is_float(declared)) {
        return float_fits(declared, wanted);
    }
    return !type_is_float(wanted) ||
           (type_info(wanted)->size == 2 && type_info(declared)->size == 2);
}

/* Bytes, 16-bit integers and unsigned ones are the usual ways to handle raw or packed bits. */
static bool elements_fit(Type declared, Type wanted)
{
    size_t size = type_info(declared)->size;
    size_t wanted_size = type_info(wanted)->size;
    if (type_is_float(declared)) {
        return float_fits(declared, wanted);
    }
    bool raw = type_info(declared)->lowest == 0 && size >= wanted_size;
    if (type_is_float(wanted)) {
        return size == 1 || raw || (size == 2 && wanted_size == 2);
    }
    return size == 1 || size == wanted_size || (raw && wanted_size == 1);
}

/* What the problem says and the parameter contradicts, or NULL. */
static const char *find_conflict(Arena *arena, const DeclaredType *declared,
                                 const Argument *argument)
{
    bool is_buffer = argument->role != ROLE_SCALAR;
    bool has_type = argument->role != ROLE_SCRATCH && argument->role != ROLE_NULL;
    bool fits = is_buffer == (declared->pointers > 0);
    if (fits && declared->base == BASE_PLAIN && declared->pointers <= 1 && has_type) {
        fits = (is_buffer ? elements_fit : scalar_fits)(declared->type, argument->type);
    }
    if (!fits) {
        return arena_format(arena, "a %s of %s", is_buffer ? "buffer" : "scalar",
                            type_info(argument->type)->name);
    }
    return declared->constant && declared->pointers == 1 && argument_is_output(argument)
               ? "an output"
               : NULL;
}

static const char *list_arguments(Arena *arena, const Problem *problem)
{
    Words names = {0};
    for (size_t length = 0; names.count < problem->argument_count && length < LISTED_CHARACTERS;) {
        const char *name = problem->arguments[names.count].name;
        length += strlen(name) + strlen(", ");
        words_add(arena, &names, name);
    }
    const char *listed = words_join(arena, names, ", ");
    size_t more = problem->argument_count - names.count;
    return more > 0 ? arena_format(arena, "%s and %zu more", listed, more) : listed;
}

static bool check_count(const Check *check)
{
    const Problem *problem = check->problem;
    if (check->entry->parameter_count == problem->argument_count) {
        return true;
    }
    return fail_at(check, check->entry->name,
                   "%s takes %zu argument%s, but the problem has %zu: %s", problem->entry,
                   check->entry->parameter_count, check->entry->parameter_count == 1 ? "" : "s",
                   problem->argument_count, list_arguments(check->source.arena, problem));
}

static bool check_parameters(const Check *check)
{
    const Function *entry = check->entry;
    Arena *arena = check->source.arena;
    if (!source_exports(&check->source, entry)) {
        return check_linkage(check);
    }
    size_t understood = 0;
    while (understood < entry->parameter_count && is_understood(&entry->parameters[understood])) {
        understood++;
    }
    if (understood == entry->parameter_count && !check_count(check)) {
        return false;
    }
    /* What is not understood may be several arguments, so nothing after it has a known place. */
    for (size_t i = 0; i < MIN(understood, check->problem->argument_count); i++) {
        const Parameter *parameter = &entry->parameters[i];
        const Argument *argument = &check->problem->arguments[i];
        const char *conflict = find_conflict(arena, &parameter->declared, argument);
        if (conflict) {
            return fail_at(check, parameter->tokens.begin,
                           "argument %zu of %s is '%s', but the problem's '%s' is %s", i + 1,
                           entry->name->text, parameter_spelling(arena, parameter), argument->name,
                           conflict);
        }
    }
    return true;
}

/* For each parameter, the place that the problem gives to its name, or NO_PLACE. */
static size_t *find_places(const Check *check)
{
    Arena *arena = check->source.arena;
    Names arguments = {0};
    for (size_t i = 0; i < check->problem->argument_count; i++) {
        names_set(arena, &arguments, check->problem->arguments[i].name, i);
    }
    size_t *places = ARENA_NEW(arena, size_t, check->entry->parameter_count);
    for (size_t i = 0; i < check->entry->parameter_count; i++) {
        const char *name = check->entry->parameters[i].name;
        places[i] = name ? names_find(&arguments, name) : NO_PLACE;
    }
    return places;
}

/* Names are out of order if going from each to its place leads round in a circle. */
static bool check_order(const Check *check)
{
    const Problem *problem = check->problem;
    size_t count = problem->argument_count;
    if (check->entry->parameter_count != count || !source_exports(&check->source, check->entry)) {
        return true;
    }
    const size_t *places = find_places(check);
    bool *visited = ARENA_NEW(check->source.arena, bool, count);
    for (size_t i = 0; i < count; i++) {
        size_t place = places[i];
        if (visited[i] || place == i) {
            continue;
        }
        size_t at = i;
        for (; at != NO_PLACE && !visited[at]; at = places[at]) {
            visited[at] = true;
        }
        if (at == i) {
            return fail_at(check, check->entry->parameters[i].tokens.begin,
                           "%s has the problem's names in another order: argument %zu is named "
                           "'%s', but receives '%s'",
                           problem->entry, i + 1, problem->arguments[place].name,
                           problem->arguments[i].name);
        }
    }
    return true;
}

static bool run(bool (*compare)(const Check *), const Problem *problem, const char *path,
                Error *error)
{
    Arena arena = {0};
    Check check = {.problem = problem, .error = error};
    Error unreadable; /* the compiler will have its own say */
    if (!problem->recipe.call.text && source_read(&check.source, &arena, path, &unreadable)) {
        check.entry = find_entry(problem, &check.source);
    }
    bool agrees = !check.entry || compare(&check);
    arena_free(&arena);
    return agrees;
}

bool prototype_check(const Problem *problem, const char *path, Error *error)
{
    return run(check_parameters, problem, path, error);
}

bool prototype_check_order(const Problem *problem, const char *path, Error *error)
{
    return run(check_order, problem, path, error);
}

bool prototype_replaces_call(const Problem *problem, const char *path)
{
    Arena arena = {0};
    Source source;
    Lexed call;
    const char *text = problem->recipe.call.text;
    bool read = source_read(&source, &arena, path, &(Error){0}) &&
                tokens_read(&arena, text, strlen(text), &call);
    const Function *entry = read ? source_find(&source, problem->entry) : NULL;
    bool replaces = entry && source_exports(&source, entry);
    for (const Token *at = replaces ? call.all.begin : NULL; replaces && at < call.all.end; at++) {
        replaces = !source_find(&source, at->text);
    }
    arena_free(&arena);
    return replaces;
}
