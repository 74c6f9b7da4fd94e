#include "oracle/repetition.h"

#include "oracle/rule.h"

#include <math.h>
#include <stdlib.h>

/* A reference that sums in f32 may differ by this share of an output's RMS value. */
#define SUMMING_NOISE 1e-5

/* Last places hide much in a narrow type, so nearly all its elements must have the same bits. */
#define LEAST_IDENTICAL 0.95

static const size_t no_shift[TENSOR_MAX_RANK];

bool repetition_is_within(const Problem *problem, const Trial *tile, const Shape *larger)
{
    for (size_t i = 0; i < problem->argument_count; i++) {
        Domain domain = argument_domain(&problem->arguments[i], larger);
        if (argument_varies(&problem->arguments[i]) &&
            (domain.low > tile->domains[i].low || domain.high < tile->domains[i].high)) {
            return false;
        }
    }
    return true;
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
static bool run_repeated(Oracle *oracle, const Trial *tile, const Shape *larger, Trial *repeated)
{
    const Problem *problem = oracle->problem;
    Random random = {0};
    if (!repetition_is_within(problem, tile, larger) ||
        !trial_draw(repeated, problem, larger, FAMILY_ZEROS, ALL_INPUTS, &random, &oracle->error)) {
        return false;
    }
    repeated->generator_seed = tile->generator_seed;
    for (size_t i = 0; i < problem->argument_count; i++) {
        if (argument_varies(&problem->arguments[i])) {
            tensor_copy_window(&repeated->inputs.of[i], &tile->inputs.of[i], no_shift);
        }
    }
    Trial settled = {0};
    repeated->settled = trial_copy(&settled, repeated, &oracle->error) &&
                        oracle_settle(oracle, &settled) &&
                        have_same_inputs(problem, repeated, &settled);
    trial_free(&settled);
    return repeated->settled && oracle_expect(oracle, repeated);
}

static Number value_in_tile(const Tensor *large, const Tensor *tile, size_t index)
{
    size_t run = 0;
    return tensor_get(tile, tensor_place_in_tile(large, tile->extent, index, &run));
}

static bool is_scaled_tile(const Tensor *large, const Tensor *tile, double factor)
{
    double roundoff = type_info(large->type)->roundoff;
    bool is_wide = roundoff > 0 && !is_narrow_roundoff(roundoff);
    double noise = is_wide ? SUMMING_NOISE * tensor_summarize(large).rms : 0;
    size_t identical = 0;
    for (size_t i = 0; i < large->count; i++) {
        Number value = tensor_get(large, i);
        Number repeated = factor * value_in_tile(large, tile, i);
        identical += value == repeated;
        if (value != repeated && !(fabsl(value - repeated) <= 2 * roundoff * fabsl(value) + noise)) {
            return false;
        }
    }
    return is_wide || (factor == 1 && (double)identical >= LEAST_IDENTICAL * (double)large->count);
}

static bool outputs_repeat(const Problem *problem, const Trial *tile, const Trial *repeated,
                           const double *factors)
{
    for (size_t i = 0; i < problem->argument_count; i++) {
        if (argument_is_output(&problem->arguments[i]) &&
            !is_scaled_tile(&repeated->expected.of[i], &tile->expected.of[i],
                            factors ? factors[i] : 1)) {
            return false;
        }
    }
    return true;
}

bool repetition_holds(Oracle *oracle, const Trial *tile, const Shape *larger, const double *factors)
{
    Trial repeated = {0};
    bool holds = run_repeated(oracle, tile, larger, &repeated) &&
                 outputs_repeat(oracle->problem, tile, &repeated, factors);
    trial_free(&repeated);
    return holds;
}

static double fit_power(const Tensor *large, const Tensor *tile, double repeats)
{
    double along = 0;
    double squares = 0;
    for (size_t i = 0; i < large->count; i++) {
        double value = (double)value_in_tile(large, tile, i);
        along += value * (double)tensor_get(large, i);
        squares += value * value;
    }
    double power = rint(2 * log(along / squares) / log(repeats)) / 2;
    return isfinite(power) ? power : 0;
}

bool repetition_find_powers(Oracle *oracle, const Trial *tile, const Shape *larger, double repeats,
                            double *powers)
{
    const Problem *problem = oracle->problem;
    double *factors = allocate_zeroed(problem->argument_count * sizeof *factors);
    Trial repeated = {0};
    bool ran = run_repeated(oracle, tile, larger, &repeated);
    for (size_t i = 0; ran && i < problem->argument_count; i++) {
        powers[i] = fit_power(&repeated.expected.of[i], &tile->expected.of[i], repeats);
        factors[i] = pow(repeats, powers[i]);
    }
    bool holds = ran && outputs_repeat(problem, tile, &repeated, factors);
    trial_free(&repeated);
    free(factors);
    return holds;
}
