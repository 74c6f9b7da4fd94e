/* Running the candidate on a case. */
#include "judge/cases/judge.h"

#include "base/text.h"
#include "judge/cases/refusals.h"

#include <math.h>

/* NaN in every float type, then a huge finite value, which survives a maximum that drops NaN. */
static const uint8_t poisons[] = {0xff, 0x7b};

/* The time for one call, in seconds, and the instructions for one block. */
#define BASE_TIMEOUT 15.0
#define TIMEOUT_PER_REFERENCE_SECOND 50.0
#define TIMEOUT_PER_ELEMENT 1e-6
#define BASE_BUDGET 2e7
#define BUDGET_PER_ELEMENT 100.0
#define BUDGET_PER_REFERENCE_SECOND 5e9

bool judge_draw(Judge *judge, Trial *trial, const Shape *shape, Family family, int argument)
{
    return oracle_draw(&judge->oracle, trial, shape, family, argument, &judge->random) ||
           judge_stop(judge, &judge->oracle.error);
}

bool judge_tries_input(Judge *judge)
{
    if (problem_share_of_inputs(judge->problem) < 1) {
        unchecked_add(&judge->result->unchecked, UNCHECKED_INPUTS);
    }
    return problem_tries_input(judge->problem, &judge->random);
}

bool judge_tries_case(Judge *judge)
{
    const CheckResult *check = judge_current(judge);
    if (!problem_spares_cases(judge->problem) || check->cases <= check->void_cases ||
        random_unit(&judge->random) < judge->problem->case_share) {
        return true;
    }
    unchecked_add(&judge->result->unchecked, UNCHECKED_CASES);
    return false;
}

VerifyOptions judge_nested_options(const Judge *judge)
{
    VerifyOptions options = *judge->options;
    options.no_time = true;
    options.keep_going = false;
    options.accepts_unreached = true;
    options.baseline = options.save_folder = NULL;
    options.plan = NULL;
    options.lines = NULL;
    options.progress = (Progress){0};
    options.tenant = judge->candidate.tenant;
    return options;
}

/* The reference's time at a shape is known only once it has run there. */
static void set_limits(Judge *judge, const Shape *shape, CallOptions *options)
{
    const KnownShape *known = oracle_known(&judge->oracle, shape);
    double cost = shape_cost(judge->problem, shape);
    double seconds = known ? known->seconds : 0;
    double given = judge->options->timeout;
    options->timeout = given > 0 ? given
                                 : BASE_TIMEOUT + TIMEOUT_PER_ELEMENT * cost +
                                       TIMEOUT_PER_REFERENCE_SECOND * seconds;
    options->timeout_is_limit = given > 0;
    options->budget =
        (uint64_t)(BASE_BUDGET + BUDGET_PER_ELEMENT * cost + BUDGET_PER_REFERENCE_SECOND * seconds);
}

CallOptions judge_call_options(Judge *judge, const Shape *shape)
{
    CallOptions options = {.observed = shape_cost(judge->problem, shape) <= COST_OBSERVED &&
                                       judge_runs(judge, CHECK_RACES)};
    options.poison = poisons[random_below(&judge->random, COUNT_OF(poisons))];
    options.fill = poisons[random_below(&judge->random, COUNT_OF(poisons))];
    options.schedule = random_bits(&judge->random);
    options.variant = judge->variant;
    set_limits(judge, shape, &options);
    return options;
}

/* A hang counts only if the limits were not much tighter than the reference's time now calls for.
 */
static bool finish_call(Judge *judge, const Trial *trial, PendingCall *call)
{
    uint64_t first_budget = call->options.budget;
    set_limits(judge, &trial->shape, &call->options);
    if (runner_finish(call)) {
        return true;
    }
    bool deserves_more = call->runner->target.kind == DEVICE_VIRTUAL &&
                         call->outcome->fault.kind == FINDING_HANG &&
                         call->options.budget > first_budget + first_budget / 2;
    return deserves_more &&
           runner_call(call->runner, &trial->inputs, &call->options, call->outcome);
}

/* For a call that was not refused. */
static void count_call(Judge *judge, const Runner *runner, const CallOptions *options)
{
    bool is_virtual = runner->target.kind == DEVICE_VIRTUAL;
    judge->calls += runner == &judge->candidate;
    judge->checked_calls += is_virtual;
    judge->observed_calls += is_virtual && options->observed;
}

void judge_count_case(Judge *judge)
{
    judge_current(judge)->cases++;
    const Progress *progress = &judge->options->progress;
    if (progress->advanced) {
        progress->advanced(progress->context, judge->result, judge->check);
    }
}

