/* Choosing a period for each axis along which inputs may repeat. */
#include "judge/scale/scale.h"

#include <math.h>

enum {
    MOST_REPEATS = 4096, /* of a term in one sum; the bound grows with them */
    MOST_STEPS = 4096,
    LONGEST_STEP = 1 << 20, /* of a tile that accumulates */
    SHORTEST_STEP = 16,
};

#define COST_OF_CONFIRMING (3 * COST_LARGEST)
#define COST_OF_UNREPEATED (4 * COST_LARGEST)
#define COST_OF_ACCUMULATING 4e6

/*
 * The tiles to try, best first. A long period has more values, and fewer mistakes in an index are
 * multiples of it. Dividing an axis that is summed over comes late, since it widens the bound.
 */
static const struct {
    int64_t period;
    double max_cost;
    bool divides;
} rungs[] = {{1000, 2e5, false},       {100, 2e5, false},      {7, COST_REPEATED, false},
             {3, 1e7, false},          {3, 4e6, true},         {3, COST_LARGEST, false},
             {1, COST_LARGEST, false}, {1, COST_LARGEST, true}};

static bool divide_longest(Scale *scale, Shape *shape)
{
    Shape best = *shape;
    int64_t longest = 0;
    for (int axis = 0; axis < (int)scale->problem->axis_names.count; axis++) {
        Shape divided = *shape;
        if (shape->size[axis] > longest && law_of(scale, axis)->scales &&
            size_divide(scale->problem, &divided, axis)) {
            longest = shape->size[axis];
            best = divided;
        }
    }
    *shape = best;
    return longest > 0;
}

