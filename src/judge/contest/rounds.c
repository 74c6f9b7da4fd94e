/*
 * One paired block: new processes, a warm-up, then timed rounds, of which a secret one is checked.
 * The sides that are alive together are a heat. That is all three, but on an exclusive GPU each
 * side has a heat to itself, with the same timed inputs.
 */
#include "judge/contest/contest.h"

#include "base/clock.h"

#include <math.h>

enum {
    WANTED_BLOCKS = 40, /* in the budget, if calls are cheap enough */
    FEWEST_CALLS = 3,
    SPARE_ROUNDS = 3, /* about how many of a block are not timed */
    FEWEST_IN_VOLLEY = 4,
    BLOCKS_OF_VOLLEYS = 10, /* that the budget must leave room for */
    SURPRISE_RARITY = 4     /* once each has been tried, one block in this many has a surprise */
};

/* A call that claims less than this share of every checked one is checked too. */
#define SUSPICIOUSLY_QUICK 0.7

/* A volley is to keep the device at work for about this long, and has at most so many bytes. */
#define VOLLEY_SECONDS 1e-3
#define VOLLEY_BYTES 2.5e8
#define WARM_VOLLEY_BYTES 4e6 /* which any L2 holds */

static const Family surprises[] = {FAMILY_WIDE, FAMILY_SIGNED, FAMILY_HUGE, FAMILY_NEGATIVE};

typedef struct {
    Contest *contest;
    Runner runners[SIDE_COUNT];
    Side first_side;
    size_t side_count;
    uint64_t placement;
    Random timed_inputs;
    double round_seconds; /* the least that one took, with its drawing and copying */
} Heat;

static bool has_candidate(const Heat *heat)
{
    return heat->side_count == SIDE_COUNT || heat->first_side == SIDE_CANDIDATE;
}

static bool blame_baseline(Judge *judge, Finding *fault)
{
    error_prefix(&fault->error, "the baseline fails while it is timed: ");
    fault->error.kind = fault->kind == FINDING_UNDECIDED ? fault->error.kind : ERROR_INPUT;
    return judge_stop(judge, &fault->error);
}

static bool call_side(Heat *heat, Side side, const Volley *volley, const CallOptions *options,
                      CallTimes *times)
{
    Contest *contest = heat->contest;
    Outcome *outcomes = side == SIDE_CANDIDATE ? contest->outcomes : contest->unread;
    if (!runner_timed_volley(&heat->runners[side], volley, options, outcomes, times)) {
        return side == SIDE_CANDIDATE
                   ? judge_fault(contest->judge, &contest->timed->shape, &outcomes->fault)
                   : blame_baseline(contest->judge, &outcomes->fault);
    }
    contest->candidate_calls += side == SIDE_CANDIDATE ? volley->count : 0;
    return side != SIDE_CANDIDATE || contest_check_call(contest, times);
}

static bool draw_volley(Contest *contest, Family family, Random *source, Volley *volley)
{
    Oracle *oracle = &contest->judge->oracle;
    const TimedShape *timed = contest->timed;
    *volley = (Volley){.count = timed->volley, .is_traced = timed->peaks.can_trace};
    for (unsigned i = 0; i < volley->count; i++) {
        if (!oracle_draw(oracle, &contest->trials[i], &timed->shape, family, ALL_INPUTS, source)) {
            return judge_stop(contest->judge, &oracle->error);
        }
        volley->inputs[i] = &contest->trials[i].inputs;
    }
    return true;
}

/* All sides get the same new inputs, in a random order. */
static bool run_round(Heat *heat, Family family, Random *source, Round *round)
{
    Contest *contest = heat->contest;
    Judge *judge = contest->judge;
    double start = clock_seconds();
    CallOptions options = judge_call_options(judge, &contest->timed->shape);
    options.cold = !judge->options->warm_cache;
    options.placement = heat->placement;
    size_t first = random_below(&judge->random, SIDE_COUNT);
    size_t step = 1 + random_below(&judge->random, SIDE_COUNT - 1);
    Volley volley;
    bool ran = draw_volley(contest, family, source, &volley);
    for (size_t turn = 0; ran && turn < heat->side_count; turn++) {
        Side side = heat->first_side + (first + turn * step) % heat->side_count;
        ran = call_side(heat, side, &volley, &options, &round->of[side]);
    }
    heat->round_seconds = fmin(heat->round_seconds, clock_seconds() - start);
    return ran;
}

static bool check_call(Contest *contest, size_t call)
{
    Judge *judge = contest->judge;
    Trial *trial = &contest->trials[call];
    judge_current(judge)->cases++;
    if (!oracle_expect(&judge->oracle, trial)) {
        return judge_stop(judge, &judge->oracle.error);
    }
    return judge_compare(judge, trial, &contest->outcomes[call]) ||
           judge_add_context(judge, "in a timed call, with %s", family_description(trial->family));
}

/* A volley's time is a sum, so to skip any one of its calls would be a gain. */
static bool check_volley(Contest *contest)
{
    bool passed = true;
    for (size_t call = 0; passed && call < contest->timed->volley; call++) {
        passed = check_call(contest, call);
    }
    return passed;
}

