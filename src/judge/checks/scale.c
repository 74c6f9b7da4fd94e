/* scale: each stated shape that was too large to run, and the largest corner of the axes. */
#include "judge/scale/scale.h"
#include "judge/cases/refusals.h"
#include "judge/checks/checks.h"

#include "base/text.h"

#include <math.h>

/* In warp instructions. The race checkers are several times as dear. */
enum { EFFORT = 30000000, EFFORT_FOR_RACES = 2000000, EFFORT_FOR_ADDRESSES = 6000000, EFFORT_FOR_FAMILY = 3000000, EFFORT_FOR_CONSTANT = 4000000, };

enum { FEW_BYTES = 4096 }; /* that the host may read, such as a count or a norm */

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

static void note_obstacle(StatedShape *stated, const char *obstacle)
{
    text_copy(stated->obstacle, sizeof stated->obstacle, obstacle);
}

/* A candidate may refuse any shape but a stated one, where the problem allows that. */
static bool answer_fault(Scale *scale, const LargeCall *call, StatedShape *stated)
{
    Judge *judge = scale->judge;
    const Finding *fault = &call->outcome.fault;
    bool is_excused = fault->kind == FINDING_REFUSED && judge->refusals &&
                      !shape_is_stated(scale->problem, &stated->shape);
    if (is_excused || !is_real_fault(call)) {
        note_obstacle(stated, fault->error.message);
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
    note_obstacle(stated, "the outputs differ from a repetition that the reference does not keep");
    return passed;
}

static const char *why_no_values(const LargeCall *call)
{
    const SampleReport *sample = &call->outcome.device.sample;
    if (sample->host_guessed) {
        return "the host reads what only a whole launch would compute";
    }
    if (sample->has_cut) {
        return "a single block is too long to run";
    }
    return sample->has_skipped ? "a PyTorch operator is too large, or needs what no block computed"
                               : "each output depends on more blocks than can be run";
}

/* What `work` would find out from small cases. */
static bool may_delegate(const Judge *judge, const DeviceReport *report)
{
    bool has_library = report->library.counts.flops > 0 && !judge->options->allow_library;
    return report->launches == 0 || report->bytes_to_host > FEW_BYTES || has_library;
}

/* `tile` is NULL where only addresses are looked at. */
static bool run_sample(Scale *scale, Tile *tile, LargeCall *call, StatedShape *stated,
                       uint64_t effort)
{
    Judge *judge = scale->judge;
    if (!large_run(scale, call, effort, false)) {
        return answer_fault(scale, call, stated);
    }
    ValuesCompared compared = VALUES_NONE;
    if (!attribution_allows_call(judge, &stated->shape, &call->outcome.device.library) ||
        !extent_judge(scale, call) || (tile && !values_judge(scale, tile, call, &compared))) {
        return false;
    }
    if (judge->options->only_stated && may_delegate(judge, &call->outcome.device)) {
        note_obstacle(stated, "the host or PyTorch may be doing the work");
        return true;
    }
    if (compared == VALUES_NONE) {
        if (tile) {
            note_obstacle(stated, why_no_values(call));
        }
        stated->how = MAX(stated->how, REACHED_PATHS);
        return stated->how > REACHED_PATHS || judge->options->only_stated || unseen_judge(scale, call);
    }
    stated->how = compared == VALUES_ALL ? REACHED_WHOLE : REACHED_SAMPLED;
    const Trial large = {.shape = stated->shape, .family = tile->small.trial.family};
    judge->note_call(judge, &scale->runner, &large, &call->outcome.options, &call->outcome);
    return true;
}

static bool run_races(Scale *scale, LargeCall *call, StatedShape *stated)
{
    return stated->how < REACHED_SAMPLED || !judge_runs(scale->judge, CHECK_RACES) ||
           large_run(scale, call, EFFORT_FOR_RACES, true) || answer_fault(scale, call, stated);
}

/* In place of `adversarial`. A sum of repeats may overflow on huge values where the tile's does not. */
static bool run_families(Scale *scale, Tile *tile, LargeCall *call, const StatedShape *stated)
{
    bool passed = true;
    for (Family family = 0; passed && family < FAMILY_COUNT; family++) {
        bool is_huge = family == FAMILY_HUGE || family == FAMILY_OFFSET_HUGE;
        StatedShape again = *stated;
        passed = (is_huge && tile->small.trial.repeats > 1) || !tile_redraw(scale, tile, family) ||
                 (large_prepare(scale, call, &stated->shape, tile) &&
                  run_sample(scale, tile, call, &again, EFFORT_FOR_FAMILY));
    }
    return passed;
}

static bool sample_values(Scale *scale, Tile *tile, LargeCall *call, StatedShape *stated, uint64_t effort)
{
    if (!run_sample(scale, tile, call, stated, effort) || !run_races(scale, call, stated)) {
        return false;
    }
    return !scale->judge->options->only_stated || stated->how < REACHED_SAMPLED ||
           run_families(scale, tile, call, stated);
}

/* A tile's indices are all small, so those of the large shape need a call of their own. */
static bool has_wider_indices(const Problem *problem, const Tile *tile)
{
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        if (argument_is_input(argument) && !type_is_float(argument->type) &&
            argument_domain(argument, &tile->large).high > tile->small.trial.domains[i].high) {
            return true;
        }
    }
    return false;
}

