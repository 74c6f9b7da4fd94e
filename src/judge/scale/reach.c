/* Reaching one large shape in the best way that it allows, and saying which that was. */
#include "judge/scale/scale.h"

#include <math.h>

/* What a real device is given whole, in bytes; and a processor, as shape_cost prices it. */
#define MOST_WHOLE_BYTES 0x1p31
#define MOST_PROCESSOR_COST 1e9

static bool fits_own_device(const Scale *scale, const Shape *shape)
{
    const Judge *judge = scale->judge;
    DeviceKind kind = judge->candidate.target.kind;
    double most_bytes = fmin(MOST_WHOLE_BYTES, (double)judge->options->memory_limit / 2);
    return kind != DEVICE_VIRTUAL && scale_bytes_at(scale->problem, shape) <= most_bytes &&
           (kind == DEVICE_CUDA || shape_cost(scale->problem, shape) <= MOST_PROCESSOR_COST);
}

bool scale_run_whole(Scale *scale, Tile *tile, LargeCall *call, StatedShape *stated)
{
    if (!large_run_whole(scale, call)) {
        return sample_answer_fault(scale, call, stated);
    }
    ValuesCompared compared = VALUES_NONE;
    bool passed = values_judge(scale, tile, call, &compared);
    if (compared != VALUES_UNCONFIRMED) {
        stated->how = compared == VALUES_ALL ? REACHED_WHOLE : REACHED_PATHS;
    }
    sample_note_obstacle(stated,
                         "values there look wrong, but the reference is too slow to prove it");
    return passed;
}

static bool run_races(Scale *scale, LargeCall *call, StatedShape *stated)
{
    return stated->how < REACHED_SAMPLED || !judge_runs(scale->judge, CHECK_RACES) ||
           large_run(scale, call, EFFORT_FOR_RACES, true) ||
           sample_answer_fault(scale, call, stated);
}

/* With other values, at a shape whose reach is settled. */
static bool run_again(Scale *scale, Tile *tile, LargeCall *call, StatedShape settled)
{
    bool prepared = large_prepare(scale, call, &settled.shape, tile);
    call->is_poisoned = true;
    return prepared && sample_run(scale, tile, call, &settled, EFFORT_FOR_FAMILY);
}

/* A tile's indices are all small. */
static bool has_wider_indices(const Problem *problem, const Tile *tile)
{
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        if (argument_is_input(argument) && !type_is_float(argument->type) && !argument->held &&
            argument_domain(argument, &tile->large).high > tile->small.trial.domains[i].high) {
            return true;
        }
    }
    return false;
}

bool scale_run_spread(Scale *scale, Tile *tile, LargeCall *call, const StatedShape *stated)
{
    tile->small.spreads = has_wider_indices(scale->problem, tile);
    bool passed = !tile->small.spreads || tile_confirm(scale, tile) != REPEATS ||
                  run_again(scale, tile, call, *stated);
    tile->small.spreads = false;
    return passed;
}

/* A guard against overflow may be dropped only when large. */
static bool wants_family(const Scale *scale, const Tile *tile, Family family)
{
    const Trial *small = &tile->small.trial;
    Shape first = shape_timed(scale->problem);
    return (family == FAMILY_OFFSET || family == FAMILY_WIDE) && small->repeats <= 1 &&
           shape_equal(&tile->large, &first) && laws_cost(scale, &small->shape) <= COST_REPEATED;
}

static bool sample_values(Scale *scale, Tile *tile, LargeCall *call, StatedShape *stated,
                          uint64_t effort)
{
    bool passed = sample_run(scale, tile, call, stated, effort) && run_races(scale, call, stated);
    if (!passed || stated->how < REACHED_SAMPLED) {
        return passed;
    }
    passed = scale_run_spread(scale, tile, call, stated);
    for (Family family = 0; passed && family < FAMILY_COUNT; family++) {
        passed = !wants_family(scale, tile, family) || !tile_redraw(scale, tile, family) ||
                 run_again(scale, tile, call, *stated);
    }
    return passed;
}

/* A size that is summed over has a tile only if it has divisors. One close by tells nearly as much.
 */
static bool reach_round_neighbour(Scale *scale, const Shape *shape, uint64_t effort)
{
    StatedShape round = {.shape = tile_round_shape(scale, shape, false)};
    return shape_equal(&round.shape, shape) || scale->judge->options->only_stated ||
           scale_reach(scale, &round, MIN(effort, EFFORT_FOR_ADDRESSES));
}

static bool reach_whole(Scale *scale, StatedShape *witness, uint64_t most_effort)
{
    scale->is_witness = true;
    scale->most_effort = most_effort;
    bool passed = !sample_fits_whole(scale->problem, &witness->shape) ||
                  scale_reach(scale, witness, EFFORT_FOR_FAMILY);
    scale->is_witness = false;
    scale->most_effort = EFFORT_FOR_ALL;
    return passed;
}

