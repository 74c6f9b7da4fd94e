/*
 * Fan-in, measured. Changing one input element changes some number of outputs; summed over all
 * input elements and divided among the outputs, that is how many inputs each output has.
 */
#include "oracle/bound.h"

#include <math.h>
#include <string.h>

/* Inputs that are changed in one run of the reference. There is only one unless they are many. */
typedef struct {
    Trial changed;
    size_t count;
    size_t elements;
    size_t largest;
} Group;

/*
 * Three elements change at once and count as two, since the ends of a scan or a window reach less.
 * Where that could be all of them, even an elementwise output would change everywhere, so one does.
 */
enum { CHANGED_ELEMENTS = 3 };

static bool join_group(Oracle *oracle, Group *group, Trial *trial, size_t input)
{
    Trial *changed = &group->changed;
    size_t count = trial->inputs.of[input].count;
    if (group->count++ == 0 && !trial_copy(changed, trial, &oracle->error)) {
        return false;
    }
    group->elements += count;
    group->largest = MAX(group->largest, count);
    if (count <= CHANGED_ELEMENTS) {
        trial_change(changed, input, count / 2, 1);
        return true;
    }
    trial_change(changed, input, 0, 1);
    trial_change(changed, input, random_below(&changed->random, count), 1);
    trial_change(changed, input, count - 1, 1);
    return true;
}

/* Which input reached an output is not known: the largest, or if it is reached everywhere, all. */
static bool probe_group(Oracle *oracle, Group *group, const Trial *trial, double *fan_in)
{
    bool probed = group->count == 0 || oracle_probe(oracle, &group->changed);
    for (size_t i = 0; probed && group->count > 0 && i < trial->expected.count; i++) {
        const Tensor *output = &trial->expected.of[i];
        if (!output->data) {
            continue;
        }
        size_t reached = tensor_count_differences(output, &group->changed.expected.of[i]);
        double changes = group->largest > CHANGED_ELEMENTS ? 2 : 1;
        double fan_out = fmax((double)reached / changes, 1);
        fan_in[i] += reached == output->count
                         ? (double)group->elements
                         : fan_out * (double)group->largest / (double)output->count;
    }
    trial_free(&group->changed);
    *group = (Group){0};
    return probed;
}

/* Bytes with an output element for each of them are a mask or an image, and not indices. */
static bool may_route(const Trial *trial, size_t input)
{
    const Tensor *tensor = &trial->inputs.of[input];
    if (type_is_float(tensor->type) || type_info(tensor->type)->size > 1) {
        return !type_is_float(tensor->type);
    }
    bool reduces = false;
    for (size_t i = 0; i < trial->expected.count; i++) {
        reduces |= trial->expected.of[i].data && trial->expected.of[i].count < tensor->count;
    }
    return reduces;
}

/* The most elements that share a value, or more; for rising ones, such as offsets, also the longest
 * step. */
static double most_alike(const Tensor *indices)
{
    enum { BUCKETS = 1 << 14 };
    uint32_t counts[BUCKETS] = {0};
    double most = 0;
    Number longest_step = 0;
    bool rising = true;
    for (size_t i = 0; i < indices->count; i++) {
        Number value = tensor_get(indices, i);
        Number step = i > 0 ? value - tensor_get(indices, i - 1) : 0;
        rising &= step >= 0;
        longest_step = MAX(longest_step, step);
        most = fmax(most, ++counts[random_mix((uint64_t)fabsl(value)) % BUCKETS]);
    }
    return rising && indices->rank == 1 ? fmax(most, (double)longest_step) : most;
}

/*
 * Indices may send any number of terms to one output. Plain ones are taken at their word, so that a
 * gather or a permutation is not given the bound of a long sum.
 */
static void add_routed(const Problem *problem, const Trial *trial, size_t input, double *fan_in)
{
    const Tensor *indices = &trial->inputs.of[input];
    double count = (double)indices->count;
    double alike = trial_is_plain(trial) ? most_alike(indices) : count;
    bool are_offsets = problem->arguments[input].distribution == DISTRIBUTION_OFFSETS;
    alike = are_offsets ? most_alike(indices) : fmin(alike, count);
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Tensor *output = &trial->expected.of[i];
        if (output->data) {
            fan_in[i] = fmax(fan_in[i], fmax(alike, count / (double)output->extent[0]));
        }
    }
}

/* On plain values: zeros and saturation would hide dependences. */
static bool probe_inputs(Oracle *oracle, Trial *trial, double *fan_in)
{
    const Problem *problem = oracle->problem;
    Trial plain = {0};
    bool is_plain = trial_is_plain(trial);
    bool measured = is_plain || (oracle_draw(oracle, &plain, &trial->shape, FAMILY_TYPICAL,
                                             ALL_INPUTS, &trial->random) &&
                                 oracle_expect(oracle, &plain));
    Trial *base = is_plain ? trial : &plain;
    size_t group_size = (size_t)ceil(1 / problem_share_of_inputs(problem));
    Group group = {0};
    for (size_t i = 0; measured && i < problem->argument_count; i++) {
        if (argument_is_input(&problem->arguments[i]) && !may_route(trial, i) &&
            trial->inputs.of[i].count > 0) {
            measured = join_group(oracle, &group, base, i) &&
                       (group.count < group_size || probe_group(oracle, &group, base, fan_in));
        }
    }
    measured = measured && probe_group(oracle, &group, base, fan_in);
    trial_free(&group.changed);
    trial_free(&plain);
    return measured;
}

/*
 * Every output of a network depends on millions of weights, but each layer rounds on its own, and
 * jitter shows how far that carries. So what counts is its longest sum: along a weight, as in a
 * product, or over the data, as in a normalisation.
 */
static void take_longest_sum(const Problem *problem, const Trial *trial, double *fan_in)
{
    size_t longest = 1;
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Tensor *input = &trial->inputs.of[i];
        if (argument_is_input(&problem->arguments[i])) {
            bool is_matrix = problem->arguments[i].is_weight && input->rank >= 2;
            size_t sums = is_matrix ? MAX(1, MIN(input->extent[0], input->extent[1])) : 1;
            longest = MAX(longest, input->count / sums);
        }
    }
    for (size_t i = 0; i < problem->argument_count; i++) {
        fan_in[i] = (double)longest;
    }
}

bool measure_fan_in(Oracle *oracle, Trial *trial, double *fan_in)
{
    const Problem *problem = oracle->problem;
    KnownShape *known = oracle_known(oracle, &trial->shape);
    size_t bytes = problem->argument_count * sizeof *fan_in;
    if (problem->is_network) {
        take_longest_sum(problem, trial, fan_in);
    } else if (known && known->fan_in) {
        memcpy(fan_in, known->fan_in, bytes);
    } else if (!probe_inputs(oracle, trial, memset(fan_in, 0, bytes))) {
        return false;
    } else if (known) {
        known->fan_in = memcpy(arena_allocate(&oracle->arena, bytes), fan_in, bytes);
    }
    for (size_t i = 0; i < problem->argument_count; i++) {
        if (argument_is_input(&problem->arguments[i]) && may_route(trial, i)) {
            add_routed(problem, trial, i, fan_in);
        }
    }
    return true;
}
