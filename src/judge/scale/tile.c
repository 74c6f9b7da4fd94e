/* Finding the axes along which inputs may repeat, and a period for each. */
#include "judge/scale/scale.h"

#include "oracle/repetition.h"
#include "oracle/rule.h"

#include <math.h>

enum {
    LEARNING_PERIOD = 3,
    PERIOD_TRIES = 6,
    LARGEST_FACTOR = 64, /* that a constraint is expected to ask of a size */
    MOST_REPEATS = 4096, /* of a term in one sum; the bound grows with them */
};

#define COST_OF_CONFIRMING (3 * COST_LARGEST)

/*
 * The tiles to try, best first. A long period has more values, and fewer mistakes in an index are
 * multiples of it. Dividing an axis that is summed over comes late, since it widens the bound.
 */
static const struct {
    int64_t period;
    double max_cost;
    bool divides;
} rungs[] = {{1000, 2e5, false},       {100, 2e5, false}, {7, COST_REPEATED, false},
             {3, 1e7, false},          {3, 4e6, true},    {1, COST_LARGEST, false},
             {1, COST_LARGEST, true}};

static int64_t odd_prime_from(int64_t number)
{
    int64_t prime = MAX(number, 3) | 1;
    for (int64_t divisor = 3; divisor * divisor <= prime; divisor += 2) {
        if (prime % divisor == 0) {
            prime += 2;
            divisor = 1;
        }
    }
    return prime;
}

static bool try_size(const Problem *problem, Shape *shape, int axis, int64_t size)
{
    Shape changed = *shape;
    changed.size[axis] = size;
    bool is_valid = shape_is_valid(problem, &changed, NULL);
    *shape = is_valid ? changed : *shape;
    return is_valid;
}

/* A size below `limit` with an odd prime in it, so that no wrap at a power of two is a multiple. */
static bool set_period(const Problem *problem, Shape *shape, int axis, int64_t from, int64_t limit)
{
    const Axis *range = &problem->axes[axis];
    if (range->values || from == 1) {
        return range->min < limit && try_size(problem, shape, axis, range->min);
    }
    for (int64_t step = range->multiple; step <= LARGEST_FACTOR * range->multiple; step *= 2) {
        int64_t prime = odd_prime_from(howmany(MAX(from, range->min), step));
        for (int i = 0; i < PERIOD_TRIES && prime * step < limit; i++) {
            if (try_size(problem, shape, axis, prime * step)) {
                return true;
            }
            prime = odd_prime_from(prime + 1);
        }
    }
    return false;
}

/* Over twice the period, and no multiple of it. */
static bool set_ragged(const Problem *problem, Shape *shape, int axis)
{
    const Axis *range = &problem->axes[axis];
    int64_t period = shape->size[axis];
    int64_t size = 2 * period;
    for (int i = 0; i < LARGEST_FACTOR && size < range->max; i++) {
        size = axis_snap(range, size + 1, true);
        if ((size % period != 0 || period == 1) && try_size(problem, shape, axis, size)) {
            return true;
        }
    }
    return range->max > period && range->max % period != 0 &&
           try_size(problem, shape, axis, range->max);
}

/* Signed values show more, but not where they take the reference out of its domain. */
static bool draw_finite(Scale *scale, Trial *trial, const Shape *shape)
{
    static const Family families[] = {FAMILY_SIGNED, FAMILY_TYPICAL};
    Oracle *oracle = &scale->judge->oracle;
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        if (oracle_draw(oracle, trial, shape, families[i], ALL_INPUTS, &scale->judge->random) &&
            oracle_expect(oracle, trial) && !values_have_nonfinite(&trial->expected)) {
            return true;
        }
    }
    return false;
}

