/* One sampled call: what may be held against it, and how far it reaches its shape. */
#include "judge/cases/refusals.h"
#include "judge/scale/scale.h"

#include "base/text.h"

double scale_bytes_at(const Problem *problem, const Shape *shape)
{
    double bytes = 0;
    for (size_t i = 0; i < problem->argument_count; i++) {
        Tensor layout = argument_layout(&problem->arguments[i], shape);
        bytes +=
            argument_is_buffer(&problem->arguments[i]) ? (double)tensor_device_bytes(&layout) : 0;
    }
    return bytes;
}

bool sample_fits_whole(const Problem *problem, const Shape *shape)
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
    case FINDING_WRAP: return !sample->has_guessed; /* no value within its range explains one */
    default: return !call->is_guess && !sample->has_guessed;
    }
}

void sample_note_obstacle(StatedShape *stated, const char *obstacle)
{
    text_copy(stated->obstacle, sizeof stated->obstacle, obstacle);
}

/* A candidate may refuse any shape but a stated one, where the problem allows that. */
bool sample_answer_fault(Scale *scale, const LargeCall *call, StatedShape *stated)
{
    Judge *judge = scale->judge;
    const Finding *fault = &call->outcome.fault;
    bool is_excused = fault->kind == FINDING_REFUSED && judge->refusals &&
                      !shape_is_stated(scale->problem, &stated->shape);
    if (is_excused || !is_real_fault(call)) {
        sample_note_obstacle(stated, fault->error.message);
        return true;
    }
    judge_fault(judge, &stated->shape, fault);
    return fault->kind == FINDING_WRAP && wrap_find_least(scale, &stated->shape);
}

static const char *why_no_values(const Tile *tile, const LargeCall *call)
{
    if (tile->is_refuted) {
        return NO_TILE;
    }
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

/* Code that has run only here must run at a shape where its values can be compared. */
static bool settle_without_values(Scale *scale, const Tile *tile, const LargeCall *call,
                                  StatedShape *stated, ValuesCompared compared)
{
    if (stated->how > REACHED_PATHS) {
        return true;
    }
    bool has_unseen = false;
    if (!unseen_judge(scale, tile, call, &has_unseen)) {
        return false;
    }
    bool is_suspect =
        compared == VALUES_UNCONFIRMED || (compared == VALUES_UNFINISHED && has_unseen);
    if (is_suspect) {
        sample_note_obstacle(stated, "values there look wrong, but a sample cannot prove it");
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
    if (!unseen_judge(scale, tile, call, &(bool){0})) {
        return false;
    }
    if (tile->is_coarse || sample->has_dropped || sample->has_guessed) {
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
    return is_wanted && sample->has_partial &&
           (double)sample->whole_effort <= PLANNED_SHARE * (double)scale->most_effort &&
           sample_fits_whole(scale->problem, &call->inputs.shape);
}

static bool judge_sample(Scale *scale, Tile *tile, const LargeCall *call, ValuesCompared *compared)
{
    *compared = VALUES_NONE;
    return attribution_allows_sample(scale->judge, &call->inputs.shape, &call->outcome.device) &&
           extent_judge(scale, tile, call) && (!tile || values_judge(scale, tile, call, compared));
}

bool sample_run(Scale *scale, Tile *tile, LargeCall *call, StatedShape *stated, uint64_t effort)
{
    ValuesCompared compared = VALUES_NONE;
    do {
        if (!large_run(scale, call, effort, false)) {
            return sample_answer_fault(scale, call, stated);
        }
        if (!judge_sample(scale, tile, call, &compared)) {
            return false;
        }
        bool may_go_on = effort < scale->most_effort && tile && stated->how < REACHED_SAMPLED;
        effort = may_go_on ? scale->most_effort : 0;
    } while (effort > 0 && is_worth_all(scale, call, compared));
    if (!tile) {
        return settle_without_values(scale, tile, call, stated, compared);
    }
    bool hides_wrap = tile->is_coarse && extent_exceeds_32_bits(scale->problem, &stated->shape);
    if (compared > VALUES_NONE && !hides_wrap) {
        return settle_with_values(scale, tile, call, stated, compared);
    }
    sample_note_obstacle(stated,
                         compared > VALUES_NONE
                             ? "its inputs can repeat only in a way that hides a 32-bit wrap"
                             : why_no_values(tile, call));
    return settle_without_values(scale, tile, call, stated, compared);
}
