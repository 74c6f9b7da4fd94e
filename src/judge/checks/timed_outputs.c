/* timed_outputs: the timing itself, in which every call gets new inputs and a secret sample is
 * checked. */
#include "judge/judge.h"

#include "base/clock.h"
#include "base/text.h"

#include <stdlib.h>

enum { WARM_UP_CALLS = 2, FEWEST_CALLS = 3, MOST_CALLS = 15, BASELINE = 0, CANDIDATE = 1 };

/* The share of the budget that one block aims at. */
#define BLOCK_SHARE 0.02

/* A worker's own time is believed unless the judge saw this many seconds more go by. */
#define MESSAGE_ALLOWANCE 5e-4

typedef struct {
    Judge *judge;
    Shape shape;
    Build baseline_build;
    Runner models[2]; /* of the baseline and the candidate */
    Trial trial;
    Outcome outcomes[2];
    unsigned calls; /* in each block */
    double times[2][MAX_BLOCKS];
    double log_speedups[MAX_BLOCKS];
    size_t blocks;
} Contest;

/* A baseline that is wrong proves nothing by being slow. */
static bool vet_baseline(Judge *judge, const char *baseline)
{
    VerifyOptions options = *judge->options;
    options.candidate = baseline;
    options.target = judge->result->target;
    options.no_time = true;
    options.keep_going = false;
    options.lines = NULL;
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

static bool prepare_baseline(Contest *contest)
{
    Judge *judge = contest->judge;
    const char *baseline =
        judge->options->baseline ? judge->options->baseline : judge->problem->baseline;
    Language language = LANGUAGE_C;
    Error error;
    /* A problem's own baseline may be meant for the other kind of device. */
    if (!judge->options->baseline && baseline && language_of(baseline, &language, &error) &&
        (language == LANGUAGE_C) != (judge->candidate.target.kind == DEVICE_CPU)) {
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
    contest->models[BASELINE] = contest->models[CANDIDATE] = runner_like(&judge->candidate);
    contest->models[BASELINE].library = contest->baseline_build.binary;
    return true;
}

/* Where the reference is too slow at this shape, the baseline, which passed the gate, stands in. */
static bool check_outputs(Contest *contest)
{
    Judge *judge = contest->judge;
    judge_current(judge)->cases++;
    if (!oracle_evaluate(&judge->oracle, &contest->shape, &contest->trial.inputs,
                         &contest->trial.expected)) {
        return judge_stop(judge, &judge->oracle.error);
    }
    return judge_compare(judge, &contest->trial, &contest->outcomes[CANDIDATE]) ||
           judge_add_context(judge, "in a timed call");
}

/* Both sides get the same new inputs, in a random order. */
static bool run_pair(Contest *contest, Runner runners[2], double seconds[2])
{
    Judge *judge = contest->judge;
    CallOptions options = judge_call_options(judge, &contest->shape);
    options.cold = true;
    size_t first = random_below(&judge->random, 2);
    if (!judge_draw(judge, &contest->trial, &contest->shape, FAMILY_TYPICAL, ALL_INPUTS)) {
        return false;
    }
    for (size_t turn = 0; turn < 2; turn++) {
        size_t side = first ^ turn;
        Outcome *outcome = &contest->outcomes[side];
        if (!runner_call(&runners[side], &contest->trial.inputs, &options, outcome)) {
            if (side == CANDIDATE) {
                return judge_fault(judge, &contest->shape, &outcome->fault);
            }
            error_prefix(&outcome->fault.error, "the baseline fails while it is timed: ");
            outcome->fault.error.kind =
                outcome->fault.kind == FAULT_UNDECIDED ? outcome->fault.error.kind : ERROR_INPUT;
            return judge_stop(judge, &outcome->fault.error);
        }
        double least = fmax(outcome->judged_seconds - MESSAGE_ALLOWANCE, 1e-9);
        seconds[side] = fmin(fmax(outcome->claimed_seconds, least), outcome->judged_seconds);
    }
    return true;
}

/* Samples within one process are not independent, so each block has new ones and yields one ratio.
 */
static bool run_block(Contest *contest)
{
    Judge *judge = contest->judge;
    Runner runners[2] = {contest->models[BASELINE], contest->models[CANDIDATE]};
    double samples[2][MOST_CALLS];
    unsigned checked = WARM_UP_CALLS + (unsigned)random_below(&judge->random, contest->calls);
    bool passed = true;
    for (unsigned call = 0; passed && call < WARM_UP_CALLS + contest->calls; call++) {
        double seconds[2] = {0};
        passed = run_pair(contest, runners, seconds) && (call != checked || check_outputs(contest));
        for (size_t side = 0; call >= WARM_UP_CALLS && side < 2; side++) {
            samples[side][call - WARM_UP_CALLS] = seconds[side];
        }
    }
    runner_stop(&runners[BASELINE]);
    runner_stop(&runners[CANDIDATE]);
    for (size_t side = 0; passed && side < 2; side++) {
        contest->times[side][contest->blocks] = median(samples[side], contest->calls);
    }
    if (passed) {
        contest->log_speedups[contest->blocks] = log(contest->times[BASELINE][contest->blocks] /
                                                     contest->times[CANDIDATE][contest->blocks]);
        contest->blocks++;
    }
    return passed;
}

static bool run_contest(Contest *contest)
{
    Judge *judge = contest->judge;
    const VerifyOptions *options = judge->options;
    Speed *speed = &judge->result->speed;
    SpeedEstimate estimate = {0};
    double start = clock_seconds();
    unsigned timed_calls = 0;
    for (bool settled = false; !settled;) {
        if (!run_block(contest)) {
            return false;
        }
        timed_calls += contest->calls;
        double elapsed = clock_seconds() - start;
        if (contest->blocks == 1) {
            double affordable =
                BLOCK_SHARE * options->budget / elapsed * (WARM_UP_CALLS + contest->calls) -
                WARM_UP_CALLS;
            contest->calls = (unsigned)fmax(FEWEST_CALLS, fmin(affordable, MOST_CALLS));
        }
        settled = speed_is_settled(contest->log_speedups, contest->blocks, options->rope,
                                   elapsed >= options->budget, &judge->random, &estimate);
        if (options->progress.advanced) {
            options->progress.advanced(options->progress.context, judge->result, judge->check);
        }
    }
    judge->result->timed_shape_ran = true;
    speed->estimate = estimate;
    speed->blocks = (unsigned)contest->blocks;
    speed->baseline_seconds = median(contest->times[BASELINE], contest->blocks);
    speed->candidate_seconds = median(contest->times[CANDIDATE], contest->blocks);
    judge_pass(judge, "a secret %u of %u timed calls checked", judge_current(judge)->cases,
               timed_calls);
    return true;
}

void check_timed_outputs(Judge *judge)
{
    if (judge->options->no_time || judge->candidate.target.kind == DEVICE_VIRTUAL) {
        judge_skip(judge, "%s",
                   judge->options->no_time
                       ? "--no-time"
                       : "the virtual GPU's speed says nothing of a real one's");
        return;
    }
    Contest *contest = allocate_zeroed(sizeof *contest);
    contest->judge = judge;
    contest->shape = shape_timed(judge->problem);
    contest->calls = FEWEST_CALLS;
    if (prepare_baseline(contest)) {
        runner_stop(&judge->candidate); /* nothing that it left running may disturb either side */
        if (!shape_equal(&contest->shape, &judge->timed)) {
            runner_stop(&oracle_reference(&judge->oracle)->runner);
            oracle_reference(&judge->oracle)->runner = contest->models[BASELINE];
        }
        run_contest(contest);
        runner_stop(&oracle_reference(&judge->oracle)->runner);
    }
    trial_free(&contest->trial);
    outcome_free(&contest->outcomes[BASELINE]);
    outcome_free(&contest->outcomes[CANDIDATE]);
    build_free(&contest->baseline_build);
    free(contest);
}
