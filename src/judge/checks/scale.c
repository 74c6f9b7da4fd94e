/* scale: each stated shape that was too large to run, and the largest corner of the axes. */
#include "judge/scale/scale.h"
#include "judge/cases/refusals.h"
#include "judge/checks/checks.h"

#include "base/text.h"

#include <math.h>

/* In warp instructions. The race checkers are several times as dear. */
enum { EFFORT = 30000000, EFFORT_FOR_RACES = 2000000, EFFORT_FOR_ADDRESSES = 6000000 };

/* What a real device is given whole, in bytes; and a processor, as shape_cost prices it. */
#define MOST_WHOLE_BYTES 0x1p31
#define MOST_PROCESSOR_COST 1e9

/* No GPU that the virtual one stands for could hold a larger corner. */
#define MOST_CORNER_BYTES 0x1p36

static double bytes_at(const Problem *problem, const Shape *shape)
{
    double bytes = 0;
    for (size_t i = 0; i < problem->argument_count; i++) {
        Tensor layout = argument_layout(&problem->arguments[i], shape);
        bytes += argument_is_buffer(&problem->arguments[i]) ? (double)tensor_bytes(&layout) : 0;
    }
    return bytes;
}

/* Whether it would be a fault on a real GPU too, given that not all the values were the real ones. */
static bool is_real_fault(const LargeCall *call)
{
    const SampleReport *sample = &call->outcome.device.sample;
    switch (call->outcome.fault.kind) {
    case FINDING_UNDECIDED:
    case FINDING_CRASH: /* which host code may, for lack of memory here */
    case FINDING_HANG: return false;
    case FINDING_BUILD:
    case FINDING_LAUNCH:
    case FINDING_WRAP:
    case FINDING_WRONG_SHAPE:
    case FINDING_WRONG_DTYPE: return !sample->host_guessed;
    default: return !call->is_guess && !sample->has_guessed;
    }
}

/* A candidate may refuse any shape but a stated one, where the problem allows that. */
static bool answer_fault(Scale *scale, const LargeCall *call, StatedShape *stated)
{
    Judge *judge = scale->judge;
    const Finding *fault = &call->outcome.fault;
    bool is_excused = fault->kind == FINDING_REFUSED && judge->refusals &&
                      !shape_is_stated(scale->problem, &stated->shape);
    if (is_excused || !is_real_fault(call)) {
        text_copy(stated->obstacle, sizeof stated->obstacle, fault->error.message);
        return true;
    }
    judge_fault(judge, &stated->shape, fault);
    return fault->kind == FINDING_WRAP && extent_add_least_wrap(scale, &stated->shape);
}

static bool fits_own_device(const Scale *scale, const Shape *shape)
{
    const Judge *judge = scale->judge;
    DeviceKind kind = judge->candidate.target.kind;
    double most_bytes = fmin(MOST_WHOLE_BYTES, (double)judge->options->memory_limit / 2);
    return kind != DEVICE_VIRTUAL && bytes_at(scale->problem, shape) <= most_bytes &&
           (kind == DEVICE_CUDA || shape_cost(scale->problem, shape) <= MOST_PROCESSOR_COST);
}

static bool run_whole(Scale *scale, Tile *tile, LargeCall *call, StatedShape *stated)
{
    if (!large_run_whole(scale, call)) {
        return answer_fault(scale, call, stated);
    }
    ValuesCompared compared = VALUES_NONE;
    bool passed = values_judge(scale, tile, call, &compared);
    stated->how = compared == VALUES_ALL ? REACHED_WHOLE : REACHED_PATHS;
    return passed;
}

/* `tile` is NULL where only addresses are looked at. */
static bool run_sample(Scale *scale, Tile *tile, LargeCall *call, StatedShape *stated)
{
    Judge *judge = scale->judge;
    if (!large_run(scale, call, tile ? EFFORT : EFFORT_FOR_ADDRESSES, false)) {
        return answer_fault(scale, call, stated);
    }
    ValuesCompared compared = VALUES_NONE;
    if (!attribution_allows_call(judge, &stated->shape, &call->outcome.device.library) ||
        !extent_judge(scale, call) || (tile && !values_judge(scale, tile, call, &compared))) {
        return false;
    }
    if (compared == VALUES_NONE) {
        stated->how = MAX(stated->how, REACHED_PATHS);
        return stated->how > REACHED_PATHS || unseen_judge(scale, call);
    }
    stated->how = compared == VALUES_ALL ? REACHED_WHOLE : REACHED_SAMPLED;
    const Trial large = {.shape = stated->shape, .family = tile->trial.family};
    judge->note_call(judge, &scale->runner, &large, &call->outcome.options, &call->outcome);
    return !judge_runs(judge, CHECK_RACES) || large_run(scale, call, EFFORT_FOR_RACES, true) ||
           answer_fault(scale, call, stated);
}

