/* smoke: does it run at all, on typical values at small shapes? */
#include "judge/checks/checks.h"

/* Elsewhere, recorded values are varied so that no call sees the same ones twice. */
static bool try_recorded(Judge *judge)
{
    bool any = false;
    for (size_t i = 0; i < judge->problem->argument_count; i++) {
        any |= judge->problem->arguments[i].recording != NULL;
    }
    if (!any) {
        return true;
    }
    Trial trial = {0};
    Outcome outcome = {0};
    bool passed = judge_draw(judge, &trial, &judge->timed, FAMILY_TYPICAL, ALL_INPUTS);
    for (size_t i = 0; passed && i < judge->problem->argument_count; i++) {
        if (trial.domains[i].recording) {
            generate_recorded(trial_edit(&trial, i), &trial.domains[i], NULL);
        }
    }
    passed = passed && (judge_trial(judge, &trial, &outcome) ||
                        judge_add_context(judge, "with the values in the problem's files"));
    outcome_free(&outcome);
    trial_free(&trial);
    return passed;
}

void check_smoke(Judge *judge)
{
    Shape round = judge->repeated;
    round = plan_fit(judge, &round, NO_AXIS, COST_SMALL) ? round : judge->repeated;
    Shape uneven = plan_random(judge, 17, 70, COST_OBSERVED);
    if (judge_case(judge, &round, FAMILY_TYPICAL, ALL_INPUTS) &&
        judge_case(judge, &uneven, FAMILY_TYPICAL, ALL_INPUTS) && try_recorded(judge)) {
        judge_pass(judge, "typical values at 2 small shapes%s",
                   judge->problem->tolerance.given ? ", within the problem's own tolerance" : "");
    }
}
