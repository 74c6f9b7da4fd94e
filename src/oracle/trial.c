#include "oracle/trial.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool draw_argument(Trial *trial, const Argument *argument, size_t index, Family family,
                          Error *error)
{
    Tensor *tensor = &trial->inputs.of[index];
    *tensor = argument_layout(argument, &trial->shape);
    trial->domains[index] = argument_domain(argument, &trial->shape);
    if (argument->role == ROLE_OUT || argument->role == ROLE_SCRATCH ||
        argument->role == ROLE_NULL) {
        return true;
    }
    if (!tensor_allocate(tensor, error)) {
        return false;
    }
    if (argument->fixed) {
        tensor_set(tensor, 0, expression_value(argument->fixed, &trial->shape));
    } else if (argument->role == ROLE_ZEROED) {
        memset(tensor->data, 0, tensor_bytes(tensor));
    } else if (argument->role == ROLE_SCALAR && argument->within[0] && family != FAMILY_TYPICAL) {
        Random random = random_fork(&trial->random);
        generate_scalar(tensor, &trial->domains[index], &random);
    } else {
        Random random = random_fork(&trial->random);
        family = argument->role == ROLE_SCALAR ? FAMILY_TYPICAL : family;
        trial->coherent |= generate(tensor, &trial->domains[index], family, &random) &&
                           argument->role != ROLE_SCALAR;
    }
    return true;
}

bool trial_draw(Trial *trial, const Problem *problem, const Shape *shape, Family family,
                int argument, Random *random, Error *error)
{
    Trial fresh = {.shape = *shape,
                   .inputs.shape = *shape,
                   .family = family,
                   .argument = argument,
                   .random = random_fork(random)};
    fresh.generator_seed = random_fork(&(Random){~fresh.random.state}).state;
    trial_free(trial);
    *trial = fresh;
    trial->domains = allocate_zeroed(problem->argument_count * sizeof *trial->domains);
    values_reset(&trial->inputs, problem->argument_count);
    bool drawn = true;
    for (size_t i = 0; drawn && i < problem->argument_count; i++) {
        /* Hostile values in every layer make a network overflow or turn chaotic. */
        bool chosen =
            argument == ALL_INPUTS ? !problem->arguments[i].is_weight : (size_t)argument == i;
        drawn = draw_argument(trial, &problem->arguments[i], i, chosen ? family : FAMILY_TYPICAL,
                              error);
    }
    return drawn;
}

bool trial_copy(Trial *copy, Trial *trial, Error *error)
{
    trial_free(copy);
    *copy = *trial;
    copy->inputs = copy->expected = (Values){0};
    size_t bytes = trial->inputs.count * sizeof *trial->domains;
    copy->domains = memcpy(allocate_zeroed(bytes), trial->domains, bytes);
    copy->random = random_fork(&trial->random);
    return values_copy(&copy->inputs, &trial->inputs, error);
}

void trial_jitter(Trial *copy, const Trial *trial, const Problem *problem, double size,
                  double least)
{
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        if (argument_is_input(argument) && type_is_float(argument->type)) {
            generate_jitter(&copy->inputs.of[i], &trial->inputs.of[i], &copy->domains[i], size,
                            least, &copy->random);
        }
    }
}

Tensor *trial_edit(Trial *trial, size_t argument)
{
    values_free(&trial->expected);
    trial->settled = false;
    return &trial->inputs.of[argument];
}

static bool may_hold(const Argument *argument, const Domain *domain, double value)
{
    if (!isfinite(value)) {
        Number held = type_round(argument->type, value, ROUND_NEAREST);
        return type_is_float(argument->type) && !argument->within[0] &&
               (isnan(value) ? isnan(held) : held == value);
    }
    return value >= domain->low && value <= domain->high &&
           (type_is_float(argument->type) || value == rint(value));
}

bool trial_plant(Trial *trial, const Problem *problem, double value)
{
    bool planted = false;
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        if (argument_is_input(argument) && may_hold(argument, &trial->domains[i], value)) {
            tensor_set(trial_edit(trial, i),
                       random_below(&trial->random, trial->inputs.of[i].count), value);
            planted = true;
        }
    }
    return planted;
}

bool values_have_nonfinite(const Values *values)
{
    for (size_t i = 0; i < values->count; i++) {
        const Tensor *tensor = &values->of[i];
        if (tensor->data && tensor->rank > 0 && tensor_summarize(tensor).nonfinite > 0) {
            return true;
        }
    }
    return false;
}

bool trial_has_expected(const Trial *trial)
{
    return trial->expected.count > 0;
}

void trial_change(Trial *trial, size_t argument, size_t first, size_t count)
{
    Tensor *tensor = trial_edit(trial, argument);
    const Domain *domain = &trial->domains[argument];
    trial->changed = true;
    trial->changed_input = argument;
    trial->changed_index = first;
    /* A scalar's distribution is all that is known to be safe for it. */
    if (tensor->rank == 0) {
        Random random = random_fork(&trial->random);
        generate(tensor, domain, FAMILY_TYPICAL, &random);
        return;
    }
    double scale = type_is_float(tensor->type) ? fmax(tensor_summarize(tensor).rms, 0.5) : 0;
    Random random = random_fork(&trial->random);
    for (size_t i = first; i < first + count; i++) {
        generate_change(tensor, domain, i, scale, &random);
    }
}

void trial_free(Trial *trial)
{
    free(trial->domains);
    trial->domains = NULL;
    values_free(&trial->inputs);
    values_free(&trial->expected);
}