static double count_repeats(const Scale *scale, const Tile *tile, const Shape *small)
{
    double repeats = 1;
    for (size_t axis = 0; axis < scale->problem->axis_names.count; axis++) {
        if (scale->laws[axis].scales || (tile->small.accumulates && tile->small.steps.size[axis])) {
            repeats *= (double)tile->large.size[axis] / (double)small->size[axis];
        }
    }
    return repeats;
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

static bool holds_at(Scale *scale, const Tile *tile, const Shape *larger)
{
    return repetition_holds(&scale->judge->oracle, &tile->small, larger,
                            factors_between(scale, &tile->small.trial.shape, larger));
}

static Shape choose_periods(Scale *scale, Tile *tile, int64_t period)
{
    Shape shape = tile->large;
    tile->small.steps = (Shape){0};
    for (int axis = 0; axis < (int)scale->problem->axis_names.count; axis++) {
        int64_t size = tile->large.size[axis];
        int64_t secret =
            period > 3 ? random_between(&scale->judge->random, period, 2 * period) : period;
        const AxisLaw *law = size > period ? law_of(scale, axis) : &(AxisLaw){0};
        int64_t step = law->stride * odd_prime_from(secret);
        if (law->is_separate) {
            size_set_period(scale->problem, &shape, axis, secret, size);
        } else if (2 * FEWEST_STEPS * step < size) {
            tile->small.steps.size[axis] = step;
        }
    }
    return shape;
}

/* About `count` periods along each axis that has steps, and as many fewer than the large one has.
 */
static Shape with_steps(const Tile *tile, Shape shape, int64_t count)
{
    for (size_t axis = 0; axis < MAX_AXES; axis++) {
        int64_t step = tile->small.steps.size[axis];
        int64_t size = tile->large.size[axis];
        shape.size[axis] = step ? MIN(size, size % step + count * step) : shape.size[axis];
    }
    return shape;
}

static bool make_affordable(Scale *scale, const Tile *tile, size_t rung, Shape *shape)
{
    while (!laws_afford(scale, shape, rungs[rung].max_cost)) {
        if (!rungs[rung].divides || !divide_longest(scale, shape) ||
            count_repeats(scale, tile, shape) > MOST_REPEATS) {
            return false;
        }
    }
    return true;
}

/* How far a stencil reaches depends on the other axes, so the tile grows until its middle repeats.
 */
static bool try_rung(Scale *scale, Tile *tile, size_t rung)
{
    if (rungs[rung].period == 1 && scale->judge->options->only_stated) {
        return false; /* it hides a wrong index, and no small case would show that */
    }
    Shape periods = choose_periods(scale, tile, rungs[rung].period);
    for (int64_t count = FEWEST_STEPS; count <= MOST_STEPS; count *= 2) {
        Shape shape = with_steps(tile, periods, count);
        if (!shape_is_valid(scale->problem, &shape, NULL)) {
            continue;
        }
        if (!make_affordable(scale, tile, rung, &shape) ||
            !laws_draw(scale, &tile->small, &shape)) {
            return false;
        }
        Shape next = with_steps(tile, shape, count + 1);
        if (shape_equal(&next, &shape) ||
            (shape_is_valid(scale->problem, &next, NULL) && holds_at(scale, tile, &next))) {
            return true;
        }
    }
    return false;
}

/*
 * The shape is its own tile. Costs price a product as a naive kernel does it, so a tensor library
 * can do more of them than any rung allows. The bound runs it dozens of times, so this is for the
 * first stated shape alone.
 */
static bool try_unrepeated(Scale *scale, Tile *tile)
{
    tile->small.steps = (Shape){0};
    Shape first = shape_timed(scale->problem);
    return path_is_python(scale->problem->reference) && shape_equal(&tile->large, &first) &&
           shape_elements(scale->problem, &tile->large) <= COST_LARGEST &&
           laws_afford(scale, &tile->large, COST_OF_UNREPEATED) &&
           laws_draw(scale, &tile->small, &tile->large);
}

static int longest_accumulating(Scale *scale, const Shape *shape)
{
    int longest = NO_AXIS;
    for (int axis = 0; axis < (int)scale->problem->axis_names.count; axis++) {
        bool is_longer =
            shape->size[axis] > (longest == NO_AXIS ? SHORTEST_STEP : shape->size[longest]);
        longest = is_longer && law_of(scale, axis)->accumulates ? axis : longest;
    }
    return longest;
}

/* The bound grows with the repeats, so the period is as long as can be afforded. */
static bool try_accumulating(Scale *scale, Tile *tile)
{
    int axis = longest_accumulating(scale, &tile->large);
    if (axis == NO_AXIS) {
        return false;
    }
    Shape periods = choose_periods(scale, tile, 3);
    tile->small.steps = (Shape){0};
    tile->small.accumulates = true;
    for (int64_t least = LONGEST_STEP; least >= SHORTEST_STEP; least /= 2) {
        int64_t secret = random_between(&scale->judge->random, least, least + least / 4);
        tile->small.steps.size[axis] = scale->problem->axes[axis].multiple * odd_prime_from(secret);
        Shape shape = with_steps(tile, periods, FEWEST_STEPS);
        Shape next = with_steps(tile, periods, FEWEST_STEPS + TELLING_STEPS);
        if (next.size[axis] < tile->large.size[axis] &&
            count_repeats(scale, tile, &shape) <= MOST_REPEATS &&
            shape_is_valid(scale->problem, &shape, NULL) &&
            shape_is_valid(scale->problem, &next, NULL) &&
            laws_afford(scale, &shape, COST_OF_ACCUMULATING)) {
            return laws_draw(scale, &tile->small, &shape) && holds_at(scale, tile, &next);
        }
    }
    return false;
}

static bool try_each_kind(Scale *scale, Tile *tile)
{
    for (size_t rung = 0; rung < COUNT_OF(rungs); rung++) {
        if (try_rung(scale, tile, rung)) {
            return true;
        }
    }
    return try_unrepeated(scale, tile) || try_accumulating(scale, tile);
}

static bool is_coarse(const Tile *tile)
{
    bool found = false;
    for (size_t axis = 0; axis < MAX_AXES; axis++) {
        int64_t size = tile->small.trial.shape.size[axis];
        found |= size < tile->large.size[axis] && !tile->small.steps.size[axis] && powerof2(size);
    }
    return found;
}

/* A sum over all the repeats may overflow where the tile's does not. */
static bool fits_outputs(const Problem *problem, const Tile *tile)
{
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Tensor *expected = &tile->small.trial.expected.of[i];
        bool grows = argument_is_output(&problem->arguments[i]) && tile->factors[i] > 1;
        for (size_t j = 0; grows && j < expected->count; j++) {
            if (fabsl(tensor_get(expected, j)) * tile->factors[i] >
                type_info(expected->type)->highest) {
                return false;
            }
        }
    }
    return repetition_gains_fit(problem, &tile->small, &tile->large);
}

