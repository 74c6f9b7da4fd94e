/* Choosing shapes that are valid, and that the reference and the device can afford. */
#include "judge/cases/judge.h"
#include "judge/cases/refusals.h"

#include <math.h>

/* What the reference may take, by an estimate that can be four times too high. */
#define LARGEST_SECONDS 3.0
#define REPEATED_SECONDS 0.4

/* For a shape that was chosen by counted cost. Only a slow reference comes near this. */
#define GUARD_SECONDS 12.0

/* Where no shape is cheap, others may cost so many times the least. */
#define ROOM 2.0
#define LARGEST_ROOM 4.0

enum { SMALL_SIZE = 5, CALIBRATION_SIZE = 32, SMALLEST_TELLING_SIZE = 48 };

static bool time_reference(Judge *judge, const Shape *shape)
{
    Random random = {0}; /* how many of these are needed varies, so they leave the streams alone */
    Trial trial = {0};
    Oracle *oracle = &judge->oracle;
    bool timed = oracle_draw(oracle, &trial, shape, FAMILY_TYPICAL, ALL_INPUTS, &random) &&
                 oracle_expect(oracle, &trial);
    trial_free(&trial);
    return timed;
}

/* The next smaller valid shape, which halves the largest axis if it can. */
static bool step_down(const Problem *problem, Shape *shape)
{
    Random random = {0};
    return shape_fit(problem, shape, NO_AXIS, 0.99 * shape_cost(problem, shape), &random);
}

/*
 * A problem need not say how its work grows, so the reference is timed on a ladder of smaller
 * shapes. `shape` becomes the highest rung that is safe to run. False if the reference fails.
 */
static bool climb(Judge *judge, Shape *shape, double max_seconds)
{
    Shape lower = *shape;
    if (oracle_predict_seconds(&judge->oracle, shape) <= max_seconds ||
        !step_down(judge->problem, &lower)) {
        return true;
    }
    Shape reached = lower;
    if (!climb(judge, &reached, max_seconds)) {
        return false;
    }
    if (shape_equal(&reached, &lower) && !time_reference(judge, &lower)) {
        return false;
    }
    if (oracle_predict_seconds(&judge->oracle, shape) > max_seconds) {
        *shape = reached;
    }
    return true;
}

static void note_halvings(Judge *judge, unsigned halvings)
{
    Plan *plan = &judge->result->plan;
    plan->known &= halvings == 0 || plan->count < MAX_PLAN_STEPS;
    if (halvings > 0 && plan->known) {
        plan->steps[plan->count].fitting = judge->fittings;
        plan->steps[plan->count++].halvings = halvings;
    }
    judge->fittings++;
}

static unsigned recorded_halvings(const Plan *plan, unsigned fitting)
{
    for (size_t i = 0; i < plan->count; i++) {
        if (plan->steps[i].fitting == fitting) {
            return plan->steps[i].halvings;
        }
    }
    return 0;
}

/* The clock has a say here and nowhere else in the gate, so a replay is told what it said. */
static bool make_affordable(Judge *judge, Shape *shape, double max_seconds)
{
    const Plan *recorded = judge->options->plan;
    bool replays = recorded && recorded->known;
    Shape reached = *shape;
    if (!replays && !climb(judge, &reached, max_seconds)) {
        return false;
    }
    unsigned wanted = replays ? recorded_halvings(recorded, judge->fittings) : 0;
    unsigned halvings = 0;
    while ((replays ? halvings < wanted : !shape_equal(shape, &reached)) &&
           step_down(judge->problem, shape)) {
        halvings++;
    }
    note_halvings(judge, halvings);
    return true;
}

double plan_limit(const Judge *judge, double max_cost)
{
    return fmax(max_cost, judge->least_cost * (max_cost > COST_REPEATED ? LARGEST_ROOM : ROOM));
}

/* With no cheap shape there is no ladder to climb, and the counted cost alone decides. */
static bool fit_within(Judge *judge, Shape *shape, int kept, double max_cost, double max_seconds)
{
    Random random = random_fork(&judge->random);
    if (judge->refusals) {
        narrowing_equalize(&judge->refusals->narrowing, shape, kept);
    }
    return !judge->stopped &&
           shape_fit(judge->problem, shape, kept, plan_limit(judge, max_cost), &random) &&
           (judge->least_cost > 0 || make_affordable(judge, shape, max_seconds) ||
            judge_stop(judge, &judge->oracle.error));
}

