/* The order of the checks, and the verdict. */
#include "judge/verify.h"

#include "base/file.h"
#include "base/text.h"
#include "judge/cases/refusals.h"
#include "judge/checks/checks.h"
#include "judge/counterexample/counterexample.h"
#include "judge/sweep/sweep.h"

#include <stdlib.h>

static const struct {
    void (*run)(Judge *);
    bool required;
} checks[CHECK_COUNT] = {
#define AS_ROW(name, spelling, function, required) {function, required},
    CHECKS(AS_ROW)
#undef AS_ROW
};

VerifyOptions verify_defaults(void)
{
    return (VerifyOptions){.seed = random_seed_from_system(),
                           .rope = 0.02,
                           .budget = 10,
                           .memory_limit = DEFAULT_MEMORY_LIMIT};
}

bool verify_has_small_shape(const Problem *problem)
{
    Shape shape = shape_timed(problem);
    return shape_fit(problem, &shape, NO_AXIS, COST_LARGEST, &(Random){0});
}

static const char turned_off[] = "turned off by --only";
static const char too_large[] = "needs a smaller shape than --fixed-shapes allows";

static bool is_at_dead_end(const Judge *judge)
{
    return judge->refusals && judge->refusals->dead_end.kind != ERROR_NONE;
}

/* Why a check is not to be run, or NULL. */
static const char *reason_to_skip(const Judge *judge, CheckId check)
{
    const Result *result = judge->result;
    bool goes_on = judge->options->keep_going && result->failed != CHECK_BUILD &&
                   check != CHECK_TIMED_OUTPUTS && check != CHECK_BACKWARD;
    if (judge->stopped) {
        return "not run: the verdict is undecided";
    }
    if (result->verdict == VERDICT_REJECTED && !goes_on) {
        return "not run: the candidate is rejected";
    }
    if (judge->options->only_stated && check > CHECK_BUILD && check < CHECK_SCALE) {
        return is_at_dead_end(judge) ? "not run: it refuses the smaller shapes" : too_large;
    }
    return judge_runs(judge, check) ? NULL : turned_off;
}

static const char *reason_unfinished(const Judge *judge)
{
    if (judge->stopped) {
        return "not finished: the verdict is undecided";
    }
    return is_at_dead_end(judge) ? "not finished: it refuses the smaller shapes"
                                 : "not finished: one of its cases failed another check";
}

static void run_within_refusals(Judge *judge, CheckId check)
{
    bool narrowed = false;
    checks[check].run(judge);
    while (refusals_resolve(judge)) {
        narrowed = true;
        checks[check].run(judge);
    }
    if (narrowed) {
        refusals_warn(judge);
    }
}

static void run_check(Judge *judge, CheckId check)
{
    const Progress *progress = &judge->options->progress;
    CheckResult *result = &judge->result->checks[check];
    const char *reason = reason_to_skip(judge, check);
    CheckStatus build_before = judge->result->checks[CHECK_BUILD].status;
    judge->check = check;
    judge->random = random_stream(judge->options->seed, check_name(check));
    if (result->status != CHECK_FAILED && !reason) {
        if (progress->advanced) {
            progress->advanced(progress->context, judge->result, check);
        }
        run_within_refusals(judge, check);
        counterexample_conclude(judge);
        reason = reason_unfinished(judge);
    }
    if (result->status == CHECK_SKIPPED && !result->summary[0]) {
        text_copy(result->summary, sizeof result->summary, reason);
        result->cut_short = reason != turned_off && reason != too_large;
    }
    if (check == CHECK_BACKWARD && reason == turned_off) {
        backward_pass_over(judge);
    }
    if (progress->finished && judge->error->kind == ERROR_NONE) {
        if (check != CHECK_BUILD && judge->result->checks[CHECK_BUILD].status != build_before) {
            progress->finished(progress->context, judge->result, CHECK_BUILD);
        }
        progress->finished(progress->context, judge->result, check);
    }
}

