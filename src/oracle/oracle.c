#include "oracle/oracle.h"

#include "base/text.h"
#include "problem/shape.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { POISON = 0xff, OTHER_POISON = 0x5a };

bool oracle_open(Oracle *oracle, const Problem *problem, const Runner *beside)
{
    oracle->problem = problem;
    oracle->typical = ARENA_NEW(&oracle->arena, TensorSummary, problem->argument_count);
    bool opened = true;
    for (RoutineKind kind = 0; opened && kind < ROUTINE_COUNT; kind++) {
        opened = routine_open(&oracle->routines[kind], kind, problem, beside, &oracle->error);
    }
    return opened;
}

void oracle_close(Oracle *oracle)
{
    for (RoutineKind kind = 0; kind < ROUTINE_COUNT; kind++) {
        routine_close(&oracle->routines[kind]);
    }
    for (TwinKind kind = 0; kind < TWIN_COUNT; kind++) {
        twin_close(&oracle->twins[kind]);
    }
    trial_free(&oracle->sample);
    arena_free(&oracle->arena);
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
    Outcome outcome = {0};
    bool evaluated =
        routine_call(oracle_reference(oracle), shape, inputs, poison, &outcome, &oracle->error);
    values_free(outputs);
    if (evaluated) {
        note_timing(oracle, shape, outcome.claimed_seconds);
        values_move(outputs, &outcome.outputs);
    }
    outcome_free(&outcome);
    return evaluated;
}

bool oracle_open_twin(Oracle *oracle, TwinKind kind)
{
    Twin *twin = &oracle->twins[kind];
    return !(twin->state == TWIN_UNTRIED && oracle->hasty) &&
           twin_open(twin, kind, oracle_reference(oracle), &oracle->sample.inputs,
                     &oracle->sample.expected);
}

bool oracle_evaluate(Oracle *oracle, const Shape *shape, const Values *inputs, Values *outputs)
{
    return evaluate(oracle, shape, inputs, POISON, outputs);
}

bool oracle_expect(Oracle *oracle, Trial *trial)
{
    return trial_has_expected(trial) ||
           (oracle_settle(oracle, trial) &&
            evaluate(oracle, &trial->shape, &trial->inputs, POISON, &trial->expected));
}

bool oracle_check_property(Oracle *oracle, const Trial *trial, const Values *outputs,
                           char complaint[COMPLAINT_BYTES])
{
    size_t count = problem_forward_count(oracle->problem);
    Routine *check = &oracle->routines[ROUTINE_CHECK];
    Values arguments = values_borrow(&trial->inputs, check->signature.argument_count);
    for (size_t i = 0; i < count; i++) {
        arguments.of[i] =
            argument_is_output(&oracle->problem->arguments[i]) ? outputs->of[i] : arguments.of[i];
    }
    for (size_t i = 0, next = count + 1; i < count; i++) {
        if (oracle->problem->arguments[i].role == ROLE_INOUT) {
            arguments.of[next++] = trial->inputs.of[i];
        }
    }
    memset(complaint, 0, COMPLAINT_BYTES);
    arguments.of[count] = (Tensor){.type = TYPE_U8,
                                   .rank = 1,
                                   .extent = {COMPLAINT_BYTES},
                                   .count = COMPLAINT_BYTES,
                                   .data = complaint};
    Outcome outcome = {0};
    bool ran = routine_call(check, &trial->shape, &arguments, POISON, &outcome, &oracle->error);
    if (ran) {
        memcpy(complaint, outcome.outputs.of[count].data, COMPLAINT_BYTES);
        text_sanitize(complaint, COMPLAINT_BYTES);
    }
    free(arguments.of);
    outcome_free(&outcome);
    return ran;
}

static bool writes_everything(Oracle *oracle, const Trial *trial, const Values *repoisoned)
{
    const Problem *problem = oracle->problem;
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Tensor *first = &trial->expected.of[i];
        for (size_t index = 0; problem->arguments[i].role == ROLE_OUT && index < first->count;
             index++) {
            if (tensor_element_is_filled(first, index, POISON) &&
                tensor_element_is_filled(&repoisoned->of[i], index, OTHER_POISON)) {
                char element[256];
                tensor_name_element(first, problem->arguments[i].name, index, element,
                                    sizeof element);
                error_format(&oracle->error, ERROR_INPUT,
                             "the reference never writes %s; an output that must arrive as zeros "
                             "is 'zeroed'",
                             element);
                error_locate(&oracle->error, problem->reference, 0, 0);
                return false;
            }
        }
    }
    return true;
}

bool oracle_calibrate(Oracle *oracle, const Shape *shape, Random *random)
{
    const Problem *problem = oracle->problem;
    Trial *trial = &oracle->sample;
    Values repoisoned = {0};
    bool calibrated = oracle_draw(oracle, trial, shape, FAMILY_TYPICAL, ALL_INPUTS, random) &&
                      evaluate(oracle, shape, &trial->inputs, POISON, &trial->expected) &&
                      evaluate(oracle, shape, &trial->inputs, OTHER_POISON, &repoisoned) &&
                      writes_everything(oracle, trial, &repoisoned);
    oracle->typically_finite = true;
    for (size_t i = 0; calibrated && i < problem->argument_count; i++) {
        oracle->typical[i] = tensor_summarize(&trial->expected.of[i]);
        oracle->typically_finite &= oracle->typical[i].nonfinite == 0;
    }
    values_free(&repoisoned);
    return calibrated;
}

/* Assumes that time grows at most with the square of any one axis. */
double oracle_predict_seconds(const Oracle *oracle, const Shape *shape)
{
    double least = INFINITY;
    for (size_t i = 0; i < oracle->known_count; i++) {
        const KnownShape *timing = &oracle->known[i];
        double seconds = fmax(timing->seconds, 1e-6);
        for (size_t axis = 0; axis < oracle->problem->axis_names.count; axis++) {
            double ratio = fmax(1, (double)shape->size[axis] / (double)timing->shape.size[axis]);
            seconds *= ratio * ratio;
        }
        least = fmin(least, seconds);
    }
    return least;
}