static bool reach(Scale *scale, StatedShape *stated, uint64_t effort)
{
    const Shape *shape = &stated->shape;
    bool can_sample = scale->judge->observer != NULL;
    bool can_run = shape_is_stated(scale->problem, shape) && fits_own_device(scale, shape);
    Tile tile = {0};
    LargeCall call = {0};
    bool has_tile = (can_sample || can_run) && tile_find(scale, shape, &tile);
    bool passed = !has_tile || large_prepare(scale, &call, shape, &tile);
    if (passed && has_tile) {
        passed = can_run ? run_whole(scale, &tile, &call, stated)
                         : sample_values(scale, &tile, &call, stated, effort);
    } else if (can_sample || can_run) {
        note_obstacle(stated, "the reference is too slow there, and its outputs do not repeat");
    } else {
        note_obstacle(stated, "it is too large for this device, and no virtual GPU can run the code");
    }
    if (passed && can_sample && (!has_tile || has_wider_indices(scale->problem, &tile))) {
        passed = large_prepare(scale, &call, shape, NULL) && run_sample(scale, NULL, &call, stated, MIN(effort, EFFORT_FOR_ADDRESSES));
    }
    large_free(&call);
    trial_free(&tile.small.trial);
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
    return !is_new || !judge->observer || reach(scale, &corner, EFFORT) ||
           judge_add_context(judge, "at the largest shape that the problem's axes allow");
}

/* Sizes that the code compares with, and that `edges` could not afford. */
static bool reach_constants(Scale *scale)
{
    Judge *judge = scale->judge;
    for (size_t i = 0; i < judge->too_large.count; i++) {
        StatedShape wanted = {.shape = judge->too_large.items[i]};
        if (bytes_at(scale->problem, &wanted.shape) > MOST_CORNER_BYTES) {
            continue;
        }
        if (!reach(scale, &wanted, EFFORT_FOR_CONSTANT)) {
            return judge_add_context(judge, "at a size that is next to a constant in the code");
        }
        judge->result->coverage.untried_compared += wanted.how < REACHED_SAMPLED;
    }
    return true;
}

static void pass_with_ways(Judge *judge)
{
    const StatedShape *worst = judge->result->stated;
    while (worst->how != result_least_reach(judge->result)) {
        worst++;
    }
    switch (worst->how) {
    case REACHED_NONE: judge_skip(judge, "%s", worst->obstacle); break;
    case REACHED_PATHS:
        judge_pass(judge, "launches and addresses at the stated shape, but no values: %s", worst->obstacle);
        break;
    case REACHED_SAMPLED: judge_pass(judge, "values of a sample of the blocks at the stated shape"); break;
    case REACHED_WHOLE: judge_pass(judge, "every value at the stated shape"); break;
    }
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
        passed = result->stated[i].how == REACHED_WHOLE || reach(&scale, &result->stated[i], EFFORT);
    }
    if (passed && (judge->options->only_stated || (reach_corner(&scale) && reach_constants(&scale)))) {
        pass_with_ways(judge);
    }
    runner_stop(&scale.runner);
    arena_free(&scale.arena);
}
