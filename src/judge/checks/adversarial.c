/* adversarial: every family of values, in all inputs at once and in each alone. */
#include "judge/cases/refusals.h"
#include "judge/checks/checks.h"
#include "judge/sweep/sweep.h"

#include <math.h>

static bool applies(const Argument *argument, Family family)
{
    return argument_is_input(argument) &&
           (family != FAMILY_COLLIDING || !type_is_float(argument->type));
}

static bool try_family(Judge *judge, Family family)
{
    const Problem *problem = judge->problem;
    size_t inputs = 0;
    for (size_t i = 0; i < problem->argument_count; i++) {
        inputs += applies(&problem->arguments[i], family);
    }
    if (inputs == 0) {
        return true;
    }
    /* Short sums show lost precision best; longer ones reach the other paths of a kernel. */
    Shape shapes[] = {plan_random(judge, 3, 16, COST_SMALL),
                      plan_random(judge, 33, 300, COST_OBSERVED)};
    bool passed = judge_spare_case(judge, &shapes[0], family, ALL_INPUTS) &&
                  judge_spare_case(judge, &shapes[1], family, ALL_INPUTS);
    for (size_t i = 0; passed && inputs > 1 && i < problem->argument_count; i++) {
        if (applies(&problem->arguments[i], family) && judge_tries_input(judge)) {
            Shape shape = plan_random(judge, 5, 100, COST_SMALL);
            passed = judge_spare_case(judge, &shape, family, (int)i);
        }
    }
    for (int axis = 0; passed && axis < (int)problem->axis_names.count; axis++) {
        const Axis *range = &problem->axes[axis];
        int64_t high = MAX(range->min, MIN(range->max, (int64_t)COST_OBSERVED));
        int64_t size = axis_snap(
            range, random_log_between(&judge->random, MAX(range->min, high / 8), high), false);
        Shape shape;
        passed = range->min == range->max || !plan_along(judge, axis, size, &shape) ||
                 judge_spare_case(judge, &shape, family, ALL_INPUTS);
    }
    return passed && (family == FAMILY_SIGNED ||
                      judge_spare_case(judge, &judge->repeated, family, ALL_INPUTS));
}

/* Code often has a kernel for each stated shape, and the first has met every family already. */
static bool try_other_stated_shapes(Judge *judge)
{
    Arena arena = {0};
    ShapeList tried = {0};
    bool passed = true;
    shapes_add(&arena, &tried, &judge->repeated);
    for (size_t i = 1; passed && i < shape_timed_count(judge->problem); i++) {
        Shape shape = shape_timed_at(judge->problem, i);
        if (!plan_fit(judge, &shape, NO_AXIS, COST_REPEATED) || shapes_have(&tried, &shape)) {
            continue;
        }
        shapes_add(&arena, &tried, &shape);
        for (size_t j = 0; passed && j < COUNT_OF(telling_families); j++) {
            passed = judge_spare_case(judge, &shape, telling_families[j], ALL_INPUTS);
        }
    }
    arena_free(&arena);
    return passed;
}

/* In a process of its own, since by default not even a crash on these values is a failure. */
static Comparison run_nonfinite(Judge *judge, Trial *trial, Difference *difference)
{
    Runner runner = runner_like(&judge->candidate);
    CallOptions options = judge_call_options(judge, &trial->shape);
    Outcome outcome = {0};
    Comparison comparison = COMPARED_VOID;
    judge_current(judge)->cases++;
    if (!oracle_expect(&judge->oracle, trial)) {
        judge_current(judge)->void_cases++;
    } else if (runner_call(&runner, &trial->inputs, &options, &outcome)) {
        comparison = judge_examine(judge, trial, &outcome, difference);
    } else if (outcome.fault.kind == FINDING_UNDECIDED) {
        judge_stop(judge, &outcome.fault.error);
        comparison = COMPARED_NOTHING;
    } else if (outcome.fault.kind == FINDING_REFUSED &&
               refusals_excuse(judge, &trial->shape, &outcome.fault)) {
        comparison = COMPARED_NOTHING;
    } else {
        *difference = (Difference){.finding = outcome.fault.error, .kind = outcome.fault.kind};
        comparison = COMPARED_WRONG;
    }
    if (comparison == COMPARED_WRONG && judge->problem->propagates_nonfinite) {
        counterexample_keep(judge, &runner, trial, &outcome, &difference->finding);
    }
    outcome_free(&outcome);
    runner_stop(&runner);
    return comparison;
}

static bool try_nonfinite(Judge *judge, double value, const char *planted)
{
    if (!judge_tries_case(judge)) {
        return true;
    }
    Shape shape = plan_random(judge, 5, 70, COST_SMALL);
    Trial trial = {0};
    Difference difference;
    bool drawn = judge_draw(judge, &trial, &shape, FAMILY_SIGNED, ALL_INPUTS);
    Comparison comparison = drawn ? COMPARED_VOID : COMPARED_NOTHING;
    if (drawn && trial_plant(&trial, judge->problem, value)) {
        comparison = run_nonfinite(judge, &trial, &difference);
    }
    trial_free(&trial);
    if (comparison != COMPARED_WRONG) {
        return comparison != COMPARED_NOTHING;
    }
    if (judge->problem->propagates_nonfinite) {
        judge_fail(judge, judge->check, &shape, difference.kind, &difference.finding);
        return judge_add_context(judge, "with %s in the inputs", planted);
    }
    error_prefix(&difference.finding, "with %s in the inputs, ", planted);
    judge_warn(judge, judge->check, &shape, difference.kind, &difference.finding);
    return true;
}

void check_adversarial(Judge *judge)
{
    bool passed = true;
    for (int round = 0; round < sweep_effort(judge); round++) {
        for (Family family = FAMILY_SIGNED; passed && family < FAMILY_COUNT; family++) {
            passed = try_family(judge, family);
        }
    }
    passed = passed && try_other_stated_shapes(judge);
    if (passed && try_nonfinite(judge, NAN, "NaN") && try_nonfinite(judge, INFINITY, "infinity") &&
        try_nonfinite(judge, -INFINITY, "minus infinity") && sweep_values(judge)) {
        judge_pass(judge,
                   "signs, scales, offsets, spikes, zeros, ties, collisions, and the code's own");
    }
}