/* A process can tell that it is being timed, but must not gain by assuming typical values. */
static bool run_surprise(Heat *heat)
{
    Contest *contest = heat->contest;
    Random *random = &contest->judge->random;
    Family family = surprises[contest->surprises++ % COUNT_OF(surprises)];
    Round ignored;
    return run_round(heat, family, random, &ignored) &&
           check_call(contest, random_below(random, contest->timed->volley));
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
static bool warm_up(Heat *heat, Round *last)
{
    Contest *contest = heat->contest;
    Round rounds[MOST_WARM_UP_CALLS] = {0};
    size_t count = 0;
    do {
        if (!run_round(heat, FAMILY_TYPICAL, &contest->judge->random, &rounds[count++])) {
            return false;
        }
    } while (contest->calls != 1 && count < MOST_WARM_UP_CALLS &&
             !rounds_are_steady(rounds, count));
    *last = rounds[count - 1];
    return true;
}

/* By the baseline's time, and by what a call costs to draw, to copy and to check. */
static unsigned affordable_volley(const Heat *heat, double baseline_seconds)
{
    Contest *contest = heat->contest;
    Judge *judge = contest->judge;
    double bytes = judge->options->warm_cache ? WARM_VOLLEY_BYTES : VOLLEY_BYTES;
    double wanted = fmin(VOLLEY_SECONDS / baseline_seconds, MAX_VOLLEY);
    if (judge->candidate.target.kind != DEVICE_CUDA || wanted < FEWEST_IN_VOLLEY) {
        return 1;
    }
    double start = clock_seconds();
    oracle_expect(&judge->oracle, &contest->trials[0]); /* a failure comes again at the check */
    double cost = (1 + SPARE_ROUNDS) * heat->round_seconds + 2 * (clock_seconds() - start);
    double affordable = fmax(contest->budget / BLOCKS_OF_VOLLEYS / cost, FEWEST_IN_VOLLEY);
    return (unsigned)fmax(fmin(fmin(wanted, affordable), bytes / contest->timed->bytes), 1);
}

/* A shape's first heat, which has the baseline, shows what calls cost. */
static bool make_plan(Heat *heat, Round *last)
{
    Contest *contest = heat->contest;
    contest->timed->volley = affordable_volley(heat, last->of[SIDE_BASELINE].claimed);
    if (contest->timed->volley > 1) {
        heat->round_seconds = INFINITY;
        if (!warm_up(heat, last)) {
            return false;
        }
    }
    contest->calls = affordable_calls(heat);
    return true;
}

/* On an exclusive GPU, a baseline that stands in for the reference turns the worker out. */
static bool run_warm_round(Heat *heat, Round *round)
{
    return (heat->runners[heat->first_side].worker.process.id || warm_up(heat, &(Round){0})) &&
           run_round(heat, FAMILY_TYPICAL, &heat->timed_inputs, round);
}

/* Only a volley that ends early shows that no call leaves its work to the last. */
static bool run_short_volley(Heat *heat)
{
    Contest *contest = heat->contest;
    Random *random = &contest->judge->random;
    unsigned whole = contest->timed->volley;
    if (whole == 1 || !has_candidate(heat)) {
        return true;
    }
    contest->timed->volley = 1 + (unsigned)random_below(random, whole - 1);
    bool passed = run_round(heat, FAMILY_TYPICAL, random, &(Round){0}) &&
                  check_call(contest, contest->timed->volley - 1);
    contest->timed->volley = whole;
    return passed;
}

static bool run_timed_rounds(Heat *heat, Round *rounds)
{
    Contest *contest = heat->contest;
    Random *random = &contest->judge->random;
    size_t checked = random_below(random, contest->calls);
    size_t rarity = contest->surprises < COUNT_OF(surprises) ? 1 : SURPRISE_RARITY;
    size_t surprise = random_below(random, rarity * contest->calls);
    size_t cut = random_below(random, contest->calls);
    bool may_surprise = contest->has_reference && has_candidate(heat);
    for (size_t i = 0; i < contest->calls; i++) {
        if ((i == surprise && may_surprise && !run_surprise(heat)) ||
            (i == cut && !run_short_volley(heat)) || !run_warm_round(heat, &rounds[i])) {
            return false;
        }
        if (!has_candidate(heat)) {
            continue;
        }
        if (i + 1 == contest->calls) {
            clocks_read(&contest->clock_reader, &contest->judge->result->speed.clocks);
        }
        double claimed = rounds[i].of[SIDE_CANDIDATE].claimed;
        if (i == checked || claimed < SUSPICIOUSLY_QUICK * contest->quickest_checked) {
            contest->quickest_checked = fmin(contest->quickest_checked, claimed);
            if (!check_volley(contest)) {
                return false;
            }
        }
    }
    return true;
}

static bool run_heat(Heat heat, Round *rounds)
{
    Contest *contest = heat.contest;
    for (Side side = 0; side < SIDE_COUNT; side++) {
        heat.runners[side] = contest->models[side];
    }
    Round last;
    bool passed = warm_up(&heat, &last) && (contest->calls > 0 || make_plan(&heat, &last)) &&
                  run_timed_rounds(&heat, rounds);
    for (Side side = 0; side < SIDE_COUNT; side++) {
        runner_stop(&heat.runners[side]);
    }
    return passed;
}

/* Samples within one process are not independent, so each block has new ones. */
bool contest_run_block(Contest *contest, PairedBlock *block)
{
    Random *random = &contest->judge->random;
    Heat heat = {.contest = contest,
                 .side_count = contest->judge->candidate.target.is_exclusive ? 1 : SIDE_COUNT,
                 .round_seconds = INFINITY};
    heat.placement = random_bits(random);
    heat.timed_inputs = (Random){random_bits(random)};
    size_t heats = SIDE_COUNT / heat.side_count;
    size_t first = contest->calls > 0 ? random_below(random, heats) : SIDE_BASELINE;
    Round rounds[MAX_BLOCK_CALLS] = {0};
    for (size_t i = 0; i < heats; i++) {
        heat.first_side = (first + i) % heats;
        if (!run_heat(heat, rounds)) {
            return false;
        }
    }
    *block = block_from_rounds(rounds, contest->calls, contest->timed->volley);
    return true;
}