bool plan_fit(Judge *judge, Shape *shape, int kept, double max_cost)
{
    return fit_within(judge, shape, kept, max_cost,
                      max_cost > COST_REPEATED ? LARGEST_SECONDS : REPEATED_SECONDS);
}

/* These shapes are larger than any other check's, so the reference may run out of memory too. */
bool plan_affords(Judge *judge, const Problem *problem, const Shape *shape)
{
    if (judge->stopped) {
        return false;
    }
    const Problem *own = judge->problem;
    Shape affordable = *shape;
    judge->problem = problem;
    bool has_run = make_affordable(judge, &affordable, GUARD_SECONDS);
    judge->problem = own;
    if (!has_run) {
        note_halvings(judge, 1);
    }
    bool affords = has_run && shape_equal(&affordable, shape);
    if (!affords) {
        unchecked_add(&judge->result->unchecked, UNCHECKED_SLOW_CASES);
    }
    return affords;
}

/* Where the weights are most of the cost, a small image saves nothing and shows little. */
static Shape random_sizes(Judge *judge, int64_t low, int64_t high)
{
    if (judge->least_cost > 0 && judge->problem->is_network) {
        low = MAX(low, SMALLEST_TELLING_SIZE);
        high = INT64_MAX;
    }
    Shape shape = {0};
    for (size_t i = 0; i < judge->problem->axis_names.count; i++) {
        const Axis *axis = &judge->problem->axes[i];
        /* Along an axis that starts high or moves in steps, sizes are counted from there and in
         * those. */
        int64_t size =
            random_log_between(&judge->random, MIN(low, axis->max), MIN(high, axis->max));
        if (axis->values && size < axis->min) {
            size = axis->values[(size_t)(size - 1) % MIN(axis->value_count, SMALL_SIZE)];
        }
        shape.size[i] = axis_snap(
            axis, size < axis->min ? axis->min + (size - 1) % SMALL_SIZE * axis->multiple : size,
            true);
    }
    return shape;
}

/* A problem whose sizes are fixed, or all large, has nothing at a low price. */
Shape plan_random(Judge *judge, int64_t low, int64_t high, double max_cost)
{
    Shape wanted = random_sizes(judge, low, high);
    double cost = max_cost;
    while (cost < shape_cost(judge->problem, &judge->repeated)) {
        Shape shape = wanted;
        if (plan_fit(judge, &shape, NO_AXIS, cost)) {
            return shape;
        }
        cost *= 8;
    }
    return plan_fit(judge, &wanted, NO_AXIS, cost) ? wanted : judge->repeated;
}

bool plan_along(Judge *judge, int axis, int64_t size, Shape *shape)
{
    *shape = random_sizes(judge, 1, SMALL_SIZE);
    shape->size[axis] = size;
    Shape any = *shape;
    Random random = random_fork(&judge->random);
    bool fitted = plan_fit(judge, shape, axis, COST_LARGEST);
    if (fitted ? shape->size[axis] < size
               : shape_fit(judge->problem, &any, axis, INFINITY, &random)) {
        judge->result->shrunk_shapes++;
    }
    return fitted;
}

static double find_least_cost(const Problem *problem)
{
    Shape shape = shape_timed(problem);
    while (step_down(problem, &shape)) {
    }
    return shape_cost(problem, &shape);
}

bool plan_begin(Judge *judge)
{
    const Problem *problem = judge->problem;
    judge->result->plan.known = true;
    judge->timed = judge->repeated = shape_timed(problem);
    judge->least_cost = problem->case_share > 0 ? find_least_cost(problem) : 0;
    Shape small = judge->timed;
    for (size_t i = 0; i < problem->axis_names.count; i++) {
        small.size[i] = MIN(small.size[i], CALIBRATION_SIZE);
    }
    if (!shape_fit(problem, &small, NO_AXIS, COST_MEDIUM, &judge->random) &&
        !shape_fit(problem, &small, NO_AXIS, plan_limit(judge, COST_LARGEST), &judge->random)) {
        Error error;
        error_format(
            &error, ERROR_UNSUPPORTED,
            "every shape of the problem is too large to check; give its axes smaller sizes too");
        return judge_stop(judge, &error);
    }
    if (!oracle_calibrate(&judge->oracle, &small, &judge->random)) {
        return judge_stop(judge, &judge->oracle.error);
    }
    if (!plan_fit(judge, &judge->timed, NO_AXIS, COST_LARGEST)) {
        judge->timed = small;
    }
    if (!plan_fit(judge, &judge->repeated, NO_AXIS, COST_REPEATED)) {
        judge->repeated = small;
    }
    judge->oracle.large = judge->repeated;
    return !judge->stopped;
}
