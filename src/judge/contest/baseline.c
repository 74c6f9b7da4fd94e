/* What the candidate is timed against. */
#include "judge/contest/contest.h"

#include "base/text.h"
#include "problem/launch.h"
#include "source/prototype.h"

#include <stdlib.h>

const Problem *baseline_problem(Arena *arena, const Problem *given, const char *baseline)
{
    Problem *problem = ARENA_NEW(arena, Problem, 1);
    *problem = *given;
    problem->recipe = baseline ? problem->baseline_recipe : problem->reference_recipe;
    /* A flag such as --use_fast_math must not be a head start. */
    problem->recipe.flags = problem->baseline_recipe.flags;
    if (baseline && !problem->has_baseline_call && problem->recipe.call.text &&
        !path_is_python(baseline) && prototype_replaces_call(problem, baseline)) {
        problem->recipe.call = (EntryCall){0};
    }
    return problem;
}

/* A baseline that is wrong proves nothing by being slow. */
static bool vet_baseline(Judge *judge, const Problem *problem, const char *baseline)
{
    const char *name = problem->recipe.label ? problem->recipe.label : baseline;
    VerifyOptions options = judge_nested_options(judge);
    options.candidate = baseline;
    options.target = judge->result->target;
    options.allow_library = options.is_forward_only = true;
    Result *result = allocate_zeroed(sizeof *result);
    Error error;
    bool verified = judge->verify(problem, &options, result, &error);
    if (verified && result->verdict == VERDICT_REJECTED) {
        judge->result->baseline_rejected = true;
        error = result->checks[result->failed].finding;
        error.kind = ERROR_INPUT;
        error_prefix(&error, "the baseline %s fails %s: ", name, check_name(result->failed));
    } else if (verified && result->verdict == VERDICT_UNDECIDED && !options.only) {
        error = result->undecided;
        error_prefix(&error, "the baseline %s: ", name);
    }
    free(result);
    return error.kind == ERROR_NONE || judge_stop(judge, &error);
}

/* A PyTorch reference follows its tensors to any device that a Python candidate has. */
static bool reference_runs_beside(Judge *judge)
{
    const Runner *reference = &oracle_reference(&judge->oracle)->runner;
    DeviceKind kind = judge->candidate.target.kind;
    return reference->target.kind == kind ||
           (reference->target.kind == DEVICE_VIRTUAL && kind == DEVICE_CUDA) ||
           (reference->python && !reference->python->wants_arrays && judge->candidate.python);
}

bool contest_prepare_baseline(Contest *contest)
{
    Judge *judge = contest->judge;
    const char *baseline =
        judge->options->baseline ? judge->options->baseline : judge->problem->baseline;
    Language language = LANGUAGE_C;
    Error error;
    /* A problem's own baseline may be meant for the other kind of device. */
    if (!judge->options->baseline && baseline && language_of(baseline, &language, &error) &&
        !device_runs(judge->candidate.target.kind, language)) {
        baseline = NULL;
    }
    if (!baseline && !reference_runs_beside(judge)) {
        judge_skip(judge, "no baseline runs on this device; give one with --baseline");
        return false;
    }
    const Problem *problem =
        baseline_problem(&contest->baseline_build.arena, judge->problem, baseline);
    bool is_plain_reference =
        !baseline && problem->recipe.flags.count == problem->reference_recipe.flags.count;
    baseline = baseline ? baseline : judge->problem->reference;
    if (!is_plain_reference && !vet_baseline(judge, problem, baseline)) {
        return false;
    }
    text_copy(judge->result->speed.baseline, sizeof judge->result->speed.baseline,
              problem->recipe.label ? problem->recipe.label : baseline);
    if (!build_start(&contest->baseline_build, baseline, &problem->recipe, &judge->candidate.target,
                     &error) ||
        !build_finish(&contest->baseline_build, &error)) {
        return judge_stop(judge, &error);
    }
    contest->models[SIDE_BASELINE] = contest->models[SIDE_CANDIDATE] =
        runner_like(&judge->candidate);
    contest->models[SIDE_BASELINE].problem = problem;
    contest->models[SIDE_BASELINE].library = contest->baseline_build.binary;
    contest->models[SIDE_BASELINE].python = contest->baseline_build.python;
    if (!launches_read(&contest->baseline_build.arena, judge->problem, baseline,
                       &contest->models[SIDE_BASELINE].launches, &error)) {
        return judge_stop(judge, &error);
    }
    contest->models[SIDE_CONTROL] = contest->models[SIDE_BASELINE];
    return true;
}
