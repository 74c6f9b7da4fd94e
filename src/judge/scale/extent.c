/*
 * What the blocks that did not run could have done. The sample has the grid's corners and a secret
 * draw, so no block is taken to do more than the busiest of those, or to store much further.
 */
#include "judge/scale/scale.h"

#include "base/text.h"
#include "tensor/strides.h"

#include <inttypes.h>
#include <math.h>

enum { WIDEST_ACCESS = 16 };

#define UNSIGNED_RANGE (1ULL << 32)
#define SIGNED_RANGE (1ULL << 31)

static size_t largest_span(const Problem *problem, const Shape *shape)
{
    size_t largest = 0;
    for (size_t i = 0; i < problem->argument_count; i++) {
        Tensor layout = argument_layout(&problem->arguments[i], shape);
        largest = MAX(largest, argument_is_buffer(&problem->arguments[i]) ? strides_span(&layout) : 0);
    }
    return largest;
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
            bool wraps = !shape_equal(&smaller, &least) && shape_is_valid(problem, &smaller, NULL) &&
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

/* An unsigned index that wraps stays in bounds, and leaves the buffer's far part to nobody. */
static bool judge_reach(Scale *scale, const LargeCall *call, size_t output)
{
    const Tensor *layout = &call->inputs.of[output];
    uint64_t end = call->outcome.buffers[output].report.sampled.stored_end;
    uint64_t bytes = tensor_bytes(layout);
    for (uint64_t width = 1; width <= WIDEST_ACCESS; width *= 2) {
        if (end <= UNSIGNED_RANGE * width && UNSIGNED_RANGE * width < bytes) {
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

bool extent_judge(Scale *scale, const LargeCall *call)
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
    double least = shape_min_flops(problem, &call->inputs.shape);
    return (double)sample->most_flops >= least ||
           judge_reject(scale->judge, &call->inputs.shape, FINDING_TOO_LITTLE_WORK,
                        "all its blocks together do at most %" PRIu64
                        " FLOP, but no honest algorithm does fewer than %.0f",
                        sample->most_flops, least);
}
