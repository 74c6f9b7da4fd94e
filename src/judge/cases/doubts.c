/*
 * A case that passed, but only just, or only element by element. One draw cannot tell bad luck from
 * a fault, so more like it are tried.
 */
#include "judge/cases/judge.h"

#include "base/text.h"
#include "oracle/bound.h"
#include "oracle/whole.h"

enum { SEARCH_DRAWS = 12, MOST_SEARCHES = 8, FEWEST_DRAWS = 4, MOST_DRAWS = 48 };

/* So many elements together leave nothing to luck. */
#define TELLING_ELEMENTS 1e6

typedef struct {
    Trial trial;
    Outcome outcome;
    Difference difference;
} Redraw;

static void draw_free(Redraw *draw)
{
    trial_free(&draw->trial);
    outcome_free(&draw->outcome);
}

/* What was planted cannot be drawn again, so it is moved a little instead. */
static bool vary(Judge *judge, Trial *model, Trial *trial)
{
    if (!trial_is_planted(model)) {
        return judge_draw(judge, trial, &model->shape, model->family, model->argument);
    }
    Error error;
    if (!trial_copy(trial, model, &error)) {
        return judge_stop(judge, &error);
    }
    trial_jitter(trial, model, judge->problem, jitter_for(judge->problem).usual, 0);
    trial->settled = false;
    return true;
}

/* COMPARED_NOTHING if the check is over, as it is for a wrong result. */
static Comparison draw_like(Judge *judge, Trial *model, Redraw *draw)
{
    CallOptions options = judge_call_options(judge, &model->shape);
    if (!vary(judge, model, &draw->trial) ||
        !judge_call(judge, &judge->candidate, &draw->trial, &options, &draw->outcome)) {
        return COMPARED_NOTHING;
    }
    Comparison comparison = judge_examine(judge, &draw->trial, &draw->outcome, &draw->difference);
    if (comparison != COMPARED_WRONG) {
        return comparison;
    }
    judge_fail_case(judge, &draw->trial, &draw->outcome, &draw->difference);
    return COMPARED_NOTHING;
}

bool doubts_search(Judge *judge, Trial *marginal)
{
    Redraw draw = {0};
    bool passed = true;
    int draws = judge->searches++ < MOST_SEARCHES ? SEARCH_DRAWS : 0;
    for (int i = 0; passed && i < draws; i++) {
        passed = draw_like(judge, marginal, &draw) != COMPARED_NOTHING;
    }
    draw_free(&draw);
    return passed;
}

static bool reject_whole(Judge *judge, Redraw *last, size_t output, const WholeError *error,
                         int draws)
{
    const char *name = judge->problem->arguments[output].name;
    Error finding;
    if (fabs(error->scale) > error->allowed_scale) {
        error_format(&finding, ERROR_CANDIDATE,
                     "%s is %.2g%% too %s as a whole, where rounding explains %.2g%%", name,
                     100 * fabs(error->scale), error->scale > 0 ? "large" : "small",
                     100 * error->allowed_scale);
    } else {
        error_format(&finding, ERROR_CANDIDATE,
                     "%s is off by %.2g%% (RMS) as a whole, where rounding explains %.2g%%", name,
                     100 * error->rms, 100 * error->allowed_rms);
    }
    text_append(finding.message, sizeof finding.message,
                "\nno element alone is outside its bound, but all %d fresh draws bear this out",
                draws);
    point_at_last_store(judge->problem, &last->outcome, output, &finding);
    last->trial.inaccuracy = (Inaccuracy){
        .error = error->largest_error,
        .tolerance = tolerance_needed(judge->problem, &last->trial, &last->outcome.outputs)};
    counterexample_keep(judge, NULL, &last->trial, &last->outcome, &finding);
    FindingKind kind = kind_of_error(judge->problem, output, error->rms);
    return judge_fail(judge, judge->check, &last->trial.shape, kind, &finding);
}

/* The case that raised the doubt was picked for its error, so it is not counted. */
static bool confirm_whole(Judge *judge, Trial *model, size_t output)
{
    double wanted = TELLING_ELEMENTS / (double)model->expected.of[output].count;
    int draws = (int)fmax(FEWEST_DRAWS, fmin(MOST_DRAWS, wanted));
    WholeSums sums = {0};
    WholeError error = {0};
    Redraw draw = {0};
    bool passed = true;
    bool doubted = true;
    int counted = 0;
    for (int i = 0; passed && doubted && i < draws; i++) {
        Comparison comparison = draw_like(judge, model, &draw);
        passed = comparison != COMPARED_NOTHING;
        if (comparison == COMPARED_RIGHT) {
            passed = whole_add(&sums, &judge->oracle, &draw.trial, &draw.outcome.outputs, output) ||
                     judge_stop(judge, &judge->oracle.error);
            error = whole_error(&sums);
            doubted = !whole_is_within(&error);
            counted++;
        }
    }
    if (passed && whole_is_beyond_chance(&error) && 2 * counted >= draws) {
        passed = reject_whole(judge, &draw, output, &error, counted);
    }
    draw_free(&draw);
    return passed;
}

static bool measure(Judge *judge, Trial *trial, const Outcome *outcome, size_t output,
                    WholeError *error)
{
    WholeSums sums = {0};
    bool measured = whole_add(&sums, &judge->oracle, trial, &outcome->outputs, output);
    *error = whole_error(&sums);
    return measured || judge_stop(judge, &judge->oracle.error);
}

bool doubts_weigh_whole(Judge *judge, Trial *trial, const Outcome *outcome)
{
    const Problem *problem = judge->problem;
    for (size_t i = 0; i < problem->argument_count; i++) {
        if (!whole_applies(problem, trial, i) ||
            whole_is_plainly_right(problem, trial, &outcome->outputs, i)) {
            continue;
        }
        WholeError error;
        if (!measure(judge, trial, outcome, i, &error) ||
            (!whole_is_within(&error) && !confirm_whole(judge, trial, i))) {
            return false;
        }
    }
    return true;
}

bool accuracy_record(Judge *judge, Trial *trial, const Outcome *outcome)
{
    const Problem *problem = judge->problem;
    Accuracy *accuracy = &judge->result->accuracy;
    if (accuracy->measured || trial->family != FAMILY_TYPICAL ||
        !shape_equal(&trial->shape, &judge->repeated)) {
        return true;
    }
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        WholeError error;
        if (!argument_is_compared(argument) || !type_is_float(argument->type)) {
            continue;
        }
        if (!measure(judge, trial, outcome, i, &error)) {
            return false;
        }
        if (!accuracy->measured || error.rms > accuracy->error.rms) {
            *accuracy = (Accuracy){true, i, trial->shape, error};
        }
    }
    return true;
}
