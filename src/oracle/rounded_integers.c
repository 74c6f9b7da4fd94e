/*
 * `integers: rounded`, as for quantising or sampling from a running sum: next to a boundary, honest
 * rounding may fall on its other side. It must be declared, because from outside an exact count or
 * tie rule responds to jitter in the same way.
 */
#include "oracle/inquiry.h"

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
static double rounding_jitter(const Inquiry *inquiry)
{
    const Problem *problem = inquiry->problem;
    const Suspects *suspects = inquiry->suspects;
    bool has_f32 = false;
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        has_f32 |= argument_is_input(argument) && argument->type == TYPE_F32;
    }
    double most = 0;
    for (size_t i = 0; has_f32 && i < suspects->count; i++) {
        const Suspect *suspect = &suspects->items[i];
        if (is_integer(problem, suspect)) {
            most = fmax(
                most, rule_roundings(inquiry->fan_in[suspect->argument], inquiry->trial->coherent));
        }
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

static void mark_reached(Suspects *suspects, const Problem *problem, const Trial *trial,
                         const Values *actual, const Values *moved)
{
    for (size_t i = 0; i < suspects->count; i++) {
        Suspect *suspect = &suspects->items[i];
        Number given = value_at(actual, suspect);
        bool reached = given > value_at(&trial->expected, suspect)
                           ? value_at(moved, suspect) >= given
                           : value_at(moved, suspect) <= given;
        suspect->unstable = reached && is_integer(problem, suspect);
    }
}

bool clear_rounded_integers(Inquiry *inquiry)
{
    Suspects *suspects = inquiry->suspects;
    Oracle *oracle = inquiry->oracle;
    Trial *trial = inquiry->trial;
    const Values *actual = inquiry->actual;
    const Problem *problem = inquiry->problem;
    double jitter = rounding_jitter(inquiry);
    if (jitter == 0 || !are_near_misses(suspects, problem, trial, actual, jitter)) {
        return true;
    }
    Trial nearby = {0};
    bool ran = trial_copy(&nearby, trial, &oracle->error);
    for (int run = 0; ran && run < RUNS && suspects_count_integers(suspects, problem) > 0; run++) {
        trial_jitter(&nearby, trial, problem, jitter, 0);
        ran = oracle_probe(oracle, &nearby);
        if (ran) {
            mark_reached(suspects, problem, trial, actual, &nearby.expected);
            suspects_drop_unstable(suspects);
        }
    }
    trial_free(&nearby);
    return ran;
}
