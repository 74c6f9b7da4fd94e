#include "judge/cases/refusals.h"

#include "base/text.h"

#include <stdlib.h>

enum { MOST_ROUNDS = 32 };

void refusals_begin(Judge *judge)
{
    if (judge->problem->warns_of_refusals) {
        judge->refusals = allocate_zeroed(sizeof *judge->refusals);
        narrowing_begin(&judge->refusals->narrowing, judge->problem);
        judge->problem = &judge->refusals->narrowing.problem;
    }
}

void refusals_free(Judge *judge)
{
    if (judge->refusals) {
        narrowing_free(&judge->refusals->narrowing);
        free(judge->refusals);
    }
}

/* A large probe is not compared: the reference may be too slow there. */
static Answer ask(Judge *judge, const Shape *shape)
{
    Refusals *refusals = judge->refusals;
    Trial trial = {0};
    Outcome outcome = {0};
    CallOptions options = judge_call_options(judge, shape);
    bool taken = judge_draw(judge, &trial, shape, FAMILY_TYPICAL, ALL_INPUTS);
    if (taken && (shape_cost(judge->problem, shape) <= COST_MEDIUM ||
                  !runner_call(&judge->candidate, &trial.inputs, &options, &outcome))) {
        refusals->probing = true;
        taken = outcome.fault.kind != FINDING_REFUSED && judge_trial(judge, &trial, &outcome);
        refusals->probing = false;
    }
    bool refused = outcome.fault.kind == FINDING_REFUSED;
    refusals->probe_failed |= !taken && !refused;
    if (taken || refused) {
        shapes_add(&refusals->narrowing.arena, taken ? &refusals->taken : &refusals->refused,
                   shape);
    }
    if (refused && shape_is_stated(judge->problem, shape)) {
        refusals->error = outcome.fault.error;
    }
    outcome_free(&outcome);
    trial_free(&trial);
    if (taken) {
        return ANSWER_TAKES;
    }
    return refused ? ANSWER_REFUSES : ANSWER_UNKNOWN;
}

static Answer recall_or_ask(Judge *judge, const Shape *shape)
{
    const Refusals *refusals = judge->refusals;
    if (shapes_have(&judge->ran, shape) || shapes_have(&refusals->taken, shape)) {
        return ANSWER_TAKES;
    }
    return shapes_have(&refusals->refused, shape) ? ANSWER_REFUSES : ask(judge, shape);
}

Answer refusals_probe(Judge *judge, const Shape *shape)
{
    bool can_run = !judge->refusals->probe_failed && shape_is_valid(judge->problem, shape, NULL) &&
                   shape_cost(judge->problem, shape) <= plan_limit(judge, COST_LARGEST);
    return can_run ? recall_or_ask(judge, shape) : ANSWER_UNKNOWN;
}

static void blame_stated_shape(Error *error)
{
    text_append(error->message, sizeof error->message,
                "\nit may refuse other shapes, but not the stated one");
}

bool refusals_excuse(Judge *judge, const Shape *shape, Finding *fault)
{
    Refusals *refusals = judge->refusals;
    if (!refusals || refusals->probing) {
        return refusals != NULL;
    }
    bool stated = shape_is_stated(judge->problem, shape) && !shapes_have(&judge->ran, shape);
    Answer answer = stated ? ANSWER_REFUSES : recall_or_ask(judge, shape);
    if (stated) {
        blame_stated_shape(&fault->error);
    } else if (answer == ANSWER_TAKES) {
        text_append(
            fault->error.message, sizeof fault->error.message,
            "\nit takes this shape in another call, so it is not the shape that it refuses");
    } else if (answer == ANSWER_REFUSES) {
        refusals->pending = true;
        refusals->shape = *shape;
        refusals->error = fault->error;
    }
    return !stated && answer != ANSWER_TAKES;
}

/* About half, but a multiple of the same power of two for as long as that can be. */
static int64_t halve(const Axis *axis, int64_t size)
{
    int64_t step = axis->timed & -axis->timed;
    return axis_snap(axis, size / 2 >= step ? size / 2 / step * step : size / 2, false);
}

/* The stated shape, with the chosen axes halved together until it can be afforded. */
static bool shrink_axes(const Problem *problem, unsigned chosen, double max_cost, Shape *shape)
{
    *shape = shape_timed(problem);
    for (bool moved = true; moved;) {
        if (shape_is_valid(problem, shape, NULL) && shape_cost(problem, shape) <= max_cost) {
            return true;
        }
        Shape before = *shape;
        for (size_t i = 0; i < problem->axis_names.count; i++) {
            shape->size[i] =
                chosen >> i & 1 ? halve(&problem->axes[i], shape->size[i]) : shape->size[i];
        }
        moved = !shape_equal(shape, &before);
    }
    return false;
}

/* Shrinks all the free axes, then one, then all but one, then two, and so on. */
static bool search_below(Judge *judge, double max_cost, size_t most_probes, Shape *shape)
{
    const Problem *problem = judge->problem;
    const ShapeList *refused = &judge->refusals->refused;
    size_t limit = refused->count + most_probes;
    unsigned free_axes = 0;
    for (size_t i = 0; i < problem->axis_names.count; i++) {
        free_axes |= (unsigned)(problem->axes[i].min < problem->axes[i].max) << i;
    }
    int count = __builtin_popcount(free_axes);
    for (int turn = 0; turn < MAX(count, 1); turn++) {
        int wanted = turn % 2 ? (turn + 1) / 2 : count - turn / 2;
        for (unsigned chosen = 0; chosen <= free_axes && refused->count < limit; chosen++) {
            if (!(chosen & ~free_axes) && __builtin_popcount(chosen) == wanted &&
                shrink_axes(problem, chosen, plan_limit(judge, max_cost), shape) &&
                refusals_probe(judge, shape) == ANSWER_TAKES) {
                return true;
            }
        }
    }
    return false;
}

