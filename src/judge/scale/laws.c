/* Learning, on small shapes, how the reference answers inputs that repeat along an axis. */
#include "judge/scale/scale.h"

#include "oracle/rule.h"
#include "oracle/ties.h"

enum { LEARNING_PERIOD = 3, LEARNING_STEP = 7, LEARNING_SIZE = 96, TENSOR_LIBRARY_GAIN = 64 };

bool laws_draw(Scale *scale, Repetition *tile, const Shape *shape)
{
    static const Family families[] = {FAMILY_SIGNED, FAMILY_TYPICAL};
    Judge *judge = scale->judge;
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        if (repetition_draw(&judge->oracle, tile, shape, families[i], &judge->random) &&
            !values_have_nonfinite(&tile->trial.expected)) {
            return true;
        }
    }
    return false;
}

/* A shape's cost is mostly a kernel's, on the virtual GPU. Only the reference runs a tile. */
double laws_cost(const Scale *scale, const Shape *shape)
{
    double elements = shape_elements(scale->problem, shape);
    double work = shape_cost(scale->problem, shape) - elements;
    return elements + work / (path_is_python(scale->problem->reference) ? TENSOR_LIBRARY_GAIN : 1);
}

bool laws_afford(Scale *scale, const Shape *shape, double max_cost)
{
    return laws_cost(scale, shape) <= max_cost && plan_affords(scale->judge, scale->problem, shape);
}

bool laws_afford_case(Scale *scale, const Shape *shape)
{
    return shape_cost(scale->problem, shape) <= COST_LARGEST &&
           plan_affords(scale->judge, scale->problem, shape);
}

/*
 * An output that does not grow with an axis gathers along it. Repeats are then ties, among which an
 * index may choose, and many more roundings than the tile has.
 */
static bool gathers_along(const Problem *problem, const Shape *small, const Shape *large)
{
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        if (argument_is_output(argument) &&
            argument_layout(argument, small).count == argument_layout(argument, large).count) {
            return true;
        }
    }
    return false;
}

/* A whole number that grows with the repeats is a count. Any other may be such an index. */
static bool may_gather(const Problem *problem, const double *powers)
{
    for (size_t i = 0; i < problem->argument_count; i++) {
        if (argument_is_output(&problem->arguments[i]) &&
            !type_is_float(problem->arguments[i].type) && !(powers && powers[i] == 1)) {
            return false;
        }
    }
    return !is_narrow_roundoff(problem->sum_roundoff);
}

static bool repeats_at(Scale *scale, const Repetition *tile, const Shape *larger)
{
    return (!gathers_along(scale->problem, &tile->trial.shape, larger) ||
            may_gather(scale->problem, NULL)) &&
           repetition_holds(&scale->judge->oracle, tile, larger, NULL);
}

static void learn_from_one_period(Scale *scale, int axis, AxisLaw *law)
{
    const Problem *problem = scale->problem;
    Oracle *oracle = &scale->judge->oracle;
    Shape small = oracle->sample.shape;
    Repetition tile = {0};
    if (size_set_period(problem, &small, axis, LEARNING_PERIOD, problem->axes[axis].max) &&
        laws_afford(scale, &small, COST_LARGEST / 3) && laws_draw(scale, &tile, &small)) {
        Shape ragged = small;
        Shape thrice = small;
        law->is_separate =
            size_set_ragged(problem, &ragged, axis) && repeats_at(scale, &tile, &ragged);
        law->scales = !law->is_separate && size_set(problem, &thrice, axis, 3 * small.size[axis]) &&
                      repetition_find_powers(oracle, &tile, &thrice, 3, law->powers) &&
                      may_gather(problem, law->powers);
    }
    repetition_free(&tile);
}

/*
 * The gain of one period is multiplied many times, so it must have all its digits. A declared
 * tolerance goes by the large value, which a tile's does not stand for.
 */
static bool may_accumulate(Scale *scale)
{
    const Problem *problem = scale->problem;
    for (size_t i = 0; i < problem->argument_count; i++) {
        Type type = problem->arguments[i].type;
        if (argument_is_output(&problem->arguments[i]) && type_is_float(type) &&
            (problem->tolerance.given || is_narrow_roundoff(type_info(type)->roundoff))) {
            return false;
        }
    }
    return !is_narrow_roundoff(problem->sum_roundoff) && !ties_may_arise(&scale->judge->oracle);
}

static bool repeats_in_steps(Scale *scale, int axis, int64_t stride, bool accumulates)
{
    const Problem *problem = scale->problem;
    const Axis *range = &problem->axes[axis];
    Repetition tile = {.accumulates = accumulates};
    int64_t step = tile.steps.size[axis] = stride * LEARNING_STEP;
    /* No multiple of the step, or a mean would seem not to change. */
    int64_t size = axis_snap(range, MAX(LEARNING_SIZE, 4 * step), true) / step * step + stride;
    Shape small = scale->judge->oracle.sample.shape;
    bool exists = size_set(problem, &small, axis, size);
    Shape next = small;
    int64_t added = accumulates ? TELLING_STEPS : 1;
    bool repeats = exists && size_set(problem, &next, axis, size + added * step) &&
                   laws_afford(scale, &next, COST_REPEATED) && laws_draw(scale, &tile, &small) &&
                   repeats_at(scale, &tile, &next);
    repetition_free(&tile);
    return repeats;
}

const AxisLaw *law_of(Scale *scale, int axis)
{
    static const int64_t strides[] = {1, 2, 4, 6, 16};
    AxisLaw *law = &scale->laws[axis];
    if (law->is_known) {
        return law;
    }
    law->is_known = true;
    law->powers = ARENA_NEW(&scale->arena, double, scale->problem->argument_count);
    learn_from_one_period(scale, axis, law);
    for (size_t i = 0; i < COUNT_OF(strides) && !law->is_separate && !law->scales && !law->stride;
         i++) {
        int64_t stride = strides[i] * scale->problem->axes[axis].multiple;
        law->stride = repeats_in_steps(scale, axis, stride, false) ? stride : 0;
    }
    law->accumulates = !law->is_separate && !law->scales && !law->stride && may_accumulate(scale) &&
                       repeats_in_steps(scale, axis, scale->problem->axes[axis].multiple, true);
    return law;
}