/* What the virtual GPU cannot run beside a real one goes unchecked, and decides nothing. */
static bool lose_observer(Judge *judge, const Error *error)
{
    judge->observer = NULL;
    text_copy(judge->no_observer, sizeof judge->no_observer, error->message);
    judge_skip(judge, "%s", judge->no_observer);
    return false;
}

/* Code that asks what device it is on may refuse the virtual one alone. */
static bool real_gpu_takes(Judge *judge, const Trial *trial, const CallOptions *options)
{
    CallOptions plain = {.poison = options->poison, .timeout = options->timeout};
    Outcome outcome = {0};
    bool takes = runner_call(&judge->candidate, &trial->inputs, &plain, &outcome);
    outcome_free(&outcome);
    return takes;
}

static bool answer_fault(Judge *judge, Runner *runner, Trial *trial, Outcome *outcome)
{
    Finding *fault = &outcome->fault;
    bool refused = fault->kind == FINDING_REFUSED;
    if (runner == &judge->second_opinion &&
        (fault->kind == FINDING_UNDECIDED ||
         (refused && real_gpu_takes(judge, trial, &outcome->options)))) {
        return lose_observer(judge, &fault->error);
    }
    if (refused && refusals_excuse(judge, &trial->shape, fault)) {
        return false;
    }
    /* Shrinking would end at some shape that it is free to refuse. */
    counterexample_keep(judge, refused && judge->refusals ? NULL : runner, trial, outcome,
                        &fault->error);
    return judge_fault(judge, &trial->shape, fault);
}

bool judge_call(Judge *judge, Runner *runner, Trial *trial, const CallOptions *options,
                Outcome *outcome)
{
    judge_count_case(judge);
    if (!oracle_settle(&judge->oracle, trial)) {
        return judge_stop(judge, &judge->oracle.error);
    }
    PendingCall call;
    runner_begin(&call, runner, &trial->inputs, options, outcome);
    if (!oracle_expect(&judge->oracle, trial)) {
        runner_stop(runner);
        return judge_stop(judge, &judge->oracle.error);
    }
    bool returned = finish_call(judge, trial, &call);
    if (outcome->fault.kind != FINDING_REFUSED) {
        count_call(judge, runner, options);
    }
    if (!returned) {
        return answer_fault(judge, runner, trial, outcome);
    }
    shapes_add(&judge->arena, &judge->ran, &trial->shape);
    judge->note_call(judge, runner, trial, options, outcome);
    judge->result->unchecked |= outcome->device.unchecked;
    if (outcome->device.warning.kind != ERROR_NONE) {
        judge_warn(judge, CHECK_RACES, &trial->shape, FINDING_RACE, &outcome->device.warning);
    }
    if (outcome->device.library_refusal.kind != ERROR_NONE) {
        judge_warn(judge, judge->check, &trial->shape, FINDING_LAUNCH,
                   &outcome->device.library_refusal);
    }
    /* Whether it matters is settled by the values, which `poison` tries under several fillings. */
    if (outcome->device.flow.uninitialised.kind != ERROR_NONE) {
        judge_warn(judge, CHECK_MEMORY, &trial->shape, FINDING_UNINITIALISED,
                   &outcome->device.flow.uninitialised);
    }
    return attribution_allows_call(judge, &trial->shape, &outcome->device.library);
}

/* A few elements may sit on a threshold. More, on the values that are timed, would hide a fault. */
static bool leaves_too_much_unjudged(Judge *judge, const Trial *trial, const Outcome *outcome,
                                     size_t unjudged)
{
    enum { FEW_ELEMENTS = 4, ONE_IN = 100 };
    size_t elements = values_count_elements(&outcome->outputs);
    if (trial->family != FAMILY_TYPICAL || unjudged <= MAX(FEW_ELEMENTS, elements / ONE_IN)) {
        return false;
    }
    /* A network may be chaotic at odd shapes, where each layer normalises just two values. */
    if (judge->problem->is_network && !shape_equal(&trial->shape, &judge->timed) &&
        !shape_is_stated(judge->problem, &trial->shape)) {
        unchecked_add(&judge->result->unchecked, UNCHECKED_CASES);
        return false;
    }
    char sizes[256];
    shape_describe(judge->problem, &trial->shape, sizes, sizeof sizes);
    error_format(&judge->oracle.error, ERROR_UNSUPPORTED,
                 "%zu of %zu elements differ on typical values at %s, but the reference is too "
                 "unstable there to judge them",
                 unjudged, elements, sizes);
    return true;
}