bool scale_run_witness(Scale *scale, const Shape *shape)
{
    StatedShape witness = {.shape = tile_round_shape(scale, shape, true)};
    if (shapes_have(&scale->witnesses, &witness.shape)) {
        return true;
    }
    shapes_add(&scale->arena, &scale->witnesses, &witness.shape);
    return reach_whole(scale, &witness, EFFORT_FOR_ALL);
}

/* Judging by a call at a larger shape. Some work grows as the cost does, and some as the data. */
static bool fits_effort(const Problem *problem, const Shape *shape, const LargeCall *call,
                        uint64_t most_effort)
{
    const Shape *large = &call->inputs.shape;
    double share = fmax(shape_cost(problem, shape) / shape_cost(problem, large),
                        shape_elements(problem, shape) / shape_elements(problem, large));
    double effort = share * (double)call->outcome.device.sample.whole_effort;
    return shape_is_valid(problem, shape, NULL) && sample_fits_whole(problem, shape) &&
           effort <= 0.9 * PLANNED_SHARE * (double)most_effort;
}

/* Halves, and gives eighths back to the longest axis. Both keep most of a size's divisibility. */
static bool fit_effort(Scale *scale, const LargeCall *call, uint64_t most_effort, Shape *shape)
{
    const Problem *problem = scale->problem;
    while (!fits_effort(problem, shape, call, most_effort)) {
        if (!shape_fit(problem, shape, NO_AXIS, 0.99 * shape_cost(problem, shape),
                       &scale->judge->random)) {
            return false;
        }
    }
    size_t longest = 0;
    for (size_t axis = 0; axis < problem->axis_names.count; axis++) {
        longest = shape->size[axis] > shape->size[longest] ? axis : longest;
    }
    Shape longer = *shape;
    int64_t eighth = shape->size[longest] / 8;
    for (int count = 0; count < 7; count++) {
        longer.size[longest] += eighth;
        if (longer.size[longest] <= call->inputs.shape.size[longest] &&
            fits_effort(problem, &longer, call, most_effort)) {
            *shape = longer;
        }
    }
    return true;
}

/*
 * If a sample of the stated shape gives no values, the largest shape that can run whole comes next
 * best. That may have no tile, where a smaller one has.
 */
static bool run_last_resort(Scale *scale, StatedShape *stated, const LargeCall *call, bool has_tile)
{
    static const uint64_t efforts[] = {EFFORT_OF_LAST_RESORT, EFFORT_FOR_ALL};
    Shape first = shape_timed(scale->problem);
    if (stated->how != REACHED_PATHS || !shape_equal(&first, &stated->shape) || scale->is_witness ||
        scale->judge->options->only_stated) {
        return true;
    }
    StatedShape whole = {0};
    if (!has_tile || !call->outcome.device.sample.has_partial) {
        whole.shape = first; /* running all of it would give no more */
    }
    for (size_t i = 0; i < COUNT_OF(efforts) && whole.how < REACHED_SAMPLED; i++) {
        Shape shape = first;
        if (!fit_effort(scale, call, efforts[i], &shape) ||
            shape_cost(scale->problem, &shape) <= COST_LARGEST) {
            break;
        }
        shape = tile_round_shape(scale, &shape, false);
        if (shape_equal(&shape, &whole.shape)) {
            continue; /* it has been tried */
        }
        whole = (StatedShape){.shape = shape};
        if (!reach_whole(scale, &whole, efforts[i])) {
            return false;
        }
    }
    if (shape_equal(&whole.shape, &first) && whole.how > stated->how) {
        *stated = whole;
    }
    return true;
}

bool scale_reach(Scale *scale, StatedShape *stated, uint64_t effort)
{
    const Shape *shape = &stated->shape;
    bool can_sample = scale->judge->observer != NULL;
    bool can_run = shape_is_stated(scale->problem, shape) && fits_own_device(scale, shape);
    Tile tile = {0};
    LargeCall call = {0};
    bool has_tile = (can_sample || can_run) && tile_find(scale, shape, &tile);
    bool passed = true;
    if (has_tile && scale->judge->options->only_stated) {
        passed = alone_reach(scale, &tile, &call, stated, effort);
    } else if (has_tile) {
        passed = large_prepare(scale, &call, shape, &tile) &&
                 (can_run ? scale_run_whole(scale, &tile, &call, stated)
                          : sample_values(scale, &tile, &call, stated, effort));
    } else if (can_sample || can_run) {
        sample_note_obstacle(stated, NO_TILE);
    } else {
        sample_note_obstacle(
            stated, "it is too large for this device, and no virtual GPU can run the code");
    }
    if (passed && can_sample && (!has_tile || has_wider_indices(scale->problem, &tile))) {
        passed = large_prepare(scale, &call, shape, NULL) &&
                 sample_run(scale, NULL, &call, stated, MIN(effort, EFFORT_FOR_ADDRESSES)) &&
                 (has_tile || reach_round_neighbour(scale, shape, effort));
    }
    passed = passed && (!can_sample || run_last_resort(scale, stated, &call, has_tile));
    large_free(&call);
    repetition_free(&tile.small);
    return passed && !scale->judge->stopped;
}
