#include "judge/profile/needs.h"

#include "judge/verify.h"
#include "problem/shape.h"

#include <math.h>

typedef struct {
    double inputs;
    double outputs;
    bool has_indices; /* which may pick any share of another input */
} Sizes;

static Sizes sizes_at(const Problem *problem, const Shape *shape)
{
    Sizes sizes = {0};
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        Tensor layout = argument_layout(argument, shape);
        double bytes = argument_is_buffer(argument) ? (double)tensor_device_bytes(&layout) : 0;
        sizes.inputs += argument_is_input(argument) ? bytes : 0;
        sizes.outputs += argument->role == ROLE_OUT ? bytes : 0;
        sizes.has_indices |=
            argument_is_input(argument) && !type_is_float(argument->type) &&
            (argument->within[0] || argument->distribution == DISTRIBUTION_OFFSETS ||
             problem->generator || problem->prepare);
    }
    return sizes;
}

void needs_note_stated(const Problem *problem, const Shape *shape, CallCounts *counts)
{
    Sizes sizes = sizes_at(problem, shape);
    counts->min_flops = shape_min_flops(problem, shape);
    counts->input_bytes = counts->needed_bytes = sizes.inputs;
    counts->output_bytes = sizes.outputs;
}

/* A part of the inputs, such as a diagonal or some rows, may grow only as the outputs do. */
static double scale_up(const Work *work, Sizes small, Sizes large)
{
    double read = fmax((double)work->min_bytes - small.outputs, (double)work->kernels.bytes_read);
    if (read >= small.inputs && !large.has_indices) {
        return large.inputs;
    }
    double growth =
        fmin(large.inputs / fmax(small.inputs, 1), fmax(large.outputs, 1) / fmax(small.outputs, 1));
    return fmin(read, small.inputs) * growth;
}

double needs_find_bytes(Arena *arena, const Problem *problem, const VerifyOptions *options,
                        const Shape *shape)
{
    VerifyOptions own = *options;
    own.baseline = NULL;
    own.only = 1U << CHECK_BUILD | 1U << CHECK_WORK;
    own.allow_library = own.no_shrink = true;
    own.lines = NULL;
    Result *result = ARENA_NEW(arena, Result, 1);
    Sizes large = sizes_at(problem, shape);
    if (!verify(problem, &own, result, &(Error){0}) || !result->work.measured ||
        result->checks[CHECK_WORK].status != CHECK_PASSED) {
        return large.has_indices && options->only_stated ? 0 : large.inputs;
    }
    return scale_up(&result->work, sizes_at(problem, &result->work.shape), large);
}
