/*
 * `batch_invariant`: a row's bits do not depend on the rest of its batch. The first and the last
 * rows of a batch are run again as smaller batches, in which they have other places and neighbours,
 * and for which a launcher may choose another tiling or split of its sums.
 */
#include "judge/contracts/contracts.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>

/* The reference's rows are the same in both batches but for its own rounding, in last places. */
#define AGREEING_ROUNDINGS 64.0

enum { FEWEST_ROWS = 33, SIZE_GROWTH = 3 };

typedef struct {
    Judge *judge;
    int axis;
    Trial whole;
    Outcome of_whole;
    Trial part;
    Outcome of_part;
    bool is_last; /* the part ends where the whole does; else they begin together */
    unsigned compared;
} Batches;

/* Fills `part`, which has its own extents, from the same tensor of the whole batch. */
static void cut(const Batches *batches, Tensor *part, const Tensor *whole)
{
    size_t origin[TENSOR_MAX_RANK] = {0};
    for (int i = 0; batches->is_last && i < part->rank; i++) {
        origin[i] = whole->extent[i] - MIN(whole->extent[i], part->extent[i]);
    }
    tensor_copy_window(part, whole, origin);
}

static bool draw_part(Batches *batches, const Shape *shape)
{
    Judge *judge = batches->judge;
    Trial *part = &batches->part;
    if (!judge_draw(judge, part, shape, FAMILY_TYPICAL, ALL_INPUTS)) {
        return false;
    }
    part->generator_seed = batches->whole.generator_seed;
    for (size_t i = 0; i < judge->problem->argument_count; i++) {
        if (argument_varies(&judge->problem->arguments[i])) {
            cut(batches, trial_edit(part, i), &batches->whole.inputs.of[i]);
            promise_range(&part->inputs.of[i], &part->domains[i]);
        }
    }
    return true;
}

static bool reject_variance(Batches *batches, size_t output, const Tensor *in_whole, size_t index)
{
    Judge *judge = batches->judge;
    const Tensor *alone = &batches->of_part.outputs.of[output];
    char element[128];
    char values[2][64];
    tensor_name_element(alone, judge->problem->arguments[output].name, index, element,
                        sizeof element);
    format_value(alone, index, values[0], sizeof values[0]);
    format_value(in_whole, index, values[1], sizeof values[1]);
    Error finding;
    error_format(&finding, ERROR_CANDIDATE,
                 "%s is %s, but %s when the same rows are the %s of a batch with %s=%" PRId64,
                 element, values[0], values[1], batches->is_last ? "last" : "first",
                 judge->problem->axis_names.names[batches->axis],
                 batches->whole.shape.size[batches->axis]);
    point_at_last_store(judge->problem, &batches->of_part, output, &finding);
    counterexample_keep(judge, NULL, &batches->part, &batches->of_part, &finding);
    return judge_fail(judge, judge->check, &batches->part.shape, FINDING_BATCH_VARIANCE, &finding);
}

/* Only where the reference itself gives those rows the same results. */
static bool compare_output(Batches *batches, size_t output)
{
    const Tensor *expected = &batches->part.expected.of[output];
    Tensor rows = {0};
    Error error;
    if (!tensor_copy(&rows, expected, &error)) {
        return judge_stop(batches->judge, &error);
    }
    cut(batches, &rows, &batches->whole.expected.of[output]);
    bool passed = true;
    if (twin_distance(&rows, expected) <= AGREEING_ROUNDINGS * type_info(rows.type)->roundoff) {
        batches->compared++;
        cut(batches, &rows, &batches->of_whole.outputs.of[output]);
        size_t index = tensor_next_difference(&rows, &batches->of_part.outputs.of[output], 0);
        passed = index == rows.count || reject_variance(batches, output, &rows, index);
    }
    tensor_free(&rows);
    return passed;
}

static bool try_part(Batches *batches, int64_t size)
{
    Judge *judge = batches->judge;
    const Problem *problem = judge->problem;
    Shape shape = batches->whole.shape;
    shape.size[batches->axis] = size;
    if (!shape_is_valid(problem, &shape, NULL)) {
        return true;
    }
    bool passed =
        draw_part(batches, &shape) && judge_trial(judge, &batches->part, &batches->of_part);
    for (size_t i = 0; passed && i < problem->argument_count; i++) {
        bool has_rows = batches->part.expected.of[i].count < batches->whole.expected.of[i].count;
        passed = !has_rows || compare_output(batches, i);
    }
    return passed;
}

static bool try_batch(Batches *batches, const Shape *shape)
{
    Judge *judge = batches->judge;
    const Axis *axis = &judge->problem->axes[batches->axis];
    int64_t rows = shape->size[batches->axis];
    bool passed = judge_draw(judge, &batches->whole, shape, FAMILY_TYPICAL, ALL_INPUTS) &&
                  judge_trial(judge, &batches->whole, &batches->of_whole);
    for (int64_t size = axis->min; passed && size < rows;
         size = axis_snap(axis, SIZE_GROWTH * size, true)) {
        batches->is_last = !batches->is_last;
        passed = try_part(batches, size);
    }
    /* All but the first, so that every row has moved. */
    batches->is_last = true;
    return passed && (rows == axis->min || try_part(batches, axis_snap(axis, rows - 1, false)));
}

/* With the other axes as they are timed, and then as small as the largest batch needs. */
static bool try_batches(Batches *batches)
{
    Judge *judge = batches->judge;
    const Axis *axis = &judge->problem->axes[batches->axis];
    const int64_t sizes[] = {axis_snap(axis, FEWEST_ROWS, true), axis->timed, axis->max};
    bool passed = true;
    for (size_t i = 0; passed && i < COUNT_OF(sizes); i++) {
        Shape shape = shape_timed(judge->problem);
        shape.size[batches->axis] = sizes[i];
        bool fits = plan_fit(judge, &shape, batches->axis, COST_REPEATED) ||
                    plan_fit(judge, &shape, NO_AXIS, COST_LARGEST);
        passed = !fits || try_batch(batches, &shape);
    }
    return passed;
}

bool contract_batch_invariance(Judge *judge, Remark *remark)
{
    const Problem *problem = judge->problem;
    bool passed = true;
    for (int axis = 0; passed && axis < (int)problem->axis_names.count; axis++) {
        if (!problem->axes[axis].is_batch_invariant) {
            continue;
        }
        const char *name = problem->axis_names.names[axis];
        Batches batches = {.judge = judge, .axis = axis};
        passed = try_batches(&batches);
        if (passed && batches.compared == 0) {
            Error error;
            error_format(&error, ERROR_UNSUPPORTED,
                         "'batch_invariant' cannot be checked along %s: no output of the reference "
                         "has rows that stay the same in a smaller batch",
                         name);
            passed = judge_stop(judge, &error);
        }
        text_append(remark->text, sizeof remark->text, "; the same bits whatever %s is", name);
        trial_free(&batches.whole);
        trial_free(&batches.part);
        outcome_free(&batches.of_whole);
        outcome_free(&batches.of_part);
    }
    return passed;
}
