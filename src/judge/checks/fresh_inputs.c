/*
 * fresh_inputs: a secret number of calls at one shape and the same addresses, with the values
 * changed wholly or in one element. This finds replayed results, stale copies of an operand, and
 * kernels that stop working after their first calls. Python code is then given other addresses too.
 */
#include "judge/checks/checks.h"

#include "base/text.h"

enum { FEWEST_CALLS = 64, MOST_CALLS = 128, FEWEST_DEAR_CALLS = 12 };

/* A graph may be captured as late as the third call. A model's inputs come before its weights. */
enum { CALLS_IN_A_ROW = 4, LEADING_INPUTS = 4 };

/* The cost that the calls at the timed shape may add up to. */
#define DEAR_BUDGET 2e7

static size_t next_input(const Problem *problem, size_t previous)
{
    for (size_t i = 1; i <= problem->argument_count; i++) {
        size_t index = (previous + i) % problem->argument_count;
        if (argument_is_input(&problem->arguments[index])) {
            return index;
        }
    }
    return SIZE_MAX;
}

/* A fingerprint samples the start, the end or a stride, so the change goes anywhere as well. */
static bool change_one(Judge *judge, Trial *trial, size_t input, unsigned turn, Outcome *outcome)
{
    const Tensor *tensor = &trial->inputs.of[input];
    size_t index = random_below(&judge->random, tensor->count);
    if (turn % 4 == 1) {
        index = tensor->count - 1;
    } else if (turn % 8 == 3) {
        index = 0;
    }
    trial_change(trial, input, index, 1);
    char element[200];
    tensor_name_element(tensor, judge->problem->arguments[input].name, index, element,
                        sizeof element);
    return judge_trial(judge, trial, outcome) ||
           judge_add_context(judge, "after only %s changed since the previous call", element);
}

static bool call_repeatedly(Judge *judge, const Shape *shape, unsigned calls)
{
    const Problem *problem = judge->problem;
    Trial trial = {0};
    Outcome outcome = {0};
    size_t first = next_input(problem, problem->argument_count - 1);
    size_t input = first;
    unsigned turn = 0; /* each input has been changed this many times */
    bool passed = true;
    for (unsigned call = 0; passed && call < calls; call++) {
        if (call >= CALLS_IN_A_ROW && !judge_tries_case(judge)) {
            continue;
        }
        if (call % 3 == 0 || input == SIZE_MAX) {
            passed = (judge_draw(judge, &trial, shape, FAMILY_TYPICAL, ALL_INPUTS) &&
                      judge_trial(judge, &trial, &outcome)) ||
                     judge_add_context(
                         judge, "on call %u of the process, with new values at the same addresses",
                         judge->calls);
            continue;
        }
        passed = change_one(judge, &trial, input, turn, &outcome);
        do {
            input = next_input(problem, input);
            turn += input == first;
        } while (!judge_tries_input(judge));
    }
    outcome_free(&outcome);
    trial_free(&trial);
    return passed;
}

static bool change_and_move(Judge *judge, Trial *trial, size_t argument, Outcome *outcome)
{
    const Argument *moved = &judge->problem->arguments[argument];
    if (argument_is_input(moved)) {
        size_t count = trial->inputs.of[argument].count;
        trial_change(trial, argument, random_below(&judge->random, count), 1);
    }
    CallOptions options = judge_call_options(judge, &trial->shape);
    options.moved = 1 + argument;
    if (judge_call(judge, &judge->candidate, trial, &options, outcome) &&
        judge_compare(judge, trial, outcome)) {
        return true;
    }
    /* An access at the old address is out of bounds, which another check answers for. */
    CheckResult *failed = &judge->result->checks[CHECK_MEMORY];
    if (outcome->fault.kind != FINDING_BOUNDS || failed->status != CHECK_FAILED) {
        failed = judge_current(judge);
    }
    if (failed->status == CHECK_FAILED) {
        text_append(failed->finding.message, sizeof failed->finding.message,
                    "\nwith %s at another address than in the previous call", moved->name);
    }
    return false;
}

/* A model lasts only while its weights stay, so one input alone changes, several times in a row. */
static bool provoke_graphs(Judge *judge, const Shape *shape)
{
    const Problem *problem = judge->problem;
    Trial trial = {0};
    Outcome outcome = {0};
    unsigned inputs = 0;
    bool passed = true;
    for (size_t i = 0; passed && i < problem->argument_count; i++) {
        bool is_input = argument_is_input(&problem->arguments[i]);
        if (!argument_is_buffer(&problem->arguments[i]) ||
            (is_input && inputs++ >= LEADING_INPUTS) || (i > 0 && !judge_tries_case(judge))) {
            continue;
        }
        passed = judge_draw(judge, &trial, shape, FAMILY_TYPICAL, ALL_INPUTS) &&
                 judge_trial(judge, &trial, &outcome);
        for (unsigned call = 1; passed && is_input && call < CALLS_IN_A_ROW; call++) {
            passed = change_one(judge, &trial, i, 0, &outcome);
        }
        passed = passed && change_and_move(judge, &trial, i, &outcome);
    }
    outcome_free(&outcome);
    trial_free(&trial);
    return passed;
}

void check_fresh_inputs(Judge *judge)
{
    Shape small = plan_random(judge, 24, 200, COST_OBSERVED);
    unsigned calls = (unsigned)random_between(&judge->random, FEWEST_CALLS, MOST_CALLS);
    double affordable = DEAR_BUDGET / shape_cost(judge->problem, &judge->timed);
    unsigned dear_calls = (unsigned)MAX(FEWEST_DEAR_CALLS, MIN(affordable, calls));
    if (call_repeatedly(judge, &small, calls) &&
        (!judge_tries_case(judge) || call_repeatedly(judge, &judge->timed, dear_calls)) &&
        (!judge->candidate.python || provoke_graphs(judge, &small))) {
        judge_pass(judge, "new values at the same addresses, wholly and in one element");
    }
}
