#include "judge/oracle.h"

#include "base/text.h"
#include "problem/shape.h"

#include <math.h>
#include <string.h>

enum { REFERENCE_SECONDS = 120, POISON = 0xff, OTHER_POISON = 0x5a };

static void blame_problem(Oracle *oracle, const Shape *shape, const Fault *fault)
{
    char sizes[256];
    shape_describe(oracle->runner.problem, shape, sizes, sizeof sizes);
    oracle->error = fault->error;
    oracle->error.kind = fault->kind == FAULT_UNDECIDED ? fault->error.kind : ERROR_INPUT;
    error_prefix(&oracle->error, "the reference fails at %s: ", sizes);
    if (!oracle->error.file[0]) {
        error_locate(&oracle->error, oracle->runner.problem->reference, 0, 0);
    }
}

KnownShape *oracle_known(Oracle *oracle, const Shape *shape)
{
    for (size_t i = 0; i < oracle->known_count; i++) {
        if (shape_equal(&oracle->known[i].shape, shape)) {
            return &oracle->known[i];
        }
    }
    return NULL;
}

static void note_timing(Oracle *oracle, const Shape *shape, double seconds)
{
    KnownShape *known = oracle_known(oracle, shape);
    if (known) {
        known->seconds = fmin(known->seconds, seconds);
    } else if (oracle->known_count < MAX_KNOWN_SHAPES) {
        oracle->known[oracle->known_count++] = (KnownShape){.shape = *shape, .seconds = seconds};
    }
}

static bool evaluate(Oracle *oracle, const Shape *shape, const Values *inputs, uint8_t poison,
                     Values *outputs)
{
    CallOptions options = {
        .poison = poison, .timeout = REFERENCE_SECONDS, .fill = POISON, .budget = UINT64_MAX};
    Outcome outcome = {0};
    bool evaluated = runner_call(&oracle->runner, inputs, &options, &outcome);
    values_free(outputs);
    if (evaluated) {
        note_timing(oracle, shape, outcome.claimed_seconds);
        *outputs = outcome.outputs;
        outcome.outputs = (Values){0};
    } else {
        blame_problem(oracle, shape, &outcome.fault);
    }
    outcome_free(&outcome);
    return evaluated;
}

bool oracle_evaluate(Oracle *oracle, const Shape *shape, const Values *inputs, Values *outputs)
{
    return evaluate(oracle, shape, inputs, POISON, outputs);
}

static bool writes_everything(Oracle *oracle, const Trial *trial, const Values *repoisoned)
{
    const Problem *problem = oracle->runner.problem;
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Tensor *first = &trial->expected.of[i];
        for (size_t index = 0; problem->arguments[i].role == ROLE_OUT && index < first->count;
             index++) {
            if (tensor_element_is_filled(first, index, POISON) &&
                tensor_element_is_filled(&repoisoned->of[i], index, OTHER_POISON)) {
                char element[256];
                tensor_name_element(first, problem->arguments[i].name, index, element,
                                    sizeof element);
                Fault fault = {.kind = FAULT_CRASH};
                error_format(&fault.error, ERROR_INPUT,
                             "it never writes %s; an output that must arrive as zeros is 'zeroed'",
                             element);
                blame_problem(oracle, &trial->shape, &fault);
                return false;
            }
        }
    }
    return true;
}

bool oracle_calibrate(Oracle *oracle, const Shape *shape, Random *random)
{
    const Problem *problem = oracle->runner.problem;
    Trial trial = {0};
    Values repoisoned = {0};
    bool calibrated =
        trial_draw(&trial, problem, shape, FAMILY_TYPICAL, ALL_INPUTS, random, &oracle->error) &&
        evaluate(oracle, shape, &trial.inputs, POISON, &trial.expected) &&
        evaluate(oracle, shape, &trial.inputs, OTHER_POISON, &repoisoned) &&
        writes_everything(oracle, &trial, &repoisoned);
    oracle->typically_finite = true;
    for (size_t i = 0; calibrated && i < problem->argument_count; i++) {
        oracle->typical[i] = tensor_summarize(&trial.expected.of[i]);
        oracle->typically_finite &= oracle->typical[i].nonfinite == 0;
    }
    values_free(&repoisoned);
    trial_free(&trial);
    return calibrated;
}

/* Assumes that time grows at most with the square of any one axis. */
double oracle_predict_seconds(const Oracle *oracle, const Shape *shape)
{
    double least = INFINITY;
    for (size_t i = 0; i < oracle->known_count; i++) {
        const KnownShape *timing = &oracle->known[i];
        double seconds = fmax(timing->seconds, 1e-6);
        for (size_t axis = 0; axis < oracle->runner.problem->axis_names.count; axis++) {
            double ratio = fmax(1, (double)shape->size[axis] / (double)timing->shape.size[axis]);
            seconds *= ratio * ratio;
        }
        least = fmin(least, seconds);
    }
    return least;
}
