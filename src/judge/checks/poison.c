/*
 * poison: the result must not depend on what outputs, guard bands, scratch or shared memory held
 * before. Each filling gets a new process, since a kernel may keep its scratch from call to call.
 */
#include "judge/checks/checks.h"
#include "judge/contracts/contracts.h"

/* NaN; huge; huge and negative; zero. Each of them hides from some fault. */
static const uint8_t fillings[] = {0xff, 0x7b, 0xfb, 0x00};

enum { TRIALS = 3 };

typedef struct {
    bool is_tried;
    Trial trial;
    Outcome first;
} Repeated;

static bool call_filled(Judge *judge, Runner *runner, Repeated *cases, size_t index, size_t filling)
{
    Repeated *one = &cases[index];
    Outcome later = {0};
    Outcome *outcome = filling == 0 ? &one->first : &later;
    CallOptions options = judge_call_options(judge, &one->trial.shape);
    options.poison = options.fill = fillings[filling];
    options.schedule = index;
    bool bitwise = filling > 0 && judge->problem->deterministic;
    bool passed = judge_call(judge, runner, &one->trial, &options, outcome) &&
                  (bitwise ? judge_same_bits(judge, &one->trial, &one->first, outcome,
                                             "when fresh memory holds other bytes")
                           : judge_compare(judge, &one->trial, outcome));
    outcome_free(&later);
    return passed;
}

/* As in judge_case, typical values take the place of signed ones that cannot be judged. */
static bool call_first(Judge *judge, Runner *runner, Repeated *cases, size_t index)
{
    Trial *trial = &cases[index].trial;
    unsigned void_cases = judge_current(judge)->void_cases;
    bool passed = call_filled(judge, runner, cases, index, 0);
    if (!passed || judge_current(judge)->void_cases == void_cases) {
        return passed;
    }
    if (runner != &judge->candidate) { /* that call may have written its scratch */
        runner_stop(runner);
    }
    return judge_draw(judge, trial, &trial->shape, FAMILY_TYPICAL, ALL_INPUTS) &&
           call_filled(judge, runner, cases, index, 0);
}

static bool try_filling(Judge *judge, Repeated *cases, size_t filling)
{
    Runner fresh = runner_like(&judge->candidate);
    /* A linted Python reference has no scratch to keep, and takes seconds to start. */
    Runner *runner =
        judge->options->whole_lint && judge->candidate.python ? &judge->candidate : &fresh;
    bool passed = true;
    for (size_t i = 0; passed && i < TRIALS; i++) {
        if (filling == 0) {
            cases[i].is_tried = judge_tries_case(judge);
            passed = !cases[i].is_tried || call_first(judge, runner, cases, i);
        } else if (cases[i].is_tried) {
            passed = call_filled(judge, runner, cases, i, filling);
        }
    }
    runner_stop(&fresh);
    return passed || judge_add_context(judge, "with outputs and fresh memory full of 0x%02x",
                                       fillings[filling]);
}

void check_poison(Judge *judge)
{
    const Shape shapes[TRIALS] = {plan_random(judge, 33, 300, COST_MEDIUM),
                                  plan_random(judge, 3, 31, COST_SMALL), judge->repeated};
    Repeated cases[TRIALS] = {0};
    bool passed = true;
    for (size_t i = 0; passed && i < TRIALS; i++) {
        passed = judge_draw(judge, &cases[i].trial, &shapes[i], FAMILY_SIGNED, ALL_INPUTS);
    }
    for (size_t filling = 0; passed && filling < COUNT_OF(fillings); filling++) {
        passed = try_filling(judge, cases, filling);
    }
    for (size_t i = 0; i < TRIALS; i++) {
        trial_free(&cases[i].trial);
        outcome_free(&cases[i].first);
    }
    Remark garbage = {0};
    if (passed && contract_garbage(judge, &garbage)) {
        judge_pass(judge, "%zu fillings of outputs%s and guard bands%s", COUNT_OF(fillings),
                   judge->candidate.target.kind == DEVICE_VIRTUAL ? ", scratch, shared memory" : "",
                   garbage.text);
    }
}
