#include "oracle/routine.h"

#include "problem/launch.h"
#include "problem/shape.h"
#include "tensor/strides.h"

#include <stdlib.h>

enum { ROUTINE_SECONDS = 120 };

static const struct {
    const char *title;
    const char *entry; /* tried before the problem's own */
} kinds[ROUTINE_COUNT] = {
    {"the reference", NULL},
    {"the generator", "generate"},
    {"'prepare'", "prepare"},
    {"the property check", "check"},
};

static Role role_in(RoutineKind kind, const Argument *argument)
{
    if (kind == ROUTINE_REFERENCE || !argument_is_buffer(argument)) {
        return argument->role;
    }
    if (kind == ROUTINE_CHECK) {
        return argument->role == ROLE_SCRATCH ? ROLE_SCRATCH : ROLE_IN;
    }
    return argument_is_input(argument) ? ROLE_INOUT : ROLE_SCRATCH;
}

/* A check that has no use for them simply does not declare them. */
static void add_originals(Problem *signature, const Problem *problem)
{
    for (size_t i = 0; i < problem->argument_count; i++) {
        if (problem->arguments[i].role == ROLE_INOUT) {
            signature->arguments[signature->argument_count++] = signature->arguments[i];
        }
    }
}

static void make_signature(Routine *routine, const Problem *problem)
{
    Problem *signature = &routine->signature;
    *signature = *problem;
    problem_own_arguments(signature, &routine->arena,
                          routine->kind == ROUTINE_CHECK ? problem->argument_count + 1 : 1);
    if (routine->kind != ROUTINE_REFERENCE) {
        signature->argument_count = problem_forward_count(problem);
        signature->gradient_count = 0;
    }
    signature->recipe = routine->kind == ROUTINE_REFERENCE ? problem->reference_recipe
                                                           : problem_plain_recipe(problem);
    signature->recipe.signature = signature;
    signature->recipe.use = problem->reference_recipe.is_narrowed ? USE_REFERENCE : USE_ORACLE;
    for (size_t i = 0; i < problem->argument_count; i++) {
        signature->arguments[i].role = role_in(routine->kind, &problem->arguments[i]);
    }
    if (routine->kind == ROUTINE_GENERATOR) {
        signature->arguments[signature->argument_count++] =
            (Argument){.name = "seed", .role = ROLE_SCALAR, .type = TYPE_U64};
    } else if (routine->kind == ROUTINE_CHECK) {
        signature->arguments[signature->argument_count++] =
            (Argument){.name = "complaint", .role = ROLE_OUT, .type = TYPE_U8};
        add_originals(signature, problem);
    }
}

static bool choose_target(const char *source, Target *target, Error *error)
{
    Language language = LANGUAGE_C;
    if (!language_of(source, &language, error)) {
        return false;
    }
    DeviceKind kind = language == LANGUAGE_PYTHON ? DEVICE_CPU : DEVICE_AUTO;
    if (kind == DEVICE_AUTO ? device_runs(target->kind, language) : target->kind == kind) {
        return true;
    }
    *target = (Target){.kind = kind, .unconfined = target->unconfined};
    return target_resolve(target, language, error);
}

static CallOptions call_options(uint8_t poison)
{
    return (CallOptions){
        .poison = poison, .timeout = ROUTINE_SECONDS, .fill = 0xff, .budget = UINT64_MAX};
}

/* One file may hold several routines under their own names; alone, one may have the entry's. */
static bool find_entry(Routine *routine, Error *error)
{
    const char *entries[] = {kinds[routine->kind].entry, routine->signature.entry};
    CallOptions options = call_options(0);
    Finding faults[COUNT_OF(entries)] = {0};
    for (size_t i = 0; i < (routine->kind == ROUTINE_PREPARE ? 2U : 1U); i++) {
        routine->signature.entry = entries[i];
        if (runner_load(&routine->runner, &options, &faults[i])) {
            return true;
        }
    }
    *error = faults[0].error;
    error_locate(error, routine->source, 0, 0);
    return false;
}

bool routine_open(Routine *routine, RoutineKind kind, const Problem *problem, const Runner *beside,
                  Error *error)
{
    const char *sources[ROUTINE_COUNT] = {problem->reference, problem->generator, problem->prepare,
                                          problem->check};
    routine->kind = kind;
    routine->source = sources[kind];
    if (!routine->source) {
        return true;
    }
    make_signature(routine, problem);
    Target target = beside->target;
    bool built =
        choose_target(routine->source, &target, error) &&
        build_start(&routine->build, routine->source, &routine->signature.recipe, &target, error) &&
        build_finish(&routine->build, error);
    routine->runner = (Runner){.problem = &routine->signature,
                               .target = target,
                               .library = routine->build.binary,
                               .python = routine->build.python,
                               .nursery = beside->nursery,
                               .memory_limit = beside->memory_limit,
                               .trusted = true};
    built = built && launches_read(&routine->build.arena, problem, routine->source,
                                   &routine->runner.launches, error);
    if (built && (kind == ROUTINE_REFERENCE || find_entry(routine, error))) {
        return true;
    }
    error->kind = error->kind == ERROR_CANDIDATE ? ERROR_INPUT : error->kind;
    error_prefix(error, "%s: ", kinds[kind].title);
    return false;
}

void routine_close(Routine *routine)
{
    runner_stop(&routine->runner);
    build_free(&routine->build);
    arena_free(&routine->arena);
}

/* Python is given an expanded buffer as a dense one, which it can write, or be given jittered. */
static bool call_unexpanded(Routine *routine, const Values *arguments, const CallOptions *options,
                            Outcome *outcome)
{
    Values given = values_borrow(arguments, arguments->count);
    for (size_t i = 0; routine_is_python(routine) && i < given.count; i++) {
        if (given.of[i].is_expanded) {
            strides_set(&given.of[i], NULL);
        }
    }
    bool returned = runner_call(&routine->runner, &given, options, outcome);
    for (size_t i = 0; i < MIN(given.count, outcome->outputs.count); i++) {
        if (arguments->of[i].is_expanded) {
            strides_set(&outcome->outputs.of[i], arguments->of[i].stride);
        }
    }
    free(given.of);
    return returned;
}

bool routine_call(Routine *routine, const Shape *shape, const Values *arguments, uint8_t poison,
                  Outcome *outcome, Error *error)
{
    CallOptions options = call_options(poison);
    options.jitter = routine->jitter;
    options.variant = routine->variant;
    if (call_unexpanded(routine, arguments, &options, outcome)) {
        return true;
    }
    char sizes[256];
    shape_describe(&routine->signature, shape, sizes, sizeof sizes);
    *error = outcome->fault.error;
    error->kind = outcome->fault.kind == FINDING_UNDECIDED ? error->kind : ERROR_INPUT;
    error_prefix(error, "%s fails at %s: ", kinds[routine->kind].title, sizes);
    if (!error->file[0]) {
        error_locate(error, routine->source, 0, 0);
    }
    return false;
}
