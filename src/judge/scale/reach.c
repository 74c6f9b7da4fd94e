/* Reaching one large shape in the best way that it allows, and saying which that was. */
#include "judge/cases/refusals.h"
#include "judge/scale/scale.h"
#include "judge/sweep/sweep.h"

#include "base/text.h"

#include <math.h>

/* In warp instructions. The race checkers are several times as dear. */
enum {
    EFFORT_FOR_RACES = 2000000,
    EFFORT_FOR_ADDRESSES = 6000000,
    EFFORT_FOR_FAMILY = 2000000,
    EFFORT_FOR_ALL = 160000000,
};

#define MOST_SPARSE_BYTES 1.2e9 /* of a shape that the virtual GPU runs whole after all */

enum { FEW_BYTES = 4096 }; /* that the host may read, such as a count or a norm */

/* What a real device is given whole, in bytes; and a processor, as shape_cost prices it. */
#define MOST_WHOLE_BYTES 0x1p31
#define MOST_PROCESSOR_COST 1e9

double scale_bytes_at(const Problem *problem, const Shape *shape)
{
    double bytes = 0;
    for (size_t i = 0; i < problem->argument_count; i++) {
        Tensor layout = argument_layout(&problem->arguments[i], shape);
        bytes += argument_is_buffer(&problem->arguments[i]) ? (double)tensor_bytes(&layout) : 0;
    }
    return bytes;
}

bool scale_fits_whole(const Problem *problem, const Shape *shape)
{
    return scale_bytes_at(problem, shape) <= MOST_SPARSE_BYTES;
}

/* Whether it would be a fault on a real GPU too, given that not all the values were the real ones.
 */
