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

Periods repetition_periods(const Problem *problem, const Repetition *tile, size_t argument)
{
    Shape next = tile->trial.shape;
    for (size_t axis = 0; axis < problem->axis_names.count; axis++) {
        next.size[axis] += tile->steps.size[axis];
    }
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
static size_t place_along(size_t position, size_t extent, size_t tile_extent, size_t period)
{
    size_t half = tile_extent / 2;
    if (period == 0 || position < half) {
        return position % tile_extent;
    }
    if (extent - position <= tile_extent - half) {
        return tile_extent - (extent - position);
    }
    return half + (position - half) % period;
}

size_t repetition_place(const Tensor *large, const Tensor *tile, const Periods *periods,
                        size_t index, size_t *run)
{
    if (memcmp(periods, &(Periods){0}, sizeof *periods) == 0) {
        return tensor_place_in_tile(large, tile->extent, index, run);
    }
    size_t place = 0;
    size_t step = 1;
    for (int i = large->rank; i-- > 0; index /= large->extent[i]) {
        place += step * place_along(index % large->extent[i], large->extent[i], tile->extent[i],
                                    periods->of[i]);
        step *= tile->extent[i];
    }
    *run = 1;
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

bool repetition_draw(Oracle *oracle, Repetition *tile, const Shape *shape, Family family,
                     Random *random)
{
    Trial *trial = &tile->trial;
    bool has_steps = !shape_equal(&tile->steps, &(Shape){0});
    return oracle_draw(oracle, trial, shape, family, ALL_INPUTS, random) &&
           (has_steps ? run_repeated(oracle, tile, trial) : oracle_expect(oracle, trial));
}

static bool run_larger(Oracle *oracle, const Repetition *tile, const Shape *larger, Trial *repeated)
{
    return repetition_is_within(oracle->problem, tile, larger) &&
           trial_draw(repeated, oracle->problem, larger, FAMILY_ZEROS, ALL_INPUTS, &(Random){0},
                      &oracle->error) &&
           run_repeated(oracle, tile, repeated);
}

static Number value_in_tile(const Tensor *large, const Tensor *tile, const Periods *periods,
                            size_t index)
{
    size_t run = 0;
    return tensor_get(tile, repetition_place(large, tile, periods, index, &run));
}

static bool is_scaled_tile(const Tensor *large, const Tensor *tile, Periods periods, double factor)
{
    double roundoff = type_info(large->type)->roundoff;
    bool is_wide = roundoff > 0 && !is_narrow_roundoff(roundoff);
    double noise = is_wide ? SUMMING_NOISE * tensor_summarize(large).rms : 0;
    size_t identical = 0;
    for (size_t i = 0; i < large->count; i++) {
        Number value = tensor_get(large, i);
        Number repeated = factor * value_in_tile(large, tile, &periods, i);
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
                            repetition_periods(problem, tile, i), factors ? factors[i] : 1)) {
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
        double value = (double)value_in_tile(large, tile, &(Periods){0}, i);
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
