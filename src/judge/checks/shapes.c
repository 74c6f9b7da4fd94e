/* shapes: the timed shape, its neighbours, and secret shapes across the whole of every axis. */
#include "judge/checks/checks.h"
#include "judge/sweep/sweep.h"

#include <math.h>

enum { BANDS = 8, RANDOM_SHAPES = 24 };

static bool try_shape(Judge *judge, const Shape *shape)
{
    Family family = random_below(&judge->random, 4) ? FAMILY_SIGNED : FAMILY_TYPICAL;
    return judge_spare_case(judge, shape, family, ALL_INPUTS);
}

static bool try_neighbours(Judge *judge, int axis)
{
    const Axis *range = &judge->problem->axes[axis];
    for (int direction = -1; direction <= 1; direction += 2) {
        Shape shape = judge->timed;
        shape.size[axis] = axis_snap(range, shape.size[axis] + direction, direction > 0);
        bool exists = shape.size[axis] != judge->timed.size[axis];
        if (exists && plan_fit(judge, &shape, axis, COST_LARGEST) && !try_shape(judge, &shape)) {
            return false;
        }
    }
    return true;
}

/* One size from each of several bands, of equal width in the logarithm. */
static bool sweep_axis(Judge *judge, int axis)
{
    const Axis *range = &judge->problem->axes[axis];
    double ratio = (double)range->max / (double)range->min;
    int64_t previous = 0;
    int bands = BANDS * sweep_effort(judge);
    for (int band = 0; band < bands && ratio > 1; band++) {
        double position = (band + random_unit(&judge->random)) / bands;
        Shape shape = plan_random(judge, 1, INT64_MAX, COST_MEDIUM);
        shape.size[axis] =
            axis_snap(range, llround((double)range->min * pow(ratio, position)), false);
        int64_t size = shape.size[axis];
        if (size != previous &&
            (plan_fit(judge, &shape, axis, 4 * COST_MEDIUM) ||
             plan_along(judge, axis, size, &shape)) &&
            !try_shape(judge, &shape)) {
            return false;
        }
        previous = size;
    }
    return true;
}

/* Half of them are multiples of a power of two in every axis, which is what selects fast paths. */
static bool try_random_shape(Judge *judge, int number)
{
    Shape shape = plan_random(judge, 1, INT64_MAX, COST_MEDIUM);
    Shape aligned = shape;
    int64_t step = (int64_t)1 << random_between(&judge->random, 1, 8);
    for (size_t i = 0; i < judge->problem->axis_names.count; i++) {
        aligned.size[i] = roundup(aligned.size[i], step);
    }
    bool align = number % 2 && plan_fit(judge, &aligned, NO_AXIS, 8 * COST_MEDIUM);
    return try_shape(judge, align ? &aligned : &shape);
}

/* All axes large together, for faults that depend on the total size. */
static bool try_largest(Judge *judge)
{
    const Problem *problem = judge->problem;
    Shape shape = {0};
    for (size_t i = 0; i < problem->axis_names.count; i++) {
        shape.size[i] =
            random_between(&judge->random, MAX(problem->axes[i].min, problem->axes[i].max * 7 / 8),
                           problem->axes[i].max);
    }
    Random random = random_fork(&judge->random);
    if (!shape_fit(problem, &shape, NO_AXIS, INFINITY, &random)) {
        return true;
    }
    Shape allowed = shape;
    bool fitted = plan_fit(judge, &shape, NO_AXIS, COST_LARGEST);
    judge->result->shrunk_shapes += !fitted || !shape_equal(&shape, &allowed);
    return !fitted || try_shape(judge, &shape);
}

static bool try_timed(Judge *judge, size_t index)
{
    Shape shape = index == 0 ? judge->timed : shape_timed_at(judge->problem, index);
    bool fitted = index == 0 || plan_fit(judge, &shape, NO_AXIS, COST_LARGEST);
    return !fitted || (judge_case(judge, &shape, FAMILY_TYPICAL, ALL_INPUTS) &&
                       judge_spare_case(judge, &shape, FAMILY_SIGNED, ALL_INPUTS));
}

void check_shapes(Judge *judge)
{
    bool passed = true;
    for (size_t i = 0; passed && i < shape_timed_count(judge->problem); i++) {
        passed = try_timed(judge, i);
    }
    int random_shapes = shape_is_fixed(judge->problem) ? 0 : RANDOM_SHAPES * sweep_effort(judge);
    for (int i = 0; passed && i < random_shapes; i++) {
        passed = try_random_shape(judge, i);
    }
    for (int axis = 0; passed && axis < (int)judge->problem->axis_names.count; axis++) {
        passed = try_neighbours(judge, axis) && sweep_axis(judge, axis);
    }
    bool is_fixed = shape_is_fixed(judge->problem);
    passed = passed && (is_fixed || try_largest(judge)) && variants_verify(judge);
    char variants[128] = "";
    variants_describe(judge, variants, sizeof variants);
    if (passed && is_fixed) {
        judge_pass(judge, "the problem has one shape%s", variants);
    } else if (passed && !judge->stopped) {
        char sizes[128];
        shape_describe(judge->problem, &judge->timed, sizes, sizeof sizes);
        judge_pass(judge, "%s %s, its neighbours, and secret shapes%s",
                   shapes_note_stated(judge) ? "the timed shape" : "the timed shape shrunk to",
                   sizes, variants);
    }
}
