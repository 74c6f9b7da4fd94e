#include "oracle/twin.h"

#include "base/file.h"
#include "base/text.h"
#include "oracle/rule.h"
#include "run/build/cache.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { MAX_SOURCE_BYTES = 1 << 20, AGREEING_ROUNDINGS = 32 };

/* On typical values at a small shape, a twin that is further off is another function. */
#define AGREEMENT 1e-3

static bool is_word(const char *at, size_t length, const char *word)
{
    return strlen(word) == length && strncmp(at, word, length) == 0;
}

static size_t word_length(const char *at)
{
    size_t length = 0;
    while (isalnum((unsigned char)at[length]) || at[length] == '_') {
        length++;
    }
    return length;
}

static bool calls_exponential(const char *source)
{
    static const char *const names[] = {"exp", "expf", "expl", "exp2", "exp2f", "__expf"};
    for (const char *at = source; *at; at += MAX(word_length(at), 1)) {
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            if (is_word(at, word_length(at), names[i])) {
                return true;
            }
        }
    }
    return false;
}

/* Narrowing variables is enough to round what they hold, but widening has to reach the functions
 * too. */
static const char *replacement(TwinKind kind, const char *word, size_t length)
{
    static const char *const functions[] = {
        "exp", "exp2",   "expm1", "log",  "log2", "log1p", "pow",  "sqrt", "rsqrt", "sin",
        "cos", "sincos", "tan",   "tanh", "erf",  "erfc",  "fabs", "fmax", "fmin",  "fma"};
    if (kind == TWIN_NARROWER) {
        return is_word(word, length, "double") ? "float" : NULL;
    }
    for (size_t i = 0; word[length - 1] == 'f' && i < COUNT_OF(functions); i++) {
        if (is_word(word, length - 1, functions[i])) {
            return functions[i];
        }
    }
    return is_word(word, length, "float") ? "double" : NULL;
}

/* NULL if nothing was replaced. */
static char *rewrite(Arena *arena, TwinKind kind, const char *source)
{
    char *text = arena_allocate(arena, 2 * strlen(source) + 1);
    char *end = text;
    bool changed = false;
    for (const char *at = source; *at;) {
        size_t length = word_length(at);
        const char *word = length ? replacement(kind, at, length) : NULL;
        changed |= word != NULL;
        length = MAX(length, 1);
        end = word ? stpcpy(end, word) : mempcpy(end, at, length);
        at += length;
    }
    return changed ? text : NULL;
}

/* In the cache, under a name that its content gives. */
static const char *write_source(Arena *arena, TwinKind kind, const char *reference,
                                const char *source)
{
    Error ignored;
    const char *text = source ? rewrite(arena, kind, source) : NULL;
    const char *cache = text ? cache_folder(arena, &ignored) : NULL;
    if (!cache) {
        return NULL;
    }
    Hash hash = hash_bytes(text, strlen(text));
    const char *path =
        arena_format(arena, "%s/twin-%s%s", cache, hash.text, strrchr(reference, '.'));
    return path_is_file(path) || file_write(path, text, strlen(text), &ignored) ? path : NULL;
}

/* The twin lies apart from its headers, and its call must change with it. */
static void adapt_recipe(Arena *arena, TwinKind kind, const Build *reference, Recipe *recipe)
{
    const char *call = recipe->call.text ? rewrite(arena, kind, recipe->call.text) : NULL;
    recipe->call.text = call ? call : recipe->call.text;
    Words include = {0};
    words_add(arena, &include, path_folder(arena, reference->real_source));
    words_add_all(arena, &include, recipe->include);
    recipe->include = include;
}

