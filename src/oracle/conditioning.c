#include "oracle/conditioning.h"

#include "oracle/rule.h"
#include "problem/shape.h"

#include <math.h>

/* The bound is tens of times the standard's error, so beyond this it would pass a wrong layer. */
#define MOST_ERROR 0.002
#define MOST_ROUNDINGS 16.0

static double relative_rms_error(const Tensor *actual, const Tensor *expected)
{
    double errors = 0;
    double squares = 0;
    for (size_t i = 0; i < expected->count; i++) {
        double exact = (double)tensor_get(expected, i);
        double error = (double)tensor_get(actual, i) - exact;
        if (isfinite(error)) {
            errors += error * error;
            squares += exact * exact;
        }
    }
    return errors > 0 ? sqrt(errors / squares) : 0;
}

static bool keeps_output(Oracle *oracle, const Trial *trial, const Values *standard, size_t output)
{
    const Problem *problem = oracle->problem;
    const Argument *argument = &problem->arguments[output];
    if (argument->role != ROLE_OUT || argument->checked || !type_is_float(argument->type) ||
        type_is_quantised(argument->type)) {
        return true;
    }
    double error = relative_rms_error(&standard->of[output], &trial->expected.of[output]);
    double roundoff = fmax(rule_buffer_roundoff(problem, output), problem->product_roundoff);
    if (error <= fmax(MOST_ERROR, MOST_ROUNDINGS * roundoff)) {
        return true;
    }
    char sizes[256];
    shape_describe(problem, &trial->shape, sizes, sizeof sizes);
    return error_set(&oracle->error, ERROR_UNSUPPORTED,
                     "the model is too ill-conditioned to judge a kernel: in the problem's own "
                     "types, PyTorch's %s is off by %.2g%% (RMS) at %s\n"
                     "a larger batch or --mode eval may steady its normalisations",
                     argument->name, 100 * error, sizes);
}

bool conditioning_check(Oracle *oracle, const Shape *shape, Random *random)
{
    Twin *twin = &oracle->twins[TWIN_NARROWER];
    if (!oracle->problem->is_network || oracle->problem->tolerance.given ||
        !oracle_open_twin(oracle, TWIN_NARROWER) || !twin->is_standard) {
        return true;
    }
    Trial trial = {0};
    Values standard = {0};
    bool holds = oracle_draw(oracle, &trial, shape, FAMILY_TYPICAL, ALL_INPUTS, random) &&
                 oracle_expect(oracle, &trial);
    if (holds && twin_evaluate(twin, &trial.inputs, &standard)) {
        for (size_t i = 0; holds && i < oracle->problem->argument_count; i++) {
            holds = keeps_output(oracle, &trial, &standard, i);
        }
    }
    values_free(&standard);
    trial_free(&trial);
    return holds;
}