/* A property check needs whole outputs that agree with each other, which a sample does not give. */
bool tile_find(Scale *scale, const Shape *large, Tile *tile)
{
    Trial *trial = &tile->small.trial;
    tile->large = *large;
    if (scale->problem->check || !try_each_kind(scale, tile) ||
        !repetition_is_within(scale->problem, &tile->small, large)) {
        return false;
    }
    tile->is_coarse = is_coarse(tile);
    tile->factors = factors_between(scale, &trial->shape, large);
    trial->repeats = count_repeats(scale, tile, &trial->shape);
    return fits_outputs(scale->problem, tile);
}

Shape tile_round_shape(Scale *scale, const Shape *shape, bool upwards)
{
    Shape round = *shape;
    for (int axis = 0; axis < (int)scale->problem->axis_names.count; axis++) {
        int64_t size = shape->size[axis];
        if (size > (int64_t)MOST_REPEATS * MOST_REPEATS && size % MOST_REPEATS &&
            law_of(scale, axis)->scales) {
            size_set(scale->problem, &round, axis, (size / MOST_REPEATS + upwards) * MOST_REPEATS);
        }
    }
    return round;
}

bool tile_redraw(Scale *scale, Tile *tile, Family family)
{
    Trial *trial = &tile->small.trial;
    Shape shape = trial->shape;
    tile->is_void = tile->is_refuted = false;
    bool drawn =
        repetition_draw(&scale->judge->oracle, &tile->small, &shape, family, &scale->judge->random);
    trial->repeats = count_repeats(scale, tile, &shape);
    return drawn && fits_outputs(scale->problem, tile) && !values_have_nonfinite(&trial->expected);
}

/* About twice as long, and a size at which the axis's law applies. */
static bool enlarge(Scale *scale, const Tile *tile, Shape *shape, int axis)
{
    const Problem *problem = scale->problem;
    int64_t size = shape->size[axis];
    int64_t step = tile->small.steps.size[axis];
    int64_t limit = tile->large.size[axis];
    Shape larger = *shape;
    bool exists = false;
    if (scale->laws[axis].is_separate) {
        exists = size_set_ragged(problem, &larger, axis);
    } else {
        exists = size_set(problem, &larger, axis, size + (step ? (size / step | 1) * step : size));
    }
    if (!exists || larger.size[axis] > limit) {
        exists = size < limit && size_set(problem, &larger, axis, limit);
    }
    if (!exists || laws_cost(scale, &larger) > COST_OF_CONFIRMING) {
        return false;
    }
    *shape = larger;
    return true;
}

Confirmation tile_confirm(Scale *scale, const Tile *tile)
{
    const Shape *small = &tile->small.trial.shape;
    Shape all = *small;
    for (int axis = 0; axis < (int)scale->problem->axis_names.count; axis++) {
        Shape far = *small;
        if (small->size[axis] == tile->large.size[axis]) {
            continue;
        }
        if (!enlarge(scale, tile, &far, axis)) {
            return MAY_REPEAT;
        }
        for (Shape next = far;
             enlarge(scale, tile, &next, axis) && laws_afford(scale, &next, COST_LARGEST / 4);) {
            far = next;
        }
        if (!holds_at(scale, tile, &far)) {
            return DOES_NOT_REPEAT;
        }
        enlarge(scale, tile, &all, axis);
    }
    bool fails = laws_afford(scale, &all, COST_LARGEST) && !holds_at(scale, tile, &all);
    return fails ? DOES_NOT_REPEAT : REPEATS;
}
