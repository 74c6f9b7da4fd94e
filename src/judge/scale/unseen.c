/*
 * Code that only a large shape selects has been sampled at best, so a witness is sought. A call
 * costs little if few of its blocks run, so each axis in turn is made as short as still selects
 * that code. A switch at n = 2048 needs no large m or k, and the shape that is left can often be
 * run whole.
 */
#include "judge/scale/scale.h"
#include "judge/sweep/sweep.h"

enum { PROBING_EFFORT = 500000, MOST_PROBES = 24, MOST_HALVINGS = 40, MOST_SEARCHES = 3 };

typedef struct {
    Scale *scale;
    Shape shape;
    unsigned probes;
} Search;

static bool selects_unseen(Search *search, const Shape *shape)
{
    Scale *scale = search->scale;
    LargeCall call = {0};
    bool selects = shape_is_valid(scale->judge->problem, shape, NULL) &&
                   search->probes++ < MOST_PROBES && large_prepare(scale, &call, shape, NULL) &&
                   large_run(scale, &call, PROBING_EFFORT, false) &&
                   sweep_has_unseen(scale->judge, &scale->runner, &call.outcome);
    large_free(&call);
    return selects;
}

/* Halving keeps a size's divisibility, which selects code too. The most halvings come first. */
static void shorten_axis(Search *search, int axis)
{
    const Axis *range = &search->scale->judge->problem->axes[axis];
    int64_t size = search->shape.size[axis];
    int selecting = 0;
    int too_many = 1;
    while (too_many < MOST_HALVINGS && size >> too_many >= MAX(range->min, 2)) {
        too_many++;
    }
    for (int halvings = too_many - 1; halvings > selecting; halvings = (selecting + too_many) / 2) {
        Shape shape = search->shape;
        shape.size[axis] = axis_snap(range, howmany(size, (int64_t)1 << halvings), true);
        if (selects_unseen(search, &shape)) {
            search->shape = shape;
            selecting = halvings;
        } else {
            too_many = halvings;
        }
    }
}

static bool can_run_whole(Judge *judge, const Shape *shape)
{
    return shape_cost(judge->problem, shape) <= COST_LARGEST &&
           plan_affords(judge, judge->problem, shape);
}

bool unseen_judge(Scale *scale, const LargeCall *call)
{
    Judge *judge = scale->judge;
    if (scale->is_witness || judge->options->only_stated ||
        !sweep_has_unseen(judge, &scale->runner, &call->outcome) ||
        scale->searches++ >= MOST_SEARCHES) {
        return true;
    }
    Search search = {scale, call->inputs.shape, 0};
    for (int axis = 0;
         axis < (int)judge->problem->axis_names.count && !can_run_whole(judge, &search.shape);
         axis++) {
        shorten_axis(&search, axis);
    }
    if (judge->stopped) {
        return false;
    }
    bool passed = can_run_whole(judge, &search.shape)
                      ? judge_case(judge, &search.shape, FAMILY_SIGNED, ALL_INPUTS)
                      : scale_run_witness(scale, &search.shape);
    return passed || judge_add_context(judge, "in code that smaller shapes did not select");
}
