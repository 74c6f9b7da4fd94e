/*
 * Integers that floats decide, as in quantising, binning, or sampling from a running sum. Next to a
 * boundary, honest rounding may fall on its other side.
 */
#include "judge/bound.h"

#include <math.h>

enum { RUNS = 48, STEP_MARGIN = 8, FEW_ELEMENTS = 4, ONE_IN = 100 };

static bool is_integer(const Problem *problem, const Suspect *suspect)
{
    return !type_is_float(problem->arguments[suspect->argument].type);
}

static Number value_at(const Values *values, const Suspect *suspect)
{
    return tensor_get(&values->of[suspect->argument], suspect->index);
}

size_t suspects_count_integers(const Suspects *suspects, const Problem *problem)
{
    size_t count = 0;
    for (size_t i = 0; i < suspects->count; i++) {
        count += is_integer(problem, &suspects->items[i]);
    }
    return count;
}

/* The size of honest rounding, as a share of the inputs; 0 if no input is an f32. */
static double rounding_jitter(const Problem *problem, const Suspects *suspects,
                              const double roundings[MAX_ARGUMENTS])
{
    bool has_f32 = false;
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        has_f32 |= argument_is_input(argument) && argument->type == TYPE_F32;
    }
    double most = 0;
    for (size_t i = 0; has_f32 && i < suspects->count; i++) {
        const Suspect *suspect = &suspects->items[i];
        most = is_integer(problem, suspect) ? fmax(most, roundings[suspect->argument]) : most;
    }
    return most * type_info(TYPE_F32)->roundoff;
}

/* A distant index is no near miss, even if its value is nearly as good: it may have been skipped.
 */
static bool are_near_misses(const Suspects *suspects, const Problem *problem, const Trial *trial,
                            const Values *actual, double jitter)
{
    size_t count = 0;
    for (size_t i = 0; i < suspects->count; i++) {
        const Suspect *suspect = &suspects->items[i];
        if (!is_integer(problem, suspect)) {
            continue;
        }
        Number expected = value_at(&trial->expected, suspect);
        if (++count > MAX(FEW_ELEMENTS, actual->of[suspect->argument].count / ONE_IN) ||
            fabsl(value_at(actual, suspect) - expected) >
                1 + STEP_MARGIN * jitter * fabsl(expected)) {
            return false;
        }
    }
    return true;
}

/* These values are chosen to meet boundaries exactly, where no rounding is to blame. */
static bool aims_at_ties(const Trial *trial)
{
    return trial->edited || trial->family == FAMILY_CONSTANT || trial->family == FAMILY_ZEROS ||
           trial->family == FAMILY_SPARSE || trial->family == FAMILY_TIES;
}

/* Marks the integers at which the reference, under this jitter, goes as far as the candidate did.
 */
static bool mark_reached(Suspects *suspects, Oracle *oracle, Trial *trial, const Values *actual,
                         double jitter, size_t *marked)
{
    const Problem *problem = oracle->problem;
    size_t integers = suspects_count_integers(suspects, problem);
    Trial nearby = {0};
    bool ran = trial_copy(&nearby, trial, &oracle->error);
    for (int run = 0; ran && run < RUNS && *marked < integers; run++) {
        trial_jitter(&nearby, trial, problem, jitter, 0);
        ran = oracle_probe(oracle, &nearby);
        for (size_t i = 0; ran && i < suspects->count; i++) {
            Suspect *suspect = &suspects->items[i];
            Number given = value_at(actual, suspect);
            Number moved = value_at(&nearby.expected, suspect);
            if (is_integer(problem, suspect) && !suspect->unstable &&
                (given > value_at(&trial->expected, suspect) ? moved >= given : moved <= given)) {
                suspect->unstable = true;
                ++*marked;
            }
        }
    }
    trial_free(&nearby);
    return ran;
}

bool suspects_clear_integers(Suspects *suspects, Oracle *oracle, Trial *trial, const Values *actual,
                             const double roundings[MAX_ARGUMENTS])
{
    double jitter = rounding_jitter(oracle->problem, suspects, roundings);
    if (jitter == 0 || !are_near_misses(suspects, oracle->problem, trial, actual, jitter)) {
        return true;
    }
    size_t ties = 0;
    double finest = 2 * type_info(TYPE_F32)->roundoff;
    if (aims_at_ties(trial) && !mark_reached(suspects, oracle, trial, actual, finest, &ties)) {
        return false;
    }
    if (ties > 0) {
        return true;
    }
    bool ran = mark_reached(suspects, oracle, trial, actual, jitter, &(size_t){0});
    suspects_drop_unstable(suspects);
    return ran;
}
