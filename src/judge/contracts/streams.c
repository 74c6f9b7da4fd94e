/*
 * In every call, the virtual GPU holds a candidate that has a stream to the order of that stream
 * (vgpu/device/caller.c). On the default stream that misses work which is simply launched there, so
 * these calls are made in another.
 */
#include "judge/contracts/contracts.h"

#include "base/text.h"

/* Code that never launches in the caller's stream was written for the default one alone. */
static bool knows_only_default_stream(const Attempt *attempt)
{
    return attempt->difference.kind == FINDING_STREAM_ORDER &&
           attempt->outcome.device.launches_in_callers_stream == 0;
}

static bool blame(Judge *judge, Attempt *attempt, Trial *trial)
{
    Error *finding = &attempt->difference.finding;
    bool may_be_excused = knows_only_default_stream(attempt);
    bool rejects = !may_be_excused || !judge->problem->allows_default_stream;
    text_append(finding->message, sizeof finding->message,
                "\nwhen it is called in a stream that is not the default%s",
                may_be_excused && rejects ? "; if no caller does so, --declare default_stream=warn"
                                          : "");
    return attempt_blame(judge, attempt, trial, attempt->difference.kind, rejects);
}

static bool try_in_side_stream(Judge *judge, Trial *trial, bool observed, bool *is_right)
{
    Attempt attempt = {.runner = judge->observer,
                       .options = judge_call_options(judge, &trial->shape)};
    attempt.options.observed = observed;
    attempt.options.in_side_stream = true;
    Comparison comparison = attempt_run(judge, &attempt, trial);
    bool passed = comparison != COMPARED_NOTHING;
    *is_right = passed && comparison != COMPARED_WRONG;
    if (comparison == COMPARED_WRONG) {
        passed = blame(judge, &attempt, trial);
    }
    attempt_free(&attempt);
    return passed;
}

/* The first call is not observed, since a race would end it before all its launches are seen. */
bool contract_streams(Judge *judge, Remark *remark)
{
    if (!judge->typical_outcome.device.has_callers_stream) {
        return true;
    }
    Shape small = plan_random(judge, 33, 300, COST_OBSERVED);
    Trial trial = {0};
    Outcome usual = {0};
    bool is_right = false;
    bool passed = judge_draw(judge, &trial, &small, FAMILY_TYPICAL, ALL_INPUTS) &&
                  judge_trial(judge, &trial, &usual) &&
                  try_in_side_stream(judge, &judge->typical, false, &is_right) &&
                  (!is_right || try_in_side_stream(judge, &trial, true, &is_right));
    if (is_right) {
        text_copy(remark->text, sizeof remark->text, "; it keeps to its caller's stream");
    }
    /* Having had a second stream, a process keeps its freed memory and records every upload. */
    runner_stop(judge->observer);
    outcome_free(&usual);
    trial_free(&trial);
    return passed;
}