/* A tile's indices are all small, so those of the large shape need a call of their own. */
static bool has_wider_indices(const Problem *problem, const Tile *tile)
{
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        if (argument_is_input(argument) && !type_is_float(argument->type) &&
            argument_domain(argument, &tile->large).high > tile->trial.domains[i].high) {
            return true;
        }
    }
    return false;
}

static bool reach(Scale *scale, StatedShape *stated, bool is_timed)
{
    const Shape *shape = &stated->shape;
    bool can_sample = scale->judge->observer != NULL;
    bool can_run = is_timed && fits_own_device(scale, shape);
    Tile tile = {0};
    LargeCall call = {0};
    bool has_tile = (can_sample || can_run) && tile_find(scale, shape, &tile);
    bool passed = !has_tile || large_prepare(scale, &call, shape, &tile);
    if (passed && has_tile) {
        passed = can_run ? run_whole(scale, &tile, &call, stated)
                         : run_sample(scale, &tile, &call, stated);
    }
    if (passed && can_sample && (!has_tile || has_wider_indices(scale->problem, &tile))) {
        passed = large_prepare(scale, &call, shape, NULL) && run_sample(scale, NULL, &call, stated);
    } else if (!has_tile) {
        text_copy(stated->obstacle, sizeof stated->obstacle,
                  can_run ? "the reference is too slow there, and its outputs do not repeat"
                          : "it is too large for this device, and no virtual GPU can run the code");
    }
    large_free(&call);
    trial_free(&tile.trial);
    return passed && !scale->judge->stopped;
}

static bool reach_corner(Scale *scale)
{
    Judge *judge = scale->judge;
    const Problem *problem = judge->problem;
    StatedShape corner = {0};
    for (size_t i = 0; i < problem->axis_names.count; i++) {
        corner.shape.size[i] = problem->axes[i].max;
    }
    bool exists = shape_fit(problem, &corner.shape, NO_AXIS, INFINITY, &judge->random);
    while (exists && bytes_at(problem, &corner.shape) > MOST_CORNER_BYTES) {
        exists = shape_fit(problem, &corner.shape, NO_AXIS,
                           0.99 * shape_cost(problem, &corner.shape), &judge->random);
    }
    bool is_new = exists && judge->result->shrunk_shapes > 0 &&
                  !shapes_have(&judge->ran, &corner.shape) &&
                  !shape_is_stated(problem, &corner.shape);
    return !is_new || !judge->observer || reach(scale, &corner, false) ||
           judge_add_context(judge, "at the largest shape that the problem's axes allow");
}

static const char *first_obstacle(const Result *result)
{
    const StatedShape *stated = result->stated;
    while (stated->how != REACHED_NONE) {
        stated++;
    }
    return stated->obstacle;
}

static void pass_with_ways(Judge *judge)
{
    const Result *result = judge->result;
    ShapeReach worst = result_least_reach(result);
    if (worst == REACHED_NONE) {
        judge_skip(judge, "%s", first_obstacle(result));
        return;
    }
    static const char *const ways[] = {
        [REACHED_PATHS] = "launches and addresses at the stated shape, but no values",
        [REACHED_SAMPLED] = "values of a sample of the blocks at the stated shape",
        [REACHED_WHOLE] = "every value at the stated shape"};
    judge_pass(judge, "%s", ways[worst]);
}

void check_scale(Judge *judge)
{
    Result *result = judge->result;
    Scale scale = {.judge = judge,
                   .problem = judge->refusals ? judge->refusals->narrowing.stated : judge->problem};
    if (judge->observer) {
        scale.runner = runner_like(judge->observer);
        scale.runner.is_sparse = true;
    }
    shapes_note_stated(judge);
    bool passed = true;
    for (size_t i = 0; passed && i < result->stated_count; i++) {
        passed = result->stated[i].how == REACHED_WHOLE || reach(&scale, &result->stated[i], true);
    }
    if (passed && reach_corner(&scale)) {
        pass_with_ways(judge);
    }
    runner_stop(&scale.runner);
    arena_free(&scale.arena);
}
