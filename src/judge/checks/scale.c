/* scale: each stated shape that was too large to run, and the largest corner of the axes. */
#include "judge/scale/scale.h"
#include "judge/cases/refusals.h"
#include "judge/checks/checks.h"

#include <math.h>

enum { EFFORT_FOR_CONSTANT = 4000000 }; /* in warp instructions */

/* No GPU that the virtual one stands for could hold a larger corner. */
#define MOST_CORNER_BYTES 0x1p36

/* The other checks may have left out a small one for the clock's sake, which has no say here. */
static bool reach_stated(Scale *scale, StatedShape *stated)
{
    Judge *judge = scale->judge;
    if (stated->how == REACHED_WHOLE) {
        return true;
    }
    if (judge->options->only_stated || !laws_afford_case(scale, &stated->shape)) {
        return scale_reach(scale, stated, EFFORT_FOR_STATED);
    }
    bool passed = judge_case(judge, &stated->shape, FAMILY_TYPICAL, ALL_INPUTS) &&
                  judge_case(judge, &stated->shape, FAMILY_SIGNED, ALL_INPUTS);
    shapes_note_stated(judge);
    return passed;
}

static bool reach_corner(Scale *scale)
{
    Judge *judge = scale->judge;
    const Problem *problem = judge->problem;
    StatedShape corner = {0};
    for (size_t i = 0; i < problem->axis_names.count; i++) {
        corner.shape.size[i] = problem->axes[i].max;
    }
    bool exists = shape_fit(problem, &corner.shape, NO_AXIS, INFINITY, &judge->random);
    while (exists && scale_bytes_at(problem, &corner.shape) > MOST_CORNER_BYTES) {
        exists = shape_fit(problem, &corner.shape, NO_AXIS,
                           0.99 * shape_cost(problem, &corner.shape), &judge->random);
    }
    bool is_new = exists && judge->result->shrunk_shapes > 0 &&
                  !shapes_have(&judge->ran, &corner.shape) &&
                  !shape_is_stated(problem, &corner.shape);
    return !is_new || !judge->observer || scale_reach(scale, &corner, EFFORT_FOR_STATED) ||
           judge_add_context(judge, "at the largest shape that the problem's axes allow");
}

/* Sizes that the code compares with, and that `edges` could not afford. */
static bool reach_constants(Scale *scale)
{
    Judge *judge = scale->judge;
    for (size_t i = 0; i < judge->too_large.count; i++) {
        StatedShape wanted = {.shape = judge->too_large.items[i]};
        if (scale_bytes_at(scale->problem, &wanted.shape) > MOST_CORNER_BYTES) {
            continue;
        }
        if (!scale_reach(scale, &wanted, EFFORT_FOR_CONSTANT)) {
            return judge_add_context(judge, "at a size that is next to a constant in the code");
        }
        judge->result->coverage.untried_compared += wanted.how < REACHED_SAMPLED;
    }
    return true;
}

static void pass_with_ways(Judge *judge)
{
    const StatedShape *worst = judge->result->stated;
    while (worst->how != result_least_reach(judge->result)) {
        worst++;
    }
    bool is_enough = !judge->options->only_stated || worst->how >= REACHED_SAMPLED;
    switch (is_enough ? worst->how : REACHED_NONE) {
    case REACHED_NONE: judge_skip(judge, "%s", worst->obstacle); break;
    case REACHED_PATHS:
        judge_pass(judge, "launches and addresses at the stated shape, but no values: %s",
                   worst->obstacle);
        break;
    case REACHED_SAMPLED:
        judge_pass(judge, "values of a sample of the blocks at the stated shape");
        break;
    case REACHED_WHOLE: judge_pass(judge, "every value at the stated shape"); break;
    }
}

void check_scale(Judge *judge)
{
    Result *result = judge->result;
    Scale scale = {.judge = judge,
                   .most_effort = EFFORT_FOR_ALL,
                   .problem = judge->refusals ? judge->refusals->narrowing.stated : judge->problem};
    if (judge->observer) {
        scale.runner = runner_like(judge->observer);
        scale.runner.is_sparse = true;
    }
    shapes_note_stated(judge);
    bool passed = true;
    for (size_t i = 0; passed && i < result->stated_count; i++) {
        passed = reach_stated(&scale, &result->stated[i]);
    }
    if (passed &&
        (judge->options->only_stated || (reach_corner(&scale) && reach_constants(&scale)))) {
        pass_with_ways(judge);
    }
    runner_stop(&scale.runner);
    arena_free(&scale.arena);
}
