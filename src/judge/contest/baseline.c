/* What the candidate is timed against. */
#include "judge/contest/contest.h"

#include "base/text.h"
#include "problem/launch.h"

#include <stdlib.h>

/* A baseline that is wrong proves nothing by being slow. */
static bool vet_baseline(Judge *judge, const char *baseline)
{
    VerifyOptions options = *judge->options;
    options.candidate = baseline;
    options.target = judge->result->target;
    options.no_time = true;
    options.keep_going = false;
    options.lines = NULL;
    options.plan = NULL;
    options.save_folder = NULL;
    options.progress = (Progress){0};
    Result *result = allocate_zeroed(sizeof *result);
    Error error;
    bool verified = verify(judge->problem, &options, result, &error);
    if (verified && result->verdict == VERDICT_REJECTED) {
        error = result->checks[result->failed].finding;
        error.kind = ERROR_INPUT;
        error_prefix(&error, "the baseline %s fails %s: ", baseline, check_name(result->failed));
    } else if (verified && result->verdict == VERDICT_UNDECIDED && !options.only) {
        error = result->undecided;
        error_prefix(&error, "the baseline %s: ", baseline);
    }
    free(result);
    return error.kind == ERROR_NONE || judge_stop(judge, &error);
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
    if (!baseline &&
        oracle_reference(&judge->oracle)->runner.target.kind != judge->candidate.target.kind) {
        judge_skip(judge, "no baseline runs on this device; give one with --baseline");
        return false;
    }
    if (baseline && !vet_baseline(judge, baseline)) {
        return false;
    }
    baseline = baseline ? baseline : judge->problem->reference;
    text_copy(judge->result->speed.baseline, sizeof judge->result->speed.baseline, baseline);
    if (!build_start(&contest->baseline_build, baseline, &judge->problem->recipe,
                     &judge->candidate.target, &error) ||
        !build_finish(&contest->baseline_build, &error)) {
        return judge_stop(judge, &error);
    }
    contest->models[SIDE_BASELINE] = contest->models[SIDE_CANDIDATE] =
        runner_like(&judge->candidate);
    contest->models[SIDE_BASELINE].library = contest->baseline_build.binary;
    if (!launches_read(&contest->baseline_build.arena, judge->problem, baseline,
                       &contest->models[SIDE_BASELINE].launches, &error)) {
        return judge_stop(judge, &error);
    }
    contest->models[SIDE_CONTROL] = contest->models[SIDE_BASELINE];
    return true;
}
