/*
 * Fan-in, measured. Changing one input element changes some number of outputs; summed over all
 * input elements and divided among the outputs, that is how many inputs each output has.
 */
#include "judge/bound.h"

#include <math.h>
#include <string.h>

/* Three elements change at once and count as two, since the ends of a scan or a window reach less.
 */
static bool probe_input(Oracle *oracle, Trial *trial, size_t input, double fan_in[MAX_ARGUMENTS])
{
    const Tensor *tensor = &trial->inputs.of[input];
    Trial changed = {0};
    bool probed = trial_copy(&changed, trial, &oracle->error);
    if (probed) {
        trial_change(&changed, input, 0, 1);
        trial_change(&changed, input, random_below(&changed.random, tensor->count), 1);
        trial_change(&changed, input, tensor->count - 1, 1);
        probed = oracle_prepare(oracle, &changed) && oracle_expect(oracle, &changed);
    }
    for (size_t i = 0; probed && i < MAX_ARGUMENTS; i++) {
        const Tensor *output = &trial->expected.of[i];
        if (output->data) {
            double reached = (double)tensor_count_differences(output, &changed.expected.of[i]);
            double fan_out = reached < (double)output->count ? fmax(reached / 2, 1) : reached;
            fan_in[i] += fan_out * (double)tensor->count / (double)output->count;
        }
    }
    trial_free(&changed);
    return probed;
}

/* Bytes with an output element for each of them are a mask or an image, and not indices. */
static bool may_route(const Trial *trial, size_t input)
{
    const Tensor *tensor = &trial->inputs.of[input];
    bool reduces = false;
    for (size_t i = 0; i < MAX_ARGUMENTS; i++) {
        reduces |= trial->expected.of[i].data && trial->expected.of[i].count < tensor->count;
    }
    return !type_is_float(tensor->type) && (type_info(tensor->type)->size > 1 || reduces);
}

bool measure_fan_in(Oracle *oracle, Trial *trial, double fan_in[MAX_ARGUMENTS])
{
    const Problem *problem = oracle->problem;
    size_t size = MAX_ARGUMENTS * sizeof *fan_in;
    KnownShape *known = oracle_known(oracle, &trial->shape);
    if (known && known->knows_fan_in) {
        memcpy(fan_in, known->fan_in, size);
        return true;
    }
    memset(fan_in, 0, size);
    /* On plain values: zeros and saturation would hide dependences. */
    Trial plain = {0};
    bool is_plain = trial->family <= FAMILY_SIGNED;
    Trial *base = is_plain ? trial : &plain;
    bool measured = is_plain || (oracle_draw(oracle, &plain, &trial->shape, FAMILY_TYPICAL,
                                             ALL_INPUTS, &trial->random) &&
                                 oracle_expect(oracle, &plain));
    double routed = 0; /* integer inputs may send any number of terms to one output */
    for (size_t i = 0; measured && i < problem->argument_count; i++) {
        if (argument_is_input(&problem->arguments[i]) && !may_route(trial, i)) {
            measured = probe_input(oracle, base, i, fan_in);
        } else if (argument_is_input(&problem->arguments[i])) {
            routed = fmax(routed, (double)trial->inputs.of[i].count);
        }
    }
    for (size_t i = 0; i < MAX_ARGUMENTS; i++) {
        fan_in[i] = fmax(fan_in[i], routed);
    }
    if (known && measured) {
        memcpy(known->fan_in, fan_in, size);
        known->knows_fan_in = true;
    }
    trial_free(&plain);
    return measured;
}
