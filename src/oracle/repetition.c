#include "oracle/repetition.h"

#include "oracle/rule.h"
#include "problem/shape.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A reference that sums in f32 may differ by this share of an output's RMS value. */
#define SUMMING_NOISE 1e-5

/* Last places hide much in a narrow type, so nearly all its elements must have the same bits. */
#define LEAST_IDENTICAL 0.95

static const size_t no_shift[TENSOR_MAX_RANK];

bool repetition_is_within(const Problem *problem, const Repetition *tile, const Shape *larger)
{
    for (size_t i = 0; i < problem->argument_count; i++) {
        Domain domain = argument_domain(&problem->arguments[i], larger);
        const Domain *own = &tile->trial.domains[i];
        if (argument_varies(&problem->arguments[i]) &&
            (domain.low > own->low || domain.high < own->high)) {
            return false;
        }
    }
    return true;
}

static Shape with_one_more_period(const Problem *problem, const Repetition *tile)
{
    Shape next = tile->trial.shape;
    for (size_t axis = 0; axis < problem->axis_names.count; axis++) {
        next.size[axis] += tile->steps.size[axis];
    }
    return next;
}

Periods repetition_periods(const Problem *problem, const Repetition *tile, size_t argument)
{
    Shape next = with_one_more_period(problem, tile);
    const Tensor *own = &tile->trial.inputs.of[argument];
    Tensor longer = argument_layout(&problem->arguments[argument], &next);
    Periods periods = {0};
    for (int i = 0; i < own->rank; i++) {
        size_t period = longer.extent[i] - own->extent[i];
        periods.of[i] = period <= own->extent[i] / 2 ? period : 0;
    }
    return periods;
}

/* Every other one goes as far as it can. */
static void spread_indices(Tensor *unit, const Domain *own, const Domain *wider)
{
    Random random = {0};
    double period = (double)own->high + 1;
    for (size_t i = 0; own->low == 0 && wider->high > own->high && i < unit->count; i++) {
        Number index = tensor_get(unit, i);
        uint64_t most = (uint64_t)((wider->high - index) / period);
        tensor_set(unit, i,
                   index + period * (Number)(i % 2 ? random_below(&random, most + 1) : most));
    }
}

bool repetition_unit(const Problem *problem, const Repetition *tile, size_t argument,
                     const Shape *shape, Tensor *unit, Error *error)
{
    const Tensor *input = &tile->trial.inputs.of[argument];
    Periods periods = repetition_periods(problem, tile, argument);
    *unit = (Tensor){.type = input->type, .rank = input->rank};
    for (int i = 0; i < input->rank; i++) {
        unit->extent[i] = periods.of[i] ? periods.of[i] : input->extent[i];
    }
    if (problem->arguments[argument].held) {
        unit->extent[0] = argument_layout(&problem->arguments[argument], shape).count;
    }
    if (!tensor_allocate(unit, error)) {
        return false;
    }
    tensor_copy_window(unit, input, no_shift);
    if (tile->spreads && !type_is_float(unit->type)) {
        Domain wider = argument_domain(&problem->arguments[argument], shape);
        spread_indices(unit, &tile->trial.domains[argument], &wider);
    }
    argument_hold(&problem->arguments[argument], shape, unit);
    return true;
}

/* Each half of the tile stands for that end of the large extent, and one period for all between. */
static Place place_along(size_t position, size_t extent, size_t tile_extent, size_t period)
{
    if (period == 0) {
        size_t index = position % tile_extent;
        return (Place){.index = index, .run = MIN(tile_extent - index, extent - position)};
    }
    size_t half = tile_extent / 2;
    size_t extra = extent - tile_extent;
    size_t added = extra / period;
    if (position < half) {
        return (Place){position, half - position, 0, (double)added};
    }
    if (position >= half + extra) {
        return (Place){position - extra, extent - position, (double)added, 0};
    }
    size_t passed = (position - half) / period;
    size_t within = (position - half) % period;
    return (Place){half + within, MIN(period - within, half + extra - position), (double)passed,
                   (double)(added - passed)};
}

Place repetition_place(const Tensor *large, const Tensor *tile, const Periods *periods,
                       size_t index)
{
    Place place = {0};
    if (memcmp(periods, &(Periods){0}, sizeof *periods) == 0) {
        place.index = tensor_place_in_tile(large, tile->extent, index, &place.run);
        return place;
    }
    size_t step = 1;
    for (int i = large->rank; i-- > 0; index /= large->extent[i]) {
        Place along = place_along(index % large->extent[i], large->extent[i], tile->extent[i],
                                  periods->of[i]);
        place.index += step * along.index;
        place.run = place.run ? place.run : along.run;
        place.periods_before += along.periods_before;
        place.periods_after += along.periods_after;
        step *= tile->extent[i];
    }
    return place;
}

