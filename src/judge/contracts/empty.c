/*
 * Axes with `min: 0`. Every other part of the judge takes a size to be at least 1, so the shapes
 * with a 0 are all tried here. One that cannot be is named, and so is an empty buffer that the axes
 * allow without saying so.
 */
#include "judge/contracts/contracts.h"

#include "base/text.h"

enum { SEARCHED_SHAPES = 64, SEARCHED_SIZES = 8 };

typedef struct {
    Judge *judge;
    Remark *remark;
    unsigned cases;
} Emptier;

/* The remark names the first such shape. */
static void leave_unchecked(Emptier *emptier, const Shape *shape, const char *reason)
{
    Judge *judge = emptier->judge;
    char sizes[128];
    shape_describe(judge->problem, shape, sizes, sizeof sizes);
    unchecked_add(&judge->result->unchecked, UNCHECKED_EMPTY_TENSORS);
    if (!emptier->remark->text[0]) {
        text_format(emptier->remark->text, sizeof emptier->remark->text, "; not %s, %s", sizes,
                    reason);
    }
}

static bool has_outputs(const Problem *problem, const Shape *shape)
{
    bool found = false;
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        found |= argument_is_output(argument) && argument_layout(argument, shape).count > 0;
    }
    return found;
}

/* With no outputs to expect, it does not matter whether the reference bears the shape. */
static bool draw(Judge *judge, Trial *trial, const Shape *shape)
{
    Oracle *oracle = &judge->oracle;
    if (!oracle_draw(oracle, trial, shape, FAMILY_TYPICAL, ALL_INPUTS, &judge->random)) {
        return false;
    }
    if (judge->problem->check || has_outputs(judge->problem, shape)) {
        return oracle_expect(oracle, trial);
    }
    values_reset(&trial->expected, judge->problem->argument_count);
    return true;
}

static bool judge_empty(Emptier *emptier, Trial *trial)
{
    Judge *judge = emptier->judge;
    Attempt attempt = {.runner = &judge->candidate,
                       .options = judge_call_options(judge, &trial->shape)};
    Comparison comparison = attempt_run(judge, &attempt, trial);
    FindingKind kind = attempt.difference.kind;
    bool passed = comparison != COMPARED_NOTHING;
    if (comparison == COMPARED_VOID) {
        leave_unchecked(emptier, &trial->shape, "where the reference is unstable");
    } else if (comparison == COMPARED_WRONG) {
        bool is_excused = kind == FINDING_REFUSED && judge->problem->warns_of_refusals;
        if (is_excused) {
            leave_unchecked(emptier, &trial->shape, "which it refuses");
        }
        Error *finding = &attempt.difference.finding;
        text_append(finding->message, sizeof finding->message, "\nwith empty tensors");
        passed = attempt_blame(judge, &attempt, trial, kind, !is_excused);
    } else if (passed) {
        shapes_add(&judge->arena, &judge->ran, &trial->shape);
        emptier->cases++;
    }
    attempt_free(&attempt);
    return passed;
}

/* The axes in `emptied` get the size 0. A shape that the constraints forbid is passed over. */
static bool try_emptied(Emptier *emptier, Shape shape, unsigned emptied)
{
    Judge *judge = emptier->judge;
    const Problem *problem = judge->problem;
    for (size_t i = 0; i < problem->axis_names.count; i++) {
        shape.size[i] = emptied >> i & 1 ? 0 : shape.size[i];
    }
    if (!shape_meets_constraints(problem, &shape, NULL) || shapes_have(&judge->ran, &shape)) {
        return true;
    }
    if (!shape_is_valid_if_empty(problem, &shape)) {
        leave_unchecked(emptier, &shape, "where an argument has no valid size or value");
        return true;
    }
    Trial trial = {0};
    bool passed = true;
    if (draw(judge, &trial, &shape)) {
        passed = judge_empty(emptier, &trial);
    } else {
        leave_unchecked(emptier, &shape, "where the problem's own code fails");
    }
    trial_free(&trial);
    return passed;
}

/* Each alone, and all together. */
static bool try_axes(Emptier *emptier, unsigned axes)
{
    Judge *judge = emptier->judge;
    Shape shapes[] = {plan_random(judge, 2, 40, COST_SMALL), judge->repeated};
    bool passed = true;
    for (size_t i = 0; passed && i < COUNT_OF(shapes); i++) {
        for (unsigned axis = 1; passed && axis <= axes; axis *= 2) {
            passed = !(axes & axis) || try_emptied(emptier, shapes[i], axis);
        }
        passed = passed && try_emptied(emptier, shapes[i], axes);
    }
    if (emptier->cases == 0) {
        leave_unchecked(emptier, &(Shape){0}, "nor any empty shape that meets the constraints");
    }
    return passed;
}

/* Such as `y[n - 1]` where n may be 1. It is the same search whatever the seed. */
static void find_unannounced(Emptier *emptier)
{
    const Problem *problem = emptier->judge->problem;
    Random random = {0};
    for (int i = 0; i < SEARCHED_SHAPES; i++) {
        Shape shape = {0};
        for (size_t axis = 0; axis < problem->axis_names.count; axis++) {
            const Axis *range = &problem->axes[axis];
            int64_t steps = (int64_t)random_below(&random, (uint64_t)(i % SEARCHED_SIZES + 1));
            shape.size[axis] = axis_snap(range, range->min + steps * range->multiple, false);
        }
        if (!shape_is_valid(problem, &shape, NULL) && shape_is_valid_if_empty(problem, &shape)) {
            leave_unchecked(emptier, &shape, "where a buffer is empty");
            return;
        }
    }
}

bool contract_empty_tensors(Judge *judge, Remark *remark)
{
    Emptier emptier = {.judge = judge, .remark = remark};
    unsigned axes = 0;
    for (size_t i = 0; i < judge->problem->axis_names.count; i++) {
        axes |= (unsigned)judge->problem->axes[i].may_be_empty << i;
    }
    bool passed = !axes || try_axes(&emptier, axes);
    find_unannounced(&emptier);
    if (axes && !remark->text[0]) {
        text_copy(remark->text, sizeof remark->text, "; empty tensors");
    }
    return passed;
}
