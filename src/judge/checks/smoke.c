/* smoke: does it run at all, on typical values at small shapes? */
#include "judge/judge.h"

void check_smoke(Judge *judge)
{
    Shape round = judge->repeated;
    round = plan_fit(judge, &round, NO_AXIS, COST_SMALL) ? round : judge->repeated;
    Shape uneven = plan_random(judge, 17, 70, COST_OBSERVED);
    if (judge_case(judge, &round, FAMILY_TYPICAL, ALL_INPUTS) &&
        judge_case(judge, &uneven, FAMILY_TYPICAL, ALL_INPUTS)) {
        judge_pass(judge, "typical values at 2 small shapes%s",
                   judge->problem->tolerance.given ? ", within the problem's own tolerance" : "");
    }
}