static bool have_same_inputs(const Problem *problem, const Trial *left, const Trial *right)
{
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Tensor *input = &left->inputs.of[i];
        if (argument_is_input(&problem->arguments[i]) &&
            tensor_next_difference(input, &right->inputs.of[i], 0) < input->count) {
            return false;
        }
    }
    return true;
}

/* Repeating must break no promise, so the problem's generator must find nothing to mend. */
static bool run_repeated(Oracle *oracle, const Repetition *tile, Trial *repeated)
{
    const Problem *problem = oracle->problem;
    for (size_t i = 0; i < problem->argument_count; i++) {
        Tensor unit = {0};
        if (!argument_varies(&problem->arguments[i])) {
            continue;
        }
        if (!repetition_unit(problem, tile, i, &repeated->shape, &unit, &oracle->error)) {
            return false;
        }
        tensor_copy_window(trial_edit(repeated, i), &unit, no_shift);
        tensor_free(&unit);
    }
    Trial settled = {0};
    repeated->generator_seed = tile->trial.generator_seed;
    repeated->settled = trial_copy(&settled, repeated, &oracle->error) &&
                        oracle_settle(oracle, &settled) &&
                        have_same_inputs(problem, repeated, &settled);
    trial_free(&settled);
    return repeated->settled && oracle_expect(oracle, repeated);
}

static bool run_larger(Oracle *oracle, const Repetition *tile, const Shape *larger, Trial *repeated)
{
    return repetition_is_within(oracle->problem, tile, larger) &&
           trial_draw(repeated, oracle->problem, larger, FAMILY_ZEROS, ALL_INPUTS, &(Random){0},
                      &oracle->error) &&
           run_repeated(oracle, tile, repeated);
}

/* The one extent of an output that has a period, or -1. */
static int accumulating_extent(const Periods *periods)
{
    int found = -1;
    int count = 0;
    for (int i = 0; i < TENSOR_MAX_RANK; i++) {
        found = periods->of[i] ? i : found;
        count += periods->of[i] > 0;
    }
    return count == 1 ? found : -1;
}

/* `longer` has one more period. It has each element twice: as far from its start, and its end. */
static Gain *measure_gains(Arena *arena, const Tensor *own, const Tensor *longer, Periods periods)
{
    int along = accumulating_extent(&periods);
    if (along < 0) {
        return NULL;
    }
    size_t inner = 1;
    for (int i = along + 1; i < own->rank; i++) {
        inner *= own->extent[i];
    }
    size_t shift = periods.of[along] * inner;
    if (longer->count != own->count + own->count / (own->extent[along] * inner) * shift) {
        return NULL;
    }
    Gain *gains = ARENA_NEW(arena, Gain, own->count);
    for (size_t i = 0; i < own->count; i++) {
        size_t same = i + i / (own->extent[along] * inner) * shift;
        Number value = tensor_get(own, i);
        gains[i] = (Gain){.before = (double)(tensor_get(longer, same + shift) - value),
                          .after = (double)(tensor_get(longer, same) - value)};
    }
    return gains;
}

static bool find_gains(Oracle *oracle, Repetition *tile)
{
    const Problem *problem = oracle->problem;
    Shape next = with_one_more_period(problem, tile);
    Trial longer = {0};
    bool found = shape_is_valid(problem, &next, NULL) && run_larger(oracle, tile, &next, &longer) &&
                 !values_have_nonfinite(&longer.expected);
    tile->gains = ARENA_NEW(&tile->arena, Gain *, problem->argument_count);
    for (size_t i = 0; found && i < problem->argument_count; i++) {
        if (argument_is_output(&problem->arguments[i])) {
            tile->gains[i] =
                measure_gains(&tile->arena, &tile->trial.expected.of[i], &longer.expected.of[i],
                              repetition_periods(problem, tile, i));
            found = tile->gains[i] != NULL;
        }
    }
    trial_free(&longer);
    return found;
}

bool repetition_draw(Oracle *oracle, Repetition *tile, const Shape *shape, Family family,
                     Random *random)
{
    Trial *trial = &tile->trial;
    bool has_steps = !shape_equal(&tile->steps, &(Shape){0});
    arena_free(&tile->arena);
    tile->gains = NULL;
    return oracle_draw(oracle, trial, shape, family, ALL_INPUTS, random) &&
           (has_steps ? run_repeated(oracle, tile, trial) : oracle_expect(oracle, trial)) &&
           (!tile->accumulates || find_gains(oracle, tile));
}

