/*
 * memory and races. The virtual GPU checks bounds on every call and races on every small one, so
 * most faults have shown before these two run. They add shapes that leave partial tiles, and ones
 * with enough blocks to conflict.
 */
#include "judge/checks/checks.h"
#include "judge/contracts/contracts.h"

enum { RAGGED_SHAPES = 6 };

static bool observe_spare_case(Judge *judge, const Shape *shape, Family family)
{
    return !judge_tries_case(judge) || judge_observed_case(judge, shape, family);
}

void check_memory(Judge *judge)
{
    Remark views = {0};
    bool passed = !judge->observer || contract_views(judge, &views);
    for (int i = 0; passed && i < RAGGED_SHAPES; i++) {
        Shape shape = plan_random(judge, 3, 300, COST_OBSERVED);
        Shape odd = shape;
        for (size_t axis = 0; axis < judge->problem->axis_names.count; axis++) {
            odd.size[axis] |= 1;
        }
        passed = observe_spare_case(
            judge, plan_fit(judge, &odd, NO_AXIS, COST_MEDIUM) ? &odd : &shape, FAMILY_SIGNED);
    }
    if (passed) {
        judge_pass(judge, "every access of %u calls in bounds and aligned%s", judge->checked_calls,
                   views.text);
    }
}

void check_races(Judge *judge)
{
    Shape medium = plan_random(judge, 65, 1000, COST_MEDIUM);
    bool passed = judge_observe_typical(judge) &&
                  observe_spare_case(judge, &medium, FAMILY_SIGNED) &&
                  observe_spare_case(judge, &medium, FAMILY_COLLIDING);
    for (int axis = 0; passed && axis < (int)judge->problem->axis_names.count; axis++) {
        Shape shape = plan_random(judge, 2, 5, COST_SMALL);
        shape.size[axis] = MIN(judge->problem->axes[axis].max, (int64_t)COST_OBSERVED);
        passed = !plan_fit(judge, &shape, axis, COST_REPEATED) ||
                 observe_spare_case(judge, &shape, FAMILY_SIGNED);
    }
    Remark streams = {0};
    if (passed && !judge->stopped && contract_streams(judge, &streams)) {
        judge_pass(judge, "no unordered conflicting accesses in %u calls%s", judge->observed_calls,
                   streams.text);
    }
}