Comparison judge_examine(Judge *judge, Trial *trial, const Outcome *outcome, Difference *difference)
{
    Comparison comparison = compare_outputs(&judge->oracle, trial, outcome, difference);
    if (comparison == COMPARED_VOID &&
        leaves_too_much_unjudged(judge, trial, outcome, difference->unjudged)) {
        comparison = COMPARED_NOTHING;
    }
    judge_current(judge)->void_cases += comparison == COMPARED_VOID;
    if (comparison == COMPARED_RIGHT) {
        judge_current(judge)->elements += values_count_elements(&outcome->outputs);
    }
    if (comparison == COMPARED_NOTHING) {
        judge_stop(judge, &judge->oracle.error);
    } else if (comparison == COMPARED_WRONG) {
        flow_explain(judge, trial, difference->output, &difference->finding);
    } else if (difference->finding.kind != ERROR_NONE) {
        judge_warn_of_values(judge, &trial->shape, difference);
    }
    return comparison;
}

bool judge_fail_case(Judge *judge, Trial *trial, const Outcome *outcome,
                     const Difference *difference)
{
    counterexample_keep(judge, &judge->candidate, trial, outcome, &difference->finding);
    return judge_fail(judge, judge->check, &trial->shape, difference->kind, &difference->finding);
}

bool judge_compare(Judge *judge, Trial *trial, const Outcome *outcome)
{
    Difference difference;
    Comparison comparison = judge_examine(judge, trial, outcome, &difference);
    if (comparison == COMPARED_WRONG) {
        return judge_fail_case(judge, trial, outcome, &difference);
    }
    if (comparison == COMPARED_NOTHING || (difference.marginal && !doubts_search(judge, trial))) {
        return false;
    }
    return comparison == COMPARED_VOID ||
           (doubts_weigh_whole(judge, trial, outcome) && accuracy_record(judge, trial, outcome));
}

bool judge_same_bits(Judge *judge, Trial *trial, const Outcome *first, const Outcome *second,
                     const char *when)
{
    Error finding;
    if (compare_bits(judge->problem, first, second, &finding)) {
        return true;
    }
    text_append(finding.message, sizeof finding.message, " %s", when);
    counterexample_keep(judge, NULL, trial, second, &finding);
    return judge_fail(judge, judge->check, &trial->shape, FINDING_UNREPEATABLE, &finding);
}

bool judge_trial(Judge *judge, Trial *trial, Outcome *outcome)
{
    CallOptions options = judge_call_options(judge, &trial->shape);
    return judge_call(judge, &judge->candidate, trial, &options, outcome) &&
           judge_compare(judge, trial, outcome);
}

bool judge_case(Judge *judge, const Shape *shape, Family family, int argument)
{
    Trial trial = {0};
    Outcome outcome = {0};
    unsigned void_cases = judge_current(judge)->void_cases;
    bool passed =
        judge_draw(judge, &trial, shape, family, argument) && judge_trial(judge, &trial, &outcome);
    if (!passed && family != FAMILY_TYPICAL) {
        judge_add_context(judge, "with %s%s%s", family_description(family),
                          argument == ALL_INPUTS ? "" : " in ",
                          argument == ALL_INPUTS ? "" : judge->problem->arguments[argument].name);
    }
    outcome_free(&outcome);
    trial_free(&trial);
    /* Signed values are how shapes are tried, and a shape must not go unjudged because of them. */
    bool unjudged = family == FAMILY_SIGNED && judge_current(judge)->void_cases > void_cases;
    return passed && (!unjudged || judge_case(judge, shape, FAMILY_TYPICAL, ALL_INPUTS));
}

bool judge_spare_case(Judge *judge, const Shape *shape, Family family, int argument)
{
    return !judge_tries_case(judge) || judge_case(judge, shape, family, argument);
}

static bool observe(Judge *judge, const Shape *shape, Family family, Trial *trial, Outcome *outcome)
{
    if (!judge->observer) {
        judge_skip(judge, "%s", judge->no_observer);
        return false;
    }
    CallOptions options = judge_call_options(judge, shape);
    options.observed = true;
    options.audited = trial == &judge->typical;
    options.lines = options.audited ? judge->options->lines : NULL;
    options.traced = shape_cost(judge->problem, shape) <= COST_MEDIUM;
    return judge_draw(judge, trial, shape, family, ALL_INPUTS) &&
           judge_call(judge, judge->observer, trial, &options, outcome) &&
           judge_compare(judge, trial, outcome);
}

bool judge_observed_case(Judge *judge, const Shape *shape, Family family)
{
    Trial trial = {0};
    Outcome outcome = {0};
    bool passed = observe(judge, shape, family, &trial, &outcome);
    outcome_free(&outcome);
    trial_free(&trial);
    return passed;
}

bool judge_observe_typical(Judge *judge)
{
    if (judge->has_typical) {
        judge_current(judge)->cases++;
        return true;
    }
    judge->has_typical =
        observe(judge, &judge->repeated, FAMILY_TYPICAL, &judge->typical, &judge->typical_outcome);
    return judge->has_typical;
}
