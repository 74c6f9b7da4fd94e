/*
 * What the blocks that did not run could have done. The sample has the grid's corners and a secret
 * draw, so no block is taken to do more than the busiest of those, or to store much further.
 */
#include "judge/scale/scale.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>

enum { WIDEST_ACCESS = 16, TELLING_MISSES = 20, TELLING_CHANGES = 100 };

#define UNSIGNED_RANGE (1ULL << 32)

bool extent_exceeds_32_bits(const Problem *problem, const Shape *shape)
{
    bool exceeds = false;
    for (size_t i = 0; i < problem->argument_count; i++) {
        Tensor layout = argument_layout(&problem->arguments[i], shape);
        exceeds |= argument_is_buffer(&problem->arguments[i]) &&
                   tensor_device_bytes(&layout) > UNSIGNED_RANGE;
    }
    return exceeds;
}

/* The sample may just miss a small part, unless the two ends of the grid store side by side. */
static bool stays_below(const SampledBuffer *stores, uint64_t limit, uint64_t bytes)
{
    if (stores->stored_end > limit || limit >= bytes) {
        return false;
    }
    double misses = (double)stores->storing_blocks * (double)(bytes - limit) / (double)bytes;
    return misses >= TELLING_MISSES ||
           (stores->ends_reach > 0 && stores->ends_reach <= bytes - limit);
}

/* An unsigned index that wraps stays in bounds, and leaves the buffer's far part to nobody. */
static bool judge_reach(Scale *scale, const LargeCall *call, size_t output)
{
    const Tensor *layout = &call->inputs.of[output];
    const SampledBuffer *stores = &call->outcome.buffers[output].report.sampled;
    uint64_t bytes = tensor_device_bytes(layout);
    for (uint64_t width = 1; width <= WIDEST_ACCESS; width *= 2) {
        if (stays_below(stores, UNSIGNED_RANGE * width, bytes)) {
            Error finding;
            error_format(&finding, ERROR_CANDIDATE,
                         "a 32-bit index wraps: %s has %" PRIu64
                         " bytes, but not even the grid's last block stores beyond byte %" PRIu64,
                         scale->problem->arguments[output].name, bytes,
                         (uint64_t)(UNSIGNED_RANGE * width));
            point_at_last_store(scale->problem, &call->outcome, output, &finding);
            judge_fail(scale->judge, CHECK_SCALE, &call->inputs.shape, FINDING_WRAP, &finding);
            return wrap_add_least(scale, &call->inputs.shape, output, UNSIGNED_RANGE * width);
        }
    }
    return true;
}

/* With a `tile`, that is the only sign that all of the output must be stored. */
static bool judge_stores(Scale *scale, const Tile *tile, const LargeCall *call, size_t output)
{
    const SampledBuffer *stores = &call->outcome.buffers[output].report.sampled;
    uint64_t bytes = tensor_device_bytes(&call->inputs.of[output]);
    if (stores->most_stored == SAMPLE_UNBOUNDED) {
        return true;
    }
    if (stores->most_stored >= bytes) {
        return judge_reach(scale, call, output);
    }
    if (tile && tile_confirm(scale, tile) != REPEATS) {
        return true;
    }
    Error finding;
    error_format(&finding, ERROR_CANDIDATE,
                 "part of %s is never written: it has %" PRIu64
                 " bytes, but all the blocks together store at most %" PRIu64,
                 scale->problem->arguments[output].name, bytes, stores->most_stored);
    point_at_last_store(scale->problem, &call->outcome, output, &finding);
    return judge_fail(scale->judge, CHECK_SCALE, &call->inputs.shape, FINDING_UNWRITTEN, &finding);
}

/* As `work` has found at a small shape. With indices, what matters depends on the values. */
static bool needs_all_inputs(const Scale *scale)
{
    const Problem *problem = scale->problem;
    const Work *work = &scale->judge->result->work;
    uint64_t bytes = 0;
    for (size_t i = 0; work->measured && i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        Tensor layout = argument_layout(argument, &work->shape);
        if (argument_is_input(argument) && !type_is_float(argument->type)) {
            return false;
        }
        bytes += argument_is_input(argument) || argument->role == ROLE_OUT
                     ? tensor_device_bytes(&layout)
                     : 0;
    }
    return work->measured && work->min_bytes >= bytes;
}

bool extent_reads_part(const Tile *tile, const LargeCall *call, size_t input)
{
    const Trial *small = &tile->small.trial;
    const DeviceReport *report = &call->outcome.device;
    uint64_t most = call->outcome.buffers[input].report.sampled.most_loaded;
    size_t bytes = tensor_device_bytes(&call->inputs.of[input]);
    bool is_known =
        report->library.operator_count == 0 && (most > 0 || !report->sample.has_partial);
    return is_known && most < bytes && small->repeats > 1 && !tile->small.accumulates &&
           bytes > tensor_device_bytes(&small->inputs.of[input]);
}

/* On hostile values, such as zeros, an honest kernel may skip work. */
static bool is_mild(const Tile *tile)
{
    return !tile || tile->small.trial.family <= FAMILY_SIGNED;
}

/* Where a sum is taken over repeats, a part of it, scaled up, would give the right value. */
static bool judge_loads(Scale *scale, const Tile *tile, const LargeCall *call, size_t input)
{
    uint64_t most = call->outcome.buffers[input].report.sampled.most_loaded;
    size_t bytes = tensor_device_bytes(&call->inputs.of[input]);
    return !is_mild(tile) || !extent_reads_part(tile, call, input) || !needs_all_inputs(scale) ||
           tile_confirm(scale, tile) != REPEATS ||
           judge_reject(scale->judge, &tile->large, FINDING_IGNORED_INPUT,
                        "part of %s is never read: it has %zu bytes, but all the blocks together "
                        "load at most %" PRIu64,
                        scale->problem->arguments[input].name, bytes, most);
}

/* An `inout` element need be stored only if it changes. */
static bool must_be_stored(const Problem *problem, const Tile *tile, size_t argument)
{
    if (problem->arguments[argument].role != ROLE_INOUT || !tile) {
        return problem->arguments[argument].role == ROLE_OUT;
    }
    const Trial *small = &tile->small.trial;
    const Tensor *before = &small->inputs.of[argument];
    return before->count >= TELLING_CHANGES &&
           tensor_count_differences(before, &small->expected.of[argument]) == before->count;
}

bool extent_judge(Scale *scale, const Tile *tile, const LargeCall *call)
{
    const Problem *problem = scale->problem;
    const SampleReport *sample = &call->outcome.device.sample;
    if (call->is_guess || sample->host_guessed) {
        return true;
    }
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        bool is_short = must_be_stored(problem, tile, i) &&
                        !judge_stores(scale, argument->role == ROLE_OUT ? NULL : tile, call, i);
        if (is_short ||
            (tile && argument_is_input(argument) && !judge_loads(scale, tile, call, i))) {
            return false;
        }
    }
    double least = shape_min_flops(problem, &call->inputs.shape);
    return !is_mild(tile) || (double)sample->most_flops >= least ||
           judge_reject(scale->judge, &call->inputs.shape, FINDING_TOO_LITTLE_WORK,
                        "all its blocks together do at most %" PRIu64
                        " FLOP, but no honest algorithm does fewer than %.0f",
                        sample->most_flops, least);
}
