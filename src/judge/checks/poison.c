/*
 * poison: the result must not depend on what outputs, guard bands, scratch or shared memory held
 * before. Each filling gets a new process, since a kernel may keep its scratch from call to call.
 */
#include "judge/checks/checks.h"
#include "judge/contracts/contracts.h"

/* NaN; huge; huge and negative; zero. Each of them hides from some fault. */
static const uint8_t fillings[] = {0xff, 0x7b, 0xfb, 0x00};

enum { TRIALS = 3 };

static bool try_filling(Judge *judge, Trial *trials, Outcome *firsts, size_t count, size_t filling)
{
    Runner fresh = runner_like(&judge->candidate);
    /* A linted Python reference has no scratch to keep, and takes seconds to start. */
    Runner *runner =
        judge->options->whole_lint && judge->candidate.python ? &judge->candidate : &fresh;
    Outcome later = {0};
    bool passed = true;
    for (size_t i = 0; passed && i < count; i++) {
        Outcome *outcome = filling == 0 ? &firsts[i] : &later;
        CallOptions options = judge_call_options(judge, &trials[i].shape);
        options.poison = options.fill = fillings[filling];
        options.schedule = i;
        bool bitwise = filling > 0 && judge->problem->deterministic;
        passed = judge_call(judge, runner, &trials[i], &options, outcome) &&
                 (bitwise ? judge_same_bits(judge, &trials[i], &firsts[i], outcome,
                                            "when fresh memory holds other bytes")
                          : judge_compare(judge, &trials[i], outcome));
    }
    outcome_free(&later);
    runner_stop(&fresh);
    return passed || judge_add_context(judge, "with outputs and fresh memory full of 0x%02x",
                                       fillings[filling]);
}

void check_poison(Judge *judge)
{
    const Shape shapes[TRIALS] = {plan_random(judge, 33, 300, COST_MEDIUM),
                                  plan_random(judge, 3, 31, COST_SMALL), judge->repeated};
    Trial trials[TRIALS] = {0};
    Outcome firsts[TRIALS] = {0};
    bool passed = true;
    size_t count = problem_spares_cases(judge->problem) ? 1 : TRIALS;
    Family family = count == 1 ? FAMILY_TYPICAL : FAMILY_SIGNED; /* a lone case must not be void */
    for (size_t i = 0; passed && i < count; i++) {
        passed = judge_draw(judge, &trials[i], &shapes[i], family, ALL_INPUTS);
    }
    for (size_t filling = 0; passed && filling < COUNT_OF(fillings); filling++) {
        passed = try_filling(judge, trials, firsts, count, filling);
    }
    for (size_t i = 0; i < TRIALS; i++) {
        trial_free(&trials[i]);
        outcome_free(&firsts[i]);
    }
    Remark garbage = {0};
    if (passed && contract_garbage(judge, &garbage)) {
        judge_pass(judge, "%zu fillings of outputs%s and guard bands%s", COUNT_OF(fillings),
                   judge->candidate.target.kind == DEVICE_VIRTUAL ? ", scratch, shared memory" : "",
                   garbage.text);
    }
}
