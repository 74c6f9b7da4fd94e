/* The record of what has been run, and cases that add to it. */
#include "judge/sweep/state.h"

#include "run/call/statements.h"

#include <stdlib.h>

_Static_assert(FAMILY_COUNT <= 64, "a visit has a bit for each family");

Sweep *sweep_of(Judge *judge)
{
    judge->sweep = judge->sweep ? judge->sweep : allocate_zeroed(sizeof *judge->sweep);
    return judge->sweep;
}

/* Lists mostly repeat an earlier one, so the search starts where the last one ended. */
static size_t find_visit(Sweep *sweep, const Statement *statement, size_t known, size_t from)
{
    /* One list may have several kernels of one name, as Triton compiles them. */
    known = statement->line == 0 ? sweep->visit_count : known;
    for (size_t i = 0; i < known; i++) {
        if (sweep->visits[(from + i) % known].statement.key == statement->key) {
            return (from + i) % known;
        }
    }
    ARENA_PUSH(&sweep->arena, sweep->visits, sweep->visit_count)->statement = *statement;
    return sweep->visit_count - 1;
}

bool sweep_learn_list(Sweep *sweep, Runner *runner, const Reached *reached)
{
    if (reached->list == sweep->list) {
        return true;
    }
    Arena scratch = {0};
    size_t count = 0;
    const Statement *statements = runner_list_statements(runner, &scratch, &count);
    if (statements) {
        size_t known = sweep->visit_count;
        sweep->list = reached->list;
        sweep->listed = ARENA_NEW(&sweep->arena, size_t, count);
        sweep->listed_count = count;
        sweep->unlisted_count = MAX(sweep->unlisted_count, MAX(reached->count, count) - count);
        for (size_t i = 0, last = 0; i < count; i++) {
            last = sweep->listed[i] = find_visit(sweep, &statements[i], known, last);
        }
    }
    arena_free(&scratch);
    return statements != NULL;
}

static void note_visits(Judge *judge, const Trial *trial, bool observed, const Reached *reached)
{
    Sweep *sweep = judge->sweep;
    size_t before = sweep->reached_count;
    double cost = shape_cost(judge->problem, &trial->shape);
    for (size_t i = 0; i < sweep->listed_count; i++) {
        if (!(reached->bits[i / 8] >> i % 8 & 1)) {
            continue;
        }
        Visit *visit = &sweep->visits[sweep->listed[i]];
        if (!visit->reached || cost < visit->cost) {
            visit->shape = trial->shape;
            visit->cost = cost;
            visit->family = trial->family;
            visit->planted = sweep->planted;
        }
        sweep->reached_count += !visit->reached;
        visit->reached = true;
        visit->observed |= observed;
        visit->families |= 1ULL << trial->family;
    }
    if (sweep->reached_count > before) {
        *ARENA_PUSH(&sweep->arena, sweep->finds, sweep->find_count) = trial->shape;
    }
}

void sweep_note_call(Judge *judge, Runner *runner, const Trial *trial, const CallOptions *options,
                     const Outcome *outcome)
{
    Sweep *sweep = sweep_of(judge);
    if (runner->library == judge->candidate.library) {
        *ARENA_PUSH(&sweep->arena, sweep->tried, sweep->tried_count) = trial->shape;
    }
    sweep->counts_multiprocessors |= outcome->device.counts_multiprocessors != 0;
    const Reached *reached = &outcome->device.reached;
    if (judge->observer && runner->library == judge->observer->library && reached->count > 0 &&
        sweep_learn_list(sweep, runner, reached)) {
        note_visits(judge, trial, options->observed, reached);
        sweep_note_ways(sweep, runner, reached);
    }
}

static bool run_on(Judge *judge, Runner *runner, Trial *trial, bool observed)
{
    CallOptions options = judge_call_options(judge, &trial->shape);
    options.observed |= observed;
    Outcome outcome = {0};
    bool passed = judge_call(judge, runner, trial, &options, &outcome) &&
                  judge_compare(judge, trial, &outcome);
    outcome_free(&outcome);
    return passed;
}

bool sweep_trial(Judge *judge, Trial *trial, bool observed)
{
    if (!run_on(judge, &judge->candidate, trial, observed)) {
        return false;
    }
    bool twice = judge->observer == &judge->second_opinion &&
                 (observed || shape_cost(judge->problem, &trial->shape) <= COST_REPEATED);
    /* To lose the second opinion decides nothing. */
    return !twice || run_on(judge, judge->observer, trial, observed) || !judge->observer;
}

bool sweep_case(Judge *judge, const Shape *shape, Family family, const Clue *planted, bool observed)
{
    Sweep *sweep = sweep_of(judge);
    Trial trial = {0};
    unsigned void_cases = judge_current(judge)->void_cases;
    bool passed = judge_draw(judge, &trial, shape, family, ALL_INPUTS);
    if (passed && planted) {
        sweep_scatter(judge, &trial, planted);
    }
    sweep->planted = planted;
    passed = passed && sweep_trial(judge, &trial, observed);
    sweep->planted = NULL;
    trial_free(&trial);
    if (!passed && planted) {
        judge_add_context(judge, "with values at or near %.9Lg, a constant of the code",
                          planted->term.value);
    } else if (!passed && family != FAMILY_TYPICAL) {
        judge_add_context(judge, "with %s", family_description(family));
    }
    bool unjudged = family == FAMILY_SIGNED && judge_current(judge)->void_cases > void_cases;
    return passed && (!unjudged || sweep_case(judge, shape, FAMILY_TYPICAL, NULL, observed));
}