static bool is_real_fault(const LargeCall *call)
{
    const SampleReport *sample = &call->outcome.device.sample;
    switch (call->outcome.fault.kind) {
    case FINDING_UNDECIDED:
    case FINDING_CRASH: /* which host code may, for lack of memory here */
    case FINDING_HANG: return false;
    case FINDING_BUILD:
    case FINDING_LAUNCH:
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
    return kind != DEVICE_VIRTUAL && scale_bytes_at(scale->problem, shape) <= most_bytes &&
           (kind == DEVICE_CUDA || shape_cost(scale->problem, shape) <= MOST_PROCESSOR_COST);
}

static bool run_whole(Scale *scale, Tile *tile, LargeCall *call, StatedShape *stated)
{
    if (!large_run_whole(scale, call)) {
        return answer_fault(scale, call, stated);
    }
    ValuesCompared compared = VALUES_NONE;
    bool passed = values_judge(scale, tile, call, &compared);
    if (compared != VALUES_UNCONFIRMED) {
        stated->how = compared == VALUES_ALL ? REACHED_WHOLE : REACHED_PATHS;
    }
    note_obstacle(stated, "values there look wrong, but the reference is too slow to prove it");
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

/* Code that has run only here must run at a shape where its values can be compared. */
static bool settle_without_values(Scale *scale, const LargeCall *call, StatedShape *stated,
                                  ValuesCompared compared)
{
    Judge *judge = scale->judge;
    if (stated->how > REACHED_PATHS) {
        return true;
    }
    if (!unseen_judge(scale, call)) {
        return false;
    }
    bool is_suspect =
        compared == VALUES_UNCONFIRMED ||
        (compared == VALUES_UNFINISHED && sweep_has_unseen(judge, &scale->runner, &call->outcome));
    if (is_suspect) {
        note_obstacle(stated, "values there look wrong, but a sample cannot prove it");
    }
    stated->how = is_suspect ? REACHED_NONE : REACHED_PATHS;
    return true;
}

/* Code counts as checked only if all that it computed has led to values that would show a fault. */
static bool settle_with_values(Scale *scale, const Tile *tile, const LargeCall *call,
                               StatedShape *stated, ValuesCompared compared)
{
    Judge *judge = scale->judge;
    const SampleReport *sample = &call->outcome.device.sample;
    stated->how = compared == VALUES_ALL && !tile->is_coarse ? REACHED_WHOLE : REACHED_SAMPLED;
    if (!unseen_judge(scale, call)) {
        return false;
    }
    if (!judge->options->only_stated &&
        (tile->is_coarse || sample->has_dropped || sample->has_guessed)) {
        return true;
    }
    const Trial large = {.shape = stated->shape, .family = tile->small.trial.family};
    judge->note_call(judge, &scale->runner, &large, &call->outcome.options, &call->outcome);
    return true;
}

/* Where a sample gives no values, or new code is to be tried, all the blocks may yet be affordable.
 */
static bool is_worth_all(const Scale *scale, const LargeCall *call, ValuesCompared compared)
{
    const SampleReport *sample = &call->outcome.device.sample;
    bool is_wanted = scale->is_witness || (compared <= VALUES_NONE &&
                                           shape_is_stated(scale->problem, &call->inputs.shape));
    return is_wanted && sample->has_partial && sample->whole_effort <= EFFORT_FOR_ALL * 3ULL / 4 &&
           scale_fits_whole(scale->problem, &call->inputs.shape);
}

static bool judge_sample(Scale *scale, Tile *tile, const LargeCall *call, ValuesCompared *compared)
{
    *compared = VALUES_NONE;
    return attribution_allows_call(scale->judge, &call->inputs.shape,
                                   &call->outcome.device.library) &&
           extent_judge(scale, tile, call) && (!tile || values_judge(scale, tile, call, compared));
}

/* `tile` is NULL where only addresses are looked at. */
static bool run_sample(Scale *scale, Tile *tile, LargeCall *call, StatedShape *stated,
                       uint64_t effort)
{
    Judge *judge = scale->judge;
    ValuesCompared compared = VALUES_NONE;
    do {
        if (!large_run(scale, call, effort, false)) {
            return answer_fault(scale, call, stated);
        }
        if (!judge_sample(scale, tile, call, &compared)) {
            return false;
        }
        effort =
            effort < EFFORT_FOR_ALL && tile && stated->how < REACHED_SAMPLED ? EFFORT_FOR_ALL : 0;
    } while (effort > 0 && is_worth_all(scale, call, compared));
    if (judge->options->only_stated && may_delegate(judge, &call->outcome.device)) {
        note_obstacle(stated, "the host or PyTorch may be doing the work");
        return true;
    }
    if (!tile) {
        return settle_without_values(scale, call, stated, compared);
    }
    bool hides_wrap = tile->is_coarse && extent_exceeds_32_bits(scale->problem, &stated->shape);
    if (compared > VALUES_NONE && !hides_wrap) {
        return settle_with_values(scale, tile, call, stated, compared);
    }
    note_obstacle(stated, compared > VALUES_NONE
                              ? "its inputs can repeat only in a way that hides a 32-bit wrap"
                              : why_no_values(call));
    return settle_without_values(scale, call, stated, compared);
}

static bool run_races(Scale *scale, LargeCall *call, StatedShape *stated)
{
    return stated->how < REACHED_SAMPLED || !judge_runs(scale->judge, CHECK_RACES) ||
           large_run(scale, call, EFFORT_FOR_RACES, true) || answer_fault(scale, call, stated);
}

/* With other values, at a shape whose reach is settled. */
static bool run_again(Scale *scale, Tile *tile, LargeCall *call, StatedShape settled)
{
    return large_prepare(scale, call, &settled.shape, tile) &&
           run_sample(scale, tile, call, &settled, EFFORT_FOR_FAMILY);
}

/* A tile's indices are all small. */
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

static bool run_spread(Scale *scale, Tile *tile, LargeCall *call, const StatedShape *stated)
{
    tile->small.spreads = has_wider_indices(scale->problem, tile);
    bool passed = !tile->small.spreads || tile_confirm(scale, tile) != REPEATS ||
                  run_again(scale, tile, call, *stated);
    tile->small.spreads = false;
    return passed;
}

/*
 * A guard against overflow may be dropped only when large. With no small cases, every family stands
 * in for `adversarial`. But a sum of repeats may overflow on huge values where the tile's does not.
 */
static bool wants_family(const Scale *scale, const Tile *tile, Family family)
{
    const Trial *small = &tile->small.trial;
    if (scale->judge->options->only_stated) {
        return small->repeats <= 1 || (family != FAMILY_HUGE && family != FAMILY_OFFSET_HUGE);
    }
    Shape first = shape_timed(scale->problem);
    return (family == FAMILY_OFFSET || family == FAMILY_WIDE) && small->repeats <= 1 &&
           shape_equal(&tile->large, &first) &&
           shape_cost(scale->problem, &small->shape) <= COST_REPEATED;
}

static bool sample_values(Scale *scale, Tile *tile, LargeCall *call, StatedShape *stated,
                          uint64_t effort)
{
    bool passed = run_sample(scale, tile, call, stated, effort) && run_races(scale, call, stated);
    if (!passed || stated->how < REACHED_SAMPLED) {
        return passed;
    }
    passed = run_spread(scale, tile, call, stated);
    for (Family family = 0; passed && family < FAMILY_COUNT; family++) {
        passed = !wants_family(scale, tile, family) || !tile_redraw(scale, tile, family) ||
                 run_again(scale, tile, call, *stated);
    }
    return passed;
}

/* A size that is summed over has a tile only if it has divisors. One close by tells nearly as much.
 */
static bool reach_round_neighbour(Scale *scale, const Shape *shape, uint64_t effort)
{
    StatedShape round = {.shape = tile_round_shape(scale, shape, false)};
    return shape_equal(&round.shape, shape) || scale->judge->options->only_stated ||
           scale_reach(scale, &round, MIN(effort, EFFORT_FOR_ADDRESSES));
}

bool scale_reach(Scale *scale, StatedShape *stated, uint64_t effort)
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
        note_obstacle(stated,
                      "it is too large for this device, and no virtual GPU can run the code");
    }
    if (passed && can_sample && (!has_tile || has_wider_indices(scale->problem, &tile))) {
        passed = large_prepare(scale, &call, shape, NULL) &&
                 run_sample(scale, NULL, &call, stated, MIN(effort, EFFORT_FOR_ADDRESSES)) &&
                 (has_tile || reach_round_neighbour(scale, shape, effort));
    }
    large_free(&call);
    trial_free(&tile.small.trial);
    return passed && !scale->judge->stopped;
}