static void explain_unreached(const Judge *judge, const StatedShape *stated)
{
    char sizes[256];
    shape_describe(judge->problem, &stated->shape, sizes, sizeof sizes);
    error_format(&judge->result->undecided, ERROR_LIMIT,
                 "nothing failed at smaller shapes, but the stated shape %s could not be checked: "
                 "%s\nstate a smaller one, or give --accept-unchecked timed_shape",
                 sizes,
                 *stated->obstacle ? stated->obstacle : judge->result->checks[CHECK_SCALE].summary);
}

/* With no small cases, everything rests on the values at the stated shape. */
static void conclude_from_stated(Result *result)
{
    if (result->checks[CHECK_SCALE].status != CHECK_SKIPPED) {
        result->verdict = VERDICT_ACCEPTED;
        return;
    }
    error_format(&result->undecided, ERROR_LIMIT,
                 "the stated shape is too large to run whole, and a sample does not settle it: %s\n"
                 "state a smaller one, or leave out --fixed-shapes",
                 result->checks[CHECK_SCALE].summary);
}

/* A rejection stands whatever else could not be judged. */
static void conclude(const Judge *judge)
{
    Result *result = judge->result;
    if (result->verdict == VERDICT_REJECTED || judge->stopped) {
        return;
    }
    if (is_at_dead_end(judge)) {
        result->undecided = judge->refusals->dead_end;
        return;
    }
    if (judge->options->only_stated) {
        conclude_from_stated(result);
        return;
    }
    for (CheckId check = 0; check < CHECK_COUNT; check++) {
        if (checks[check].required && result->checks[check].status == CHECK_SKIPPED) {
            error_format(&result->undecided, ERROR_UNSUPPORTED,
                         "nothing failed, but acceptance needs %s, which was %s", check_name(check),
                         result->checks[check].summary);
            return;
        }
    }
    for (size_t i = 0; i < result->stated_count && !judge->options->accepts_unreached; i++) {
        if (result->stated[i].how == REACHED_NONE) {
            explain_unreached(judge, &result->stated[i]);
            return;
        }
    }
    result->verdict = VERDICT_ACCEPTED;
}

static bool is_readable(const char *path, Error *error)
{
    Hash ignored;
    return hash_file(path, &ignored, error);
}

void judge_close(Judge *judge)
{
    runner_stop(&judge->candidate);
    runner_stop(&judge->second_opinion);
    oracle_close(&judge->oracle);
    device_unlock(&judge->lock);
    build_free(&judge->candidate_build);
    build_free(&judge->observed_build);
    counterexample_free(&judge->failing);
    trial_free(&judge->typical);
    outcome_free(&judge->typical_outcome);
    refusals_free(judge);
    arena_free(&judge->arena);
    free(judge);
}

Judge *judge_open(const Problem *problem, const VerifyOptions *options, Result *result,
                  Error *error)
{
    *result =
        (Result){.verdict = VERDICT_UNDECIDED, .seed = options->seed, .target = options->target};
    result->has_other_dtypes = problem->dtype_count > 1;
    *error = (Error){0};
    if (!is_readable(options->candidate, error) ||
        (options->baseline && !is_readable(options->baseline, error))) {
        return NULL;
    }
    Judge *judge = allocate_zeroed(sizeof *judge);
    judge->verify = verify;
    judge->note_call = sweep_note_call;
    judge->problem = problem;
    judge->options = options;
    judge->result = result;
    judge->error = error;
    return judge;
}

bool verify(const Problem *problem, const VerifyOptions *options, Result *result, Error *error)
{
    Judge *judge = judge_open(problem, options, result, error);
    if (!judge) {
        return false;
    }
    refusals_begin(judge);
    for (CheckId check = 0; check < CHECK_COUNT; check++) {
        run_check(judge, check);
    }
    sweep_finish(judge);
    backward_add_coverage(result);
    result->has_unrun_variants |= judge->candidate.variants.ran < judge->candidate.variants.known;
    shapes_summarize(judge);
    conclude(judge);
    judge_close(judge);
    return error->kind == ERROR_NONE;
}
