/* determinism: the same inputs give the same bits, whatever order the blocks and warps run in. */
#include "judge/checks/checks.h"
#include "judge/contracts/contracts.h"

#include "base/text.h"
#include "judge/counterexample/counterexample.h"
#include "judge/sweep/sweep.h"

enum { SCHEDULES = 4 };

static bool suggest_any_order(Judge *judge, Trial *trial, const Outcome *again)
{
    Counterexample *counterexample = &judge->result->counterexample;
    if (judge->options->no_shrink || judge->result->failed != judge->check ||
        compare_outputs(&judge->oracle, trial, again, &(Difference){0}) != COMPARED_RIGHT) {
        return false;
    }
    text_copy(counterexample->hint, sizeof counterexample->hint,
              "both are within the bound, so it passes with 'deterministic: false'");
    text_copy(counterexample->declarations[counterexample->declaration_count++], HINT_BYTES,
              "deterministic=false");
    Problem variant = *judge->problem;
    variant.deterministic = false;
    hint_confirm(judge, &variant);
    return false;
}

static bool repeat(Judge *judge, Trial *trial, CallOptions options)
{
    Outcome first = {0};
    Outcome again = {0};
    bool passed = judge_call(judge, &judge->candidate, trial, &options, &first) &&
                  judge_compare(judge, trial, &first);
    for (int i = 1; passed && i < SCHEDULES; i++) {
        options.schedule = random_bits(&judge->random);
        passed = judge_call(judge, &judge->candidate, trial, &options, &again);
        if (passed && !judge->problem->deterministic) {
            passed = judge_compare(judge, trial, &again);
        } else if (passed && !judge_same_bits(judge, trial, &first, &again, "on the same inputs")) {
            passed = suggest_any_order(judge, trial, &again);
        }
    }
    outcome_free(&first);
    outcome_free(&again);
    return passed;
}

static bool try_shape(Judge *judge, const Shape *shape, Family family)
{
    Trial trial = {0};
    bool passed =
        !judge_tries_case(judge) || (judge_draw(judge, &trial, shape, family, ALL_INPUTS) &&
                                     repeat(judge, &trial, judge_call_options(judge, shape)));
    trial_free(&trial);
    return passed;
}

void check_determinism(Judge *judge)
{
    Shape medium = plan_random(judge, 33, 300, COST_MEDIUM);
    bool passed = try_shape(judge, &medium, FAMILY_SIGNED) &&
                  try_shape(judge, &medium, FAMILY_COLLIDING) &&
                  try_shape(judge, &judge->repeated, FAMILY_TYPICAL);
    /* A long, thin shape is where a kernel splits one sum among blocks. */
    for (int axis = 0; passed && axis < (int)judge->problem->axis_names.count; axis++) {
        const Axis *range = &judge->problem->axes[axis];
        Shape shape = plan_random(judge, 3, 16, COST_SMALL);
        shape.size[axis] = MIN(range->max, (int64_t)COST_MEDIUM);
        passed = range->min == range->max || !plan_fit(judge, &shape, axis, COST_REPEATED) ||
                 try_shape(judge, &shape, FAMILY_SIGNED);
    }
    Remark batches = {0};
    if (passed && !judge->stopped && contract_batch_invariance(judge, &batches) &&
        sweep_cards(judge)) {
        const char *varied =
            judge->candidate.target.kind == DEVICE_VIRTUAL ? "schedules" : "repeats";
        judge_pass(judge, "%s over %d %s%s",
                   judge->problem->deterministic
                       ? "the same bits"
                       : "bits may differ (deterministic: false); within the bound",
                   SCHEDULES, varied, batches.text);
        sweep_describe_cards(judge);
    }
}
