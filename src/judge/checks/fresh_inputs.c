/*
 * fresh_inputs: a secret number of calls at one shape and the same addresses, with the values
 * changed wholly or in one element. This finds replayed results, stale copies of an operand, and
 * kernels that stop working after their first calls.
 */
#include "judge/checks/checks.h"

enum { FEWEST_CALLS = 64, MOST_CALLS = 128, FEWEST_DEAR_CALLS = 12 };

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

void check_fresh_inputs(Judge *judge)
{
    Shape small = plan_random(judge, 24, 200, COST_OBSERVED);
    unsigned calls = (unsigned)random_between(&judge->random, FEWEST_CALLS, MOST_CALLS);
    double affordable = DEAR_BUDGET / shape_cost(judge->problem, &judge->timed);
    unsigned dear_calls = (unsigned)MAX(FEWEST_DEAR_CALLS, MIN(affordable, calls));
    if (call_repeatedly(judge, &small, calls) &&
        call_repeatedly(judge, &judge->timed, dear_calls)) {
        judge_pass(judge, "new values at the same addresses, wholly and in one element");
    }
}
