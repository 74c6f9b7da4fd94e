/*
 * The least shape at which a 32-bit index wraps. The index may be signed or not, and may count
 * bytes, elements or vectors, so its limit in bytes is some power of two from 2^31 on.
 */
#include "judge/scale/scale.h"

#include "tensor/strides.h"

#define LEAST_LIMIT (1ULL << 31)

static uint64_t bytes_of(const Problem *problem, const Shape *shape, size_t buffer)
{
    Tensor layout = argument_layout(&problem->arguments[buffer], shape);
    bool is_buffer = argument_is_buffer(&problem->arguments[buffer]);
    return is_buffer ? type_device_bytes(layout.type, strides_span(&layout)) : 0;
}

/* Shortens the first axis that the buffer grows with, and others only if that is not enough. */
static Shape least_beyond(const Problem *problem, const Shape *large, size_t buffer, uint64_t limit)
{
    Shape least = *large;
    for (size_t axis = 0; axis < problem->axis_names.count; axis++) {
        for (int64_t step = least.size[axis] / 2; step > 0;) {
            Shape smaller = least;
            smaller.size[axis] = axis_snap(&problem->axes[axis], least.size[axis] - step, false);
            bool exceeds = shape_is_valid(problem, &smaller, NULL) &&
                           bytes_of(problem, &smaller, buffer) > limit &&
                           bytes_of(problem, &smaller, buffer) < bytes_of(problem, &least, buffer);
            least = exceeds ? smaller : least;
            step = exceeds ? step : step / 2;
        }
        if (!shape_equal(&least, large) && bytes_of(problem, &least, buffer) <= limit + limit / 4) {
            break;
        }
    }
    return least;
}

bool wrap_add_least(Scale *scale, const Shape *large, size_t buffer, uint64_t limit)
{
    const Problem *problem = scale->problem;
    const Argument *argument = &problem->arguments[buffer];
    Shape least = least_beyond(problem, large, buffer, limit);
    char sizes[200];
    shape_describe(problem, &least, sizes, sizeof sizes);
    uint64_t elements = 2 * limit / type_device_bytes(argument->type, 2);
    bool counts_elements = elements == LEAST_LIMIT || elements == 2 * LEAST_LIMIT;
    return judge_add_context(scale->judge, "%s has over 2^%d %s from %s on", argument->name,
                             __builtin_ctzll(counts_elements ? elements : limit),
                             counts_elements ? "elements" : "bytes", sizes);
}

static bool wraps_at(Scale *scale, const Shape *shape)
{
    LargeCall call = {0};
    bool wraps = large_prepare(scale, &call, shape, NULL) &&
                 !large_run(scale, &call, EFFORT_FOR_ADDRESSES, false) &&
                 call.outcome.fault.kind == FINDING_WRAP;
    large_free(&call);
    return wraps;
}

/* Well above the next lower limit, so that drawn indices pass that one too. */
static bool wraps_below(Scale *scale, const Shape *large, size_t buffer, uint64_t limit)
{
    Shape shape = least_beyond(scale->problem, large, buffer, limit / 4 * 3);
    return bytes_of(scale->problem, &shape, buffer) <= limit && wraps_at(scale, &shape);
}

/* It goes by the largest buffer, and says nothing where that does not explain the wrap. */
bool wrap_find_least(Scale *scale, const Shape *large)
{
    const Problem *problem = scale->problem;
    size_t largest = 0;
    for (size_t i = 0; i < problem->argument_count; i++) {
        largest = bytes_of(problem, large, i) > bytes_of(problem, large, largest) ? i : largest;
    }
    uint64_t bytes = bytes_of(problem, large, largest);
    if (bytes <= LEAST_LIMIT || !wraps_at(scale, large)) {
        return false;
    }
    uint64_t limit = 1ULL << (63 - __builtin_clzll(bytes - 1));
    while (limit >= LEAST_LIMIT && wraps_below(scale, large, largest, limit)) {
        limit /= 2;
    }
    return limit >= LEAST_LIMIT && wrap_add_least(scale, large, largest, limit);
}
