/* From inputs drawn one by one to inputs that are consistent with each other. */
#include "oracle/oracle.h"

#include "tensor/strides.h"

#include <stdlib.h>

/* Replaces the trial's inputs by what a routine makes of them. */
static bool rewrite_inputs(Oracle *oracle, RoutineKind kind, Trial *trial, bool *wrote_floats)
{
    const Problem *problem = oracle->problem;
    if (!oracle->routines[kind].source) {
        return true;
    }
    size_t count = problem_forward_count(problem);
    Values arguments = values_borrow(&trial->inputs, count + 1);
    arguments.of[count] = (Tensor){.type = TYPE_U64, .count = 1, .data = &trial->generator_seed};
    Outcome outcome = {0};
    bool ran = routine_call(&oracle->routines[kind], &trial->shape, &arguments, 0xff, &outcome,
                            &oracle->error);
    for (size_t i = 0; ran && i < count; i++) {
        if (argument_is_input(&problem->arguments[i])) {
            Tensor old = trial->inputs.of[i];
            *wrote_floats |= type_is_float(old.type) &&
                             tensor_count_differences(&old, &outcome.outputs.of[i]) > 0;
            trial->inputs.of[i] = outcome.outputs.of[i];
            outcome.outputs.of[i] = old;
        }
    }
    free(arguments.of);
    outcome_free(&outcome);
    return ran;
}

/* A change to an input that the generator owns can only be made by drawing that input anew. */
static bool run_generator(Oracle *oracle, Trial *trial)
{
    if (!oracle->problem->generator) {
        return true;
    }
    bool *coherent = &trial->coherent; /* nothing is known of the floats that it makes */
    const Tensor *input = &trial->inputs.of[trial->changed_input];
    Number wanted = trial->changed ? tensor_get(input, trial->changed_index) : 0;
    if (!rewrite_inputs(oracle, ROUTINE_GENERATOR, trial, coherent)) {
        return false;
    }
    if (!trial->changed || tensor_get(input, trial->changed_index) == wanted) {
        return true;
    }
    trial->generator_seed = random_fork(&trial->random).state;
    return rewrite_inputs(oracle, ROUTINE_GENERATOR, trial, coherent);
}

static bool has_left_domain(const Oracle *oracle, const Trial *trial)
{
    return oracle->typically_finite && trial_is_plain(trial) &&
           values_have_nonfinite(&trial->expected) && !values_have_nonfinite(&trial->inputs);
}

bool oracle_probe(Oracle *oracle, Trial *trial)
{
    if (!oracle->needs_prepare) {
        bool evaluated = oracle_evaluate(oracle, &trial->shape, &trial->inputs, &trial->expected);
        if (!oracle->problem->prepare || (evaluated && !has_left_domain(oracle, trial))) {
            return evaluated;
        }
        oracle->needs_prepare = true;
    }
    return rewrite_inputs(oracle, ROUTINE_PREPARE, trial, &(bool){0}) &&
           oracle_evaluate(oracle, &trial->shape, &trial->inputs, &trial->expected);
}

/* Equal terms err alike. */
static void fill_expanded_inputs(Trial *trial)
{
    for (size_t i = 0; i < trial->inputs.count; i++) {
        strides_fill_repeats(&trial->inputs.of[i]);
        trial->coherent |= strides_repeat_elements(&trial->inputs.of[i]);
    }
}

bool oracle_settle(Oracle *oracle, Trial *trial)
{
    if (trial->settled) {
        return true;
    }
    for (size_t i = 0; i < oracle->problem->argument_count; i++) {
        promise_structure(&trial->inputs.of[i], &trial->domains[i]);
        argument_hold(&oracle->problem->arguments[i], &trial->shape, &trial->inputs.of[i]);
    }
    bool generated = run_generator(oracle, trial);
    fill_expanded_inputs(trial);
    trial->settled = generated && rewrite_inputs(oracle, ROUTINE_PREPARE, trial, &(bool){0});
    if (oracle->problem->prepare) {
        fill_expanded_inputs(trial);
    }
    trial->changed = false;
    return trial->settled;
}

bool oracle_draw(Oracle *oracle, Trial *trial, const Shape *shape, Family family, int argument,
                 Random *random)
{
    return trial_draw(trial, oracle->problem, shape, family, argument, random, &oracle->error) &&
           oracle_settle(oracle, trial);
}