static bool is_affordable(Scale *scale, const Shape *shape, double max_cost)
{
    return shape_cost(scale->problem, shape) <= max_cost &&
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

static bool may_gather(const Problem *problem)
{
    for (size_t i = 0; i < problem->argument_count; i++) {
        if (argument_is_output(&problem->arguments[i]) &&
            !type_is_float(problem->arguments[i].type)) {
            return false;
        }
    }
    return !is_narrow_roundoff(problem->sum_roundoff);
}

static void learn_law(Scale *scale, int axis, AxisLaw *law)
{
    const Problem *problem = scale->problem;
    Oracle *oracle = &scale->judge->oracle;
    Shape small = oracle->sample.shape;
    Trial trial = {0};
    law->is_known = true;
    law->powers = ARENA_NEW(&scale->arena, double, problem->argument_count);
    if (!set_period(problem, &small, axis, LEARNING_PERIOD, problem->axes[axis].max) ||
        !is_affordable(scale, &small, COST_LARGEST / 3) || !draw_finite(scale, &trial, &small)) {
        trial_free(&trial);
        return;
    }
    Shape ragged = small;
    law->is_separate = set_ragged(problem, &ragged, axis) &&
                       (!gathers_along(problem, &small, &ragged) || may_gather(problem)) &&
                       repetition_holds(oracle, &trial, &ragged, NULL);
    Shape thrice = small;
    law->scales = !law->is_separate && may_gather(problem) &&
                  try_size(problem, &thrice, axis, 3 * small.size[axis]) &&
                  repetition_find_powers(oracle, &trial, &thrice, 3, law->powers);
    trial_free(&trial);
}

static const AxisLaw *law_of(Scale *scale, int axis)
{
    AxisLaw *law = &scale->laws[axis];
    if (!law->is_known) {
        learn_law(scale, axis, law);
    }
    return law;
}

/* By 2 if it can, so that what is left keeps its odd factors. */
static bool divide_axis(const Problem *problem, Shape *shape, int axis)
{
    int64_t size = shape->size[axis];
    for (int64_t divisor = 2; divisor <= MIN(size / 2, MOST_REPEATS); divisor++) {
        if (size % divisor == 0 && try_size(problem, shape, axis, size / divisor)) {
            return true;
        }
    }
    return false;
}

static bool divide_longest(Scale *scale, Shape *shape)
{
    Shape best = *shape;
    int64_t longest = 0;
    for (int axis = 0; axis < (int)scale->problem->axis_names.count; axis++) {
        Shape divided = *shape;
        if (shape->size[axis] > longest && law_of(scale, axis)->scales &&
            divide_axis(scale->problem, &divided, axis)) {
            longest = shape->size[axis];
            best = divided;
        }
    }
    *shape = best;
    return longest > 0;
}

static double count_repeats(const Scale *scale, const Shape *large, const Shape *small)
{
    double repeats = 1;
    for (size_t axis = 0; axis < scale->problem->axis_names.count; axis++) {
        if (scale->laws[axis].scales) {
            repeats *= (double)large->size[axis] / (double)small->size[axis];
        }
    }
    return repeats;
}

static bool try_rung(Scale *scale, const Shape *large, size_t rung, Shape *shape)
{
    const Problem *problem = scale->problem;
    *shape = *large;
    for (int axis = 0; axis < (int)problem->axis_names.count; axis++) {
        int64_t period = rungs[rung].period;
        int64_t secret = random_between(&scale->judge->random, period, 2 * period - 1);
        if (large->size[axis] > period && law_of(scale, axis)->is_separate) {
            set_period(problem, shape, axis, period == 3 ? period : secret, large->size[axis]);
        }
    }
    while (!is_affordable(scale, shape, rungs[rung].max_cost)) {
        if (!rungs[rung].divides || !divide_longest(scale, shape) ||
            count_repeats(scale, large, shape) > MOST_REPEATS) {
            return false;
        }
    }
    return true;
}

static double *factors_between(Scale *scale, const Shape *small, const Shape *large)
{
    const Problem *problem = scale->problem;
    double *factors = ARENA_NEW(&scale->arena, double, problem->argument_count);
    for (size_t i = 0; i < problem->argument_count; i++) {
        factors[i] = 1;
        for (size_t axis = 0; axis < problem->axis_names.count; axis++) {
            const AxisLaw *law = &scale->laws[axis];
            double ratio = (double)large->size[axis] / (double)small->size[axis];
            factors[i] *= law->scales ? pow(ratio, law->powers[i]) : 1;
        }
    }
    return factors;
}

/* A property check needs whole outputs that agree with each other, which a sample does not give. */
bool tile_find(Scale *scale, const Shape *large, Tile *tile)
{
    Shape shape;
    size_t rung = scale->problem->check ? COUNT_OF(rungs) : 0;
    while (rung < COUNT_OF(rungs) && !try_rung(scale, large, rung, &shape)) {
        rung++;
    }
    if (rung == COUNT_OF(rungs) || !draw_finite(scale, &tile->trial, &shape) ||
        !repetition_is_within(scale->problem, &tile->trial, large)) {
        return false;
    }
    tile->large = *large;
    tile->factors = factors_between(scale, &shape, large);
    tile->trial.repeats = count_repeats(scale, large, &shape);
    return true;
}

/* Along an axis that scales, the larger size must stay a multiple of the period. */
static bool enlarge(Scale *scale, Shape *shape, int axis, int64_t limit)
{
    Shape larger = *shape;
    bool exists = scale->laws[axis].scales
                      ? try_size(scale->problem, &larger, axis, 2 * shape->size[axis])
                      : set_ragged(scale->problem, &larger, axis);
    if (!exists || larger.size[axis] > limit) {
        exists = shape->size[axis] < limit && try_size(scale->problem, &larger, axis, limit);
    }
    if (!exists || shape_cost(scale->problem, &larger) > COST_OF_CONFIRMING) {
        return false;
    }
    *shape = larger;
    return true;
}

static bool holds_at(Scale *scale, const Tile *tile, const Shape *larger)
{
    return repetition_holds(&scale->judge->oracle, &tile->trial, larger,
                            factors_between(scale, &tile->trial.shape, larger));
}

bool tile_confirm(Scale *scale, const Tile *tile)
{
    const Shape *small = &tile->trial.shape;
    Shape all = *small;
    for (int axis = 0; axis < (int)scale->problem->axis_names.count; axis++) {
        int64_t limit = tile->large.size[axis];
        Shape far = *small;
        if (small->size[axis] == limit) {
            continue;
        }
        if (!enlarge(scale, &far, axis, limit)) {
            return false;
        }
        for (Shape next = far;
             enlarge(scale, &next, axis, limit) && is_affordable(scale, &next, COST_LARGEST / 4);) {
            far = next;
        }
        if (!holds_at(scale, tile, &far)) {
            return false;
        }
        enlarge(scale, &all, axis, limit);
    }
    return !is_affordable(scale, &all, COST_LARGEST) || holds_at(scale, tile, &all);
}