static bool first_valid(const Problem *problem, const ShapeList *list, Shape *shape)
{
    for (size_t i = 0; i < list->count; i++) {
        if (shape_is_valid(problem, &list->items[i], NULL)) {
            *shape = list->items[i];
            return true;
        }
    }
    return false;
}

/* A shape of the narrowed problem that the candidate takes; the cheaper, the better. */
static bool find_taken(Judge *judge, Shape *shape)
{
    enum { SMALL_PROBES = 48, LARGE_PROBES = 12 };
    if (first_valid(judge->problem, &judge->ran, shape) ||
        first_valid(judge->problem, &judge->refusals->taken, shape) ||
        search_below(judge, COST_OBSERVED, SMALL_PROBES, shape) ||
        search_below(judge, COST_REPEATED, SMALL_PROBES, shape)) {
        return true;
    }
    *shape = judge->repeated;
    return refusals_probe(judge, shape) == ANSWER_TAKES ||
           search_below(judge, COST_LARGEST, LARGE_PROBES, shape);
}

/*
 * No small shape is left to check at, so only the stated ones are tried. They can reject, but not
 * accept: a candidate must not escape the other checks by refusing their shapes.
 */
static bool give_up(Judge *judge, const char *reason)
{
    Refusals *refusals = judge->refusals;
    Shape stated = shape_timed(judge->problem);
    if (refusals_probe(judge, &stated) == ANSWER_REFUSES) {
        blame_stated_shape(&refusals->error);
        return judge_fail(judge, judge->check, &stated, FINDING_REFUSED, &refusals->error);
    }
    if (refusals->probe_failed) {
        return false;
    }
    char sizes[256];
    shape_describe(judge->problem, &stated, sizes, sizeof sizes);
    refusals->dead_end = refusals->error;
    refusals->dead_end.kind = ERROR_LIMIT;
    error_prefix(&refusals->dead_end,
                 "%s\nthe stated shape is %s; --set NAME=VALUE states a smaller one, and "
                 "--fixed-shapes tries no other\n",
                 reason, sizes);
    refusals->alone = *judge->options;
    refusals->alone.only_stated = true;
    judge->options = &refusals->alone;
    return false;
}

static void replan(Judge *judge, Shape *planned, double max_cost, const Shape *taken)
{
    if (!shape_is_valid(judge->problem, planned, NULL)) {
        *planned = shape_timed(judge->problem);
        *planned = plan_fit(judge, planned, NO_AXIS, max_cost) ? *planned : *taken;
    }
}

static bool narrow(Judge *judge)
{
    static const char none_left[] =
        "it refuses every smaller shape that was tried, and the stated one is too large to check";
    Refusals *refusals = judge->refusals;
    Shape taken;
    if (++refusals->rounds > MOST_ROUNDS) {
        return give_up(judge, "it refuses shapes by no rule that could be found");
    }
    if (!find_taken(judge, &taken)) {
        return give_up(judge, none_left);
    }
    refusals_learn(judge, &taken, &refusals->shape);
    narrowing_describe(&refusals->narrowing, &judge->result->refusal);
    if (!find_taken(judge, &taken)) {
        return give_up(judge, none_left);
    }
    replan(judge, &judge->timed, COST_LARGEST, &taken);
    replan(judge, &judge->repeated, COST_REPEATED, &taken);
    judge->oracle.large = judge->repeated;
    return !refusals->probe_failed && !judge->stopped;
}

/* What earlier checks found stands: they ran on shapes that the candidate took. */
bool refusals_resolve(Judge *judge)
{
    Refusals *refusals = judge->refusals;
    Refusal *first = &judge->result->refusal;
    if (!refusals) {
        return false;
    }
    bool pending = refusals->pending;
    refusals->pending = refusals->probe_failed = false;
    CheckResult *check = judge_current(judge);
    if (!pending || judge->stopped || check->status == CHECK_FAILED) {
        return false;
    }
    if (first->error.kind == ERROR_NONE) {
        first->error = refusals->error;
        first->shape = refusals->shape;
    }
    check->status = CHECK_SKIPPED;
    check->summary[0] = '\0';
    bool goes_on = narrow(judge);
    refusals->probe_failed = false;
    if (goes_on) {
        check->cases = check->void_cases = 0;
        check->elements = 0;
    }
    return goes_on;
}

void refusals_warn(Judge *judge)
{
    const Refusal *refusal = &judge->result->refusal;
    CheckResult *check = judge_current(judge);
    char line[512] = "it refuses some shapes, so is checked only where ";
    for (size_t i = 0; i < refusal->limit_count; i++) {
        text_append(line, sizeof line, "%s%s", i ? "; " : "", refusal->limits[i]);
    }
    if (check->status == CHECK_WARNED) {
        text_append(check->finding.message, sizeof check->finding.message, "\n%s", line);
    } else if (check->status == CHECK_PASSED) {
        Error warning = judge->refusals->error;
        error_prefix(&warning, "%s\n", line);
        judge_warn(judge, judge->check, &judge->refusals->shape, FINDING_REFUSED, &warning);
    }
}