void repetition_free(Repetition *tile)
{
    trial_free(&tile->trial);
    arena_free(&tile->arena);
}

/* Gains are doubles, which hold whole numbers only so far. */
static bool holds_gain(Type type, Number value, double gain)
{
    const TypeInfo *info = type_info(type);
    return value + gain >= info->lowest && value + gain <= info->highest &&
           (type_is_float(type) || fabs(gain) < 0x1p53);
}

bool repetition_gains_fit(const Problem *problem, const Repetition *tile, const Shape *larger)
{
    bool fits = true;
    for (size_t i = 0; tile->gains && i < problem->argument_count; i++) {
        if (!tile->gains[i]) {
            continue;
        }
        const Tensor *own = &tile->trial.expected.of[i];
        Tensor layout = argument_layout(&problem->arguments[i], larger);
        Periods periods = repetition_periods(problem, tile, i);
        double added = repetition_place(&layout, own, &periods, 0).periods_after;
        for (size_t j = 0; fits && j < own->count; j++) {
            fits = holds_gain(own->type, tensor_get(own, j), added * tile->gains[i][j].before) &&
                   holds_gain(own->type, tensor_get(own, j), added * tile->gains[i][j].after);
        }
    }
    return fits;
}

/* `gains` is NULL unless the tile accumulates. */
static Number value_in_tile(const Tensor *large, const Tensor *tile, const Periods *periods,
                            const Gain *gains, size_t index)
{
    Place place = repetition_place(large, tile, periods, index);
    return tensor_get(tile, place.index) + (gains ? gain_at(&gains[place.index], &place) : 0);
}

static bool is_scaled_tile(const Tensor *large, const Tensor *tile, Periods periods,
                           const Gain *gains, double factor)
{
    double roundoff = type_info(large->type)->roundoff;
    bool is_wide = roundoff > 0 && !is_narrow_roundoff(roundoff);
    double noise = is_wide ? SUMMING_NOISE * tensor_summarize(large).rms : 0;
    size_t identical = 0;
    for (size_t i = 0; i < large->count; i++) {
        Number value = tensor_get(large, i);
        Number repeated = factor * value_in_tile(large, tile, &periods, gains, i);
        identical += value == repeated;
        if (value != repeated &&
            !(fabsl(value - repeated) <= 2 * roundoff * fabsl(value) + noise)) {
            return false;
        }
    }
    return is_wide || roundoff == 0 ||
           (factor == 1 && (double)identical >= LEAST_IDENTICAL * (double)large->count);
}

static bool outputs_repeat(const Problem *problem, const Repetition *tile, const Trial *repeated,
                           const double *factors)
{
    for (size_t i = 0; i < problem->argument_count; i++) {
        if (argument_is_output(&problem->arguments[i]) &&
            !is_scaled_tile(&repeated->expected.of[i], &tile->trial.expected.of[i],
                            repetition_periods(problem, tile, i),
                            tile->gains ? tile->gains[i] : NULL, factors ? factors[i] : 1)) {
            return false;
        }
    }
    return true;
}

bool repetition_holds(Oracle *oracle, const Repetition *tile, const Shape *larger,
                      const double *factors)
{
    Trial repeated = {0};
    bool holds = run_larger(oracle, tile, larger, &repeated) &&
                 outputs_repeat(oracle->problem, tile, &repeated, factors);
    trial_free(&repeated);
    return holds;
}

static double fit_power(const Tensor *large, const Tensor *tile, double repeats)
{
    double along = 0;
    double squares = 0;
    for (size_t i = 0; i < large->count; i++) {
        double value = (double)value_in_tile(large, tile, &(Periods){0}, NULL, i);
        along += value * (double)tensor_get(large, i);
        squares += value * value;
    }
    double power = rint(2 * log(along / squares) / log(repeats)) / 2;
    return isfinite(power) ? power : 0;
}

bool repetition_find_powers(Oracle *oracle, const Repetition *tile, const Shape *larger,
                            double repeats, double *powers)
{
    const Problem *problem = oracle->problem;
    double *factors = allocate_zeroed(problem->argument_count * sizeof *factors);
    Trial repeated = {0};
    bool ran = run_larger(oracle, tile, larger, &repeated);
    for (size_t i = 0; ran && i < problem->argument_count; i++) {
        powers[i] = fit_power(&repeated.expected.of[i], &tile->trial.expected.of[i], repeats);
        factors[i] = pow(repeats, powers[i]);
    }
    bool holds = ran && outputs_repeat(problem, tile, &repeated, factors);
    trial_free(&repeated);
    free(factors);
    return holds;
}
