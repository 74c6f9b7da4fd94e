/* The cards of one architecture run the same code, but not with as many multiprocessors. */
#include "judge/sweep/state.h"

#include "base/text.h"
#include "contract/gpu_model.h"

enum { FEW_BLOCKS = 33, SOME_BLOCKS = 300 };

/* A process keeps what it has been told, so each card gets a new one. */
static void change_card(Judge *judge, int card)
{
    runner_stop(&judge->candidate);
    judge->candidate.target.card = card;
}

/* Such code shares the work out among the multiprocessors: try less than one share, and many. */
static bool try_card(Judge *judge)
{
    Shape shapes[] = {plan_random(judge, 1, FEW_BLOCKS, COST_SMALL),
                      plan_random(judge, FEW_BLOCKS, SOME_BLOCKS, COST_MEDIUM), judge->repeated};
    bool passed = true;
    for (size_t i = 0; passed && i < COUNT_OF(shapes); i++) {
        passed = (i > 0 && !judge_tries_case(judge)) ||
                 judge_case(judge, &shapes[i], FAMILY_SIGNED, ALL_INPUTS);
    }
    for (int axis = 0; passed && axis < (int)judge->problem->axis_names.count; axis++) {
        const Axis *range = &judge->problem->axes[axis];
        Shape shape = plan_random(judge, 3, FEW_BLOCKS, COST_SMALL);
        shape.size[axis] = MIN(range->max, (int64_t)COST_REPEATED);
        passed = range->min == range->max || !plan_fit(judge, &shape, axis, COST_REPEATED) ||
                 judge_spare_case(judge, &shape, FAMILY_SIGNED, ALL_INPUTS);
    }
    return passed;
}

bool sweep_cards(Judge *judge)
{
    Sweep *sweep = sweep_of(judge);
    const Target *target = &judge->candidate.target;
    if (!sweep->counts_multiprocessors || target->kind != DEVICE_VIRTUAL) {
        return true;
    }
    bool passed = true;
    bool was_rejected = judge->result->verdict == VERDICT_REJECTED;
    const GpuCard *card = NULL;
    for (int i = 1; passed && (card = gpu_other_card(target->architecture, i)); i++) {
        change_card(judge, i);
        passed = try_card(judge);
    }
    change_card(judge, 0);
    sweep->has_tried_cards = true;
    if (!passed && judge->result->verdict == VERDICT_REJECTED && !was_rejected) {
        /* A fault such as an overrun belongs to another check than the current one. */
        Error *finding = &judge->result->checks[judge->result->failed].finding;
        text_append(finding->message, sizeof finding->message,
                    "\non an %s, which has %d multiprocessors and not %d", card->name,
                    card->multiprocessors, gpu_model(target->architecture)->multiprocessors);
    }
    return passed;
}

void sweep_describe_cards(Judge *judge)
{
    CheckResult *check = judge_current(judge);
    int architecture = judge->candidate.target.architecture;
    const GpuCard *card = NULL;
    for (int i = 1; sweep_of(judge)->has_tried_cards && (card = gpu_other_card(architecture, i));
         i++) {
        text_append(check->summary, sizeof check->summary, "%s%s",
                    i > 1 ? " and " : "; right on an ", card->name);
    }
}
