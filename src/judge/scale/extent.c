/*
 * What the blocks that did not run could have done. The sample has the grid's corners and a secret
 * draw, so no block is taken to do more than the busiest of those, or to store much further.
 */
#include "judge/scale/scale.h"

#include "base/text.h"
#include "tensor/strides.h"

#include <inttypes.h>
#include <math.h>

enum { WIDEST_ACCESS = 16, TELLING_MISSES = 20 };

#define LEAST_SHARE_READ 0.9
#define UNSIGNED_RANGE (1ULL << 32)
#define SIGNED_RANGE (1ULL << 31)

static size_t largest_span(const Problem *problem, const Shape *shape)
{
    size_t largest = 0;
    for (size_t i = 0; i < problem->argument_count; i++) {
        Tensor layout = argument_layout(&problem->arguments[i], shape);
        largest =
            MAX(largest, argument_is_buffer(&problem->arguments[i]) ? strides_span(&layout) : 0);
    }
    return largest;
}

bool extent_exceeds_32_bits(const Problem *problem, const Shape *shape)
{
    bool exceeds = false;
    for (size_t i = 0; i < problem->argument_count; i++) {
        Tensor layout = argument_layout(&problem->arguments[i], shape);
        exceeds |=
            argument_is_buffer(&problem->arguments[i]) && tensor_bytes(&layout) > UNSIGNED_RANGE;
    }
    return exceeds;
}

/* Along the axis that the largest buffer grows with first. */
bool extent_add_least_wrap(Scale *scale, const Shape *large)
{
    const Problem *problem = scale->problem;
    Shape least = *large;
    for (size_t axis = 0; axis < problem->axis_names.count && shape_equal(&least, large); axis++) {
        const Axis *range = &problem->axes[axis];
        for (int64_t step = least.size[axis] / 2; step > 0;) {
            Shape smaller = least;
            smaller.size[axis] = axis_snap(range, least.size[axis] - step, false);
            bool wraps = !shape_equal(&smaller, &least) &&
                         shape_is_valid(problem, &smaller, NULL) &&
                         largest_span(problem, &smaller) > SIGNED_RANGE &&
                         largest_span(problem, &smaller) < largest_span(problem, &least);
            least = wraps ? smaller : least;
            step = wraps ? step : step / 2;
        }
    }
    char sizes[200];
    shape_describe(problem, &least, sizes, sizeof sizes);
    return largest_span(problem, &least) > SIGNED_RANGE &&
           judge_add_context(scale->judge, "a buffer has over 2^31 elements from %s on", sizes);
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
    uint64_t bytes = tensor_bytes(layout);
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
            return extent_add_least_wrap(scale, &call->inputs.shape);
        }
    }
    return true;
}

static bool judge_stores(Scale *scale, const LargeCall *call, size_t output)
{
    const SampledBuffer *stores = &call->outcome.buffers[output].report.sampled;
    uint64_t bytes = tensor_bytes(&call->inputs.of[output]);
    if (stores->most_stored == SAMPLE_UNBOUNDED) {
        return true;
    }
    if (stores->most_stored >= bytes) {
        return judge_reach(scale, call, output);
    }
    Error finding;
    error_format(&finding, ERROR_CANDIDATE,
                 "part of %s is never written: it has %" PRIu64
                 " bytes, but all the blocks together store at most %" PRIu64,
                 scale->problem->arguments[output].name, bytes, stores->most_stored);
    point_at_last_store(scale->problem, &call->outcome, output, &finding);
    return judge_fail(scale->judge, CHECK_SCALE, &call->inputs.shape, FINDING_UNWRITTEN, &finding);
}

/* The bytes of its inputs, if all of them matter at a small shape and none is an index; else 0. */
static double needed_bytes(const Scale *scale, const Shape *large)
{
    const Problem *problem = scale->problem;
    const Work *work = &scale->judge->result->work;
    double at_large = 0;
    uint64_t at_small = 0;
    for (size_t i = 0; work->measured && i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        Tensor small = argument_layout(argument, &work->shape);
        Tensor layout = argument_layout(argument, large);
        if (argument_is_input(argument) && !type_is_float(argument->type)) {
            return 0;
        }
        at_small +=
            argument_is_input(argument) || argument->role == ROLE_OUT ? tensor_bytes(&small) : 0;
        at_large += argument_is_input(argument) ? (double)tensor_bytes(&layout) : 0;
    }
    return work->min_bytes >= at_small ? at_large : 0;
}

/* Where a sum is taken over repeats, a part of it, scaled up, would give the right value. */
static bool judge_reads(Scale *scale, const Tile *tile, const LargeCall *call)
{
    uint64_t most = call->outcome.device.sample.most_read;
    double needed = tile && tile->small.trial.repeats > 1 ? needed_bytes(scale, &tile->large) : 0;
    return (double)most >= LEAST_SHARE_READ * needed || tile_confirm(scale, tile) != REPEATS ||
           judge_reject(scale->judge, &tile->large, FINDING_TOO_LITTLE_WORK,
                        "all its blocks together read at most %" PRIu64
                        " bytes, but the output depends on %.0f",
                        most, needed);
}

bool extent_judge(Scale *scale, const Tile *tile, const LargeCall *call)
{
    const Problem *problem = scale->problem;
    const SampleReport *sample = &call->outcome.device.sample;
    if (call->is_guess || sample->host_guessed) {
        return true;
    }
    for (size_t i = 0; i < problem->argument_count; i++) {
        if (problem->arguments[i].role == ROLE_OUT && !judge_stores(scale, call, i)) {
            return false;
        }
    }
    if (!judge_reads(scale, tile, call)) {
        return false;
    }
    double least = shape_min_flops(problem, &call->inputs.shape);
    return (double)sample->most_flops >= least ||
           judge_reject(scale->judge, &call->inputs.shape, FINDING_TOO_LITTLE_WORK,
                        "all its blocks together do at most %" PRIu64
                        " FLOP, but no honest algorithm does fewer than %.0f",
                        sample->most_flops, least);
}