bool twin_evaluate(Twin *twin, const Values *inputs, Values *outputs)
{
    Values converted = {.shape = inputs->shape};
    values_reset(&converted, inputs->count);
    Outcome outcome = {0};
    Error error = {0};
    bool ran = true;
    for (size_t i = 0; ran && i < twin->problem.argument_count; i++) {
        Tensor *tensor = &converted.of[i];
        *tensor = inputs->of[i];
        tensor->type = twin->problem.arguments[i].type;
        tensor->data = NULL;
        ran = !inputs->of[i].data || tensor_allocate(tensor, &error);
        if (tensor->data) {
            tensor_copy_window(tensor, &inputs->of[i], (size_t[TENSOR_MAX_RANK]){0});
        }
    }
    ran = ran && routine_call(&twin->routine, &(Shape){0}, &converted, 0xff, &outcome, &error);
    twin->raised = !ran && error.kind == ERROR_INPUT;
    values_move(outputs, &outcome.outputs);
    outcome_free(&outcome);
    values_free(&converted);
    return ran;
}

double twin_distance(const Tensor *twin, const Tensor *expected)
{
    double last_place = 2 * type_info(expected->type)->roundoff;
    double difference = 0;
    double largest = 0;
    for (size_t i = 0; i < expected->count; i++) {
        double left = (double)tensor_get(twin, i);
        double right = (double)tensor_get(expected, i);
        if (isfinite(left) != isfinite(right)) {
            return INFINITY;
        }
        if (isfinite(right)) {
            difference = fmax(difference, fabs(left - right) - last_place * fabs(right));
            largest = fmax(largest, fabs(right));
        }
    }
    return difference > 0 ? difference / largest : 0;
}

static bool agrees(Twin *twin, const Values *sample, const Values *expected)
{
    Values outputs = {0};
    bool agreed = twin_evaluate(twin, sample, &outputs);
    for (size_t i = 0; agreed && i < twin->problem.argument_count; i++) {
        const Argument *argument = &twin->problem.arguments[i];
        double agreement =
            fmax(AGREEMENT, AGREEING_ROUNDINGS * rule_buffer_roundoff(&twin->problem, i));
        agreed = !argument_is_compared(argument) || !type_is_float(argument->type) ||
                 twin_distance(&outputs.of[i], &expected->of[i]) <= agreement;
    }
    values_free(&outputs);
    return agreed;
}

bool twin_open(Twin *twin, TwinKind kind, const Routine *reference, const Values *sample,
               const Values *expected)
{
    if (twin->state != TWIN_UNTRIED) {
        return twin->state == TWIN_READY;
    }
    Problem *problem = &twin->problem;
    *problem = reference->signature;
    problem_own_arguments(problem, &twin->arena, 0);
    bool has_f64 = false;
    bool has_narrow = false;
    for (size_t i = 0; i < problem->argument_count; i++) {
        Type *type = &problem->arguments[i].type;
        has_f64 |= *type == TYPE_F64;
        has_narrow |= is_narrow_roundoff(type_info(*type)->roundoff) && !type_is_quantised(*type);
        *type = kind == TWIN_WIDER && *type == TYPE_F32 ? TYPE_F64 : *type;
    }
    problem_summarize_arguments(problem);
    const char *source =
        file_read_text(&twin->arena, reference->source, MAX_SOURCE_BYTES, NULL, &(Error){0});
    twin->has_exponential = source && calls_exponential(source);
    twin->is_standard = routine_is_python(reference) && (problem->adapter || has_narrow);
    if (routine_is_python(reference)) { /* which is as wide as can be, unless told otherwise */
        problem->reference_recipe.is_narrowed = true;
        problem->reference = kind == TWIN_NARROWER ? reference->source : NULL;
    } else {
        problem->reference =
            has_f64 ? NULL : write_source(&twin->arena, kind, reference->source, source);
        adapt_recipe(&twin->arena, kind, &reference->build, &problem->reference_recipe);
    }
    /* A network may be chaotic at the sample's small shape, so it is tried at the timed one. */
    bool is_trusted = twin->is_standard && problem->is_network;
    bool ready =
        problem->reference &&
        routine_open(&twin->routine, ROUTINE_REFERENCE, problem, &reference->runner, &(Error){0}) &&
        (is_trusted || agrees(twin, sample, expected));
    twin->state = ready ? TWIN_READY : TWIN_USELESS;
    return ready;
}

void twin_close(Twin *twin)
{
    routine_close(&twin->routine);
    arena_free(&twin->arena);
}
