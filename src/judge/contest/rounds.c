/* One paired block: new processes, a warm-up, then timed rounds, of which a secret one is checked.
 */
#include "judge/contest/contest.h"

#include "base/clock.h"

#include <math.h>

enum {
    WANTED_BLOCKS = 40, /* in the budget, if calls are cheap enough */
    FEWEST_CALLS = 3,
    SPARE_ROUNDS = 3,   /* about how many of a block are not timed */
    SURPRISE_RARITY = 4 /* once each has been tried, one block in this many has a surprise */
};

/* A call that claims less than this share of every checked one is checked too. */
#define SUSPICIOUSLY_QUICK 0.7

static const Family surprises[] = {FAMILY_WIDE, FAMILY_SIGNED, FAMILY_HUGE, FAMILY_NEGATIVE};

typedef struct {
    Contest *contest;
    Runner runners[SIDE_COUNT];
    uint64_t placement;
    double round_seconds; /* the least that one took, with its drawing and copying */
} Heat;

static bool blame_baseline(Judge *judge, Finding *fault)
{
    error_prefix(&fault->error, "the baseline fails while it is timed: ");
    fault->error.kind = fault->kind == FINDING_UNDECIDED ? fault->error.kind : ERROR_INPUT;
    return judge_stop(judge, &fault->error);
}

static bool call_side(Heat *heat, Side side, const CallOptions *options, CallTimes *times)
{
    Contest *contest = heat->contest;
    Outcome *outcome = &contest->outcomes[side];
    if (!runner_timed_call(&heat->runners[side], &contest->trial.inputs, options, outcome, times)) {
        return side == SIDE_CANDIDATE
                   ? judge_fault(contest->judge, &contest->timed->shape, &outcome->fault)
                   : blame_baseline(contest->judge, &outcome->fault);
    }
    contest->candidate_calls += side == SIDE_CANDIDATE;
    return side != SIDE_CANDIDATE || contest_check_call(contest, times);
}

/* All sides get the same new inputs, in a random order. */
static bool run_round(Heat *heat, Family family, Round *round)
{
    Contest *contest = heat->contest;
    Judge *judge = contest->judge;
    double start = clock_seconds();
    CallOptions options = judge_call_options(judge, &contest->timed->shape);
    options.cold = !judge->options->warm_cache;
    options.placement = heat->placement;
    size_t first = random_below(&judge->random, SIDE_COUNT);
    size_t step = 1 + random_below(&judge->random, SIDE_COUNT - 1);
    bool ran = judge_draw(judge, &contest->trial, &contest->timed->shape, family, ALL_INPUTS);
    for (size_t turn = 0; ran && turn < SIDE_COUNT; turn++) {
        Side side = (first + turn * step) % SIDE_COUNT;
        ran = call_side(heat, side, &options, &round->of[side]);
    }
    heat->round_seconds = fmin(heat->round_seconds, clock_seconds() - start);
    return ran;
}

static bool check_outputs(Contest *contest)
{
    Judge *judge = contest->judge;
    Trial *trial = &contest->trial;
    judge_current(judge)->cases++;
    if (!oracle_expect(&judge->oracle, trial)) {
        return judge_stop(judge, &judge->oracle.error);
    }
    return judge_compare(judge, trial, &contest->outcomes[SIDE_CANDIDATE]) ||
           judge_add_context(judge, "in a timed call, with %s", family_description(trial->family));
}

/* A process can tell that it is being timed, but must not gain by assuming typical values. */
static bool run_surprise(Heat *heat)
{
    Family family = surprises[heat->contest->surprises++ % COUNT_OF(surprises)];
    Round ignored;
    return run_round(heat, family, &ignored) && check_outputs(heat->contest);
}

/* Within these bounds, nothing that the candidate does changes the plan. */
static unsigned affordable_calls(const Heat *heat)
{
    double rounds = heat->contest->budget / WANTED_BLOCKS / heat->round_seconds;
    double rounds_in_fewest = heat->contest->budget / FEWEST_BLOCKS / heat->round_seconds;
    return rounds_in_fewest < FEWEST_CALLS + SPARE_ROUNDS
               ? 1
               : (unsigned)fmax(FEWEST_CALLS, fmin(rounds - SPARE_ROUNDS, MAX_BLOCK_CALLS));
}

/* Calls so long that a block has only one have no use for more than one before it. */
static bool warm_up(Heat *heat)
{
    Contest *contest = heat->contest;
    Round rounds[MOST_WARM_UP_CALLS];
    size_t count = 0;
    do {
        if (!run_round(heat, FAMILY_TYPICAL, &rounds[count++])) {
            return false;
        }
    } while (contest->calls != 1 && count < MOST_WARM_UP_CALLS &&
             !rounds_are_steady(rounds, count));
    contest->calls = contest->calls ? contest->calls : affordable_calls(heat);
    return true;
}

static bool run_timed_rounds(Heat *heat, PairedBlock *block)
{
    Contest *contest = heat->contest;
    Random *random = &contest->judge->random;
    size_t checked = random_below(random, contest->calls);
    size_t rarity = contest->surprises < COUNT_OF(surprises) ? 1 : SURPRISE_RARITY;
    size_t surprise = random_below(random, rarity * contest->calls);
    Round rounds[MAX_BLOCK_CALLS];
    for (size_t i = 0; i < contest->calls; i++) {
        if ((i == surprise && contest->has_reference && !run_surprise(heat)) ||
            !run_round(heat, FAMILY_TYPICAL, &rounds[i])) {
            return false;
        }
        if (i + 1 == contest->calls) {
            clocks_read(&contest->clock_reader, &contest->judge->result->speed.clocks);
        }
        double claimed = rounds[i].of[SIDE_CANDIDATE].claimed;
        if (i == checked || claimed < SUSPICIOUSLY_QUICK * contest->quickest_checked) {
            contest->quickest_checked = fmin(contest->quickest_checked, claimed);
            if (!check_outputs(contest)) {
                return false;
            }
        }
    }
    *block = block_from_rounds(rounds, contest->calls);
    return true;
}

/* Samples within one process are not independent, so each block has new ones. */
bool contest_run_block(Contest *contest, PairedBlock *block)
{
    Heat heat = {.contest = contest,
                 .placement = random_bits(&contest->judge->random),
                 .round_seconds = INFINITY};
    for (Side side = 0; side < SIDE_COUNT; side++) {
        heat.runners[side] = contest->models[side];
    }
    bool passed = warm_up(&heat) && run_timed_rounds(&heat, block);
    for (Side side = 0; side < SIDE_COUNT; side++) {
        runner_stop(&heat.runners[side]);
    }
    return passed;
}
