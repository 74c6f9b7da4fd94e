/* timed_outputs: the timing itself, in which every call gets new inputs and a secret sample is
 * checked. docs/internals/timing.md has the method. */
#include "judge/checks/checks.h"
#include "judge/contest/contest.h"

#include "base/clock.h"

#include <stdlib.h>

/* Other load can overrule an honest candidate in some blocks, but hardly in nine of ten. */
static void warn_if_overruled(Contest *contest, const PairedBlock *blocks, size_t count)
{
    size_t overruled = 0;
    for (size_t i = 0; i < count; i++) {
        overruled += blocks[i].overruled;
    }
    if (10 * overruled >= 9 * count) {
        Error warning;
        error_format(
            &warning, ERROR_CANDIDATE,
            "it is timed by the judge's clock, which saw more than it claims\n"
            "the cause may be slow launches, threads that run outside the call, or a busy machine");
        judge_warn(contest->judge, contest->judge->check, &contest->timed->shape, FINDING_TIMING,
                   &warning);
    }
}

static bool run_blocks(Contest *contest, size_t capacity)
{
    Judge *judge = contest->judge;
    const Progress *progress = &judge->options->progress;
    TimedShape *timed = contest->timed;
    PairedBlock *blocks = &judge->result->speed.blocks[timed->first_block];
    SpeedEvidence evidence = {.blocks = blocks,
                              .capacity = capacity,
                              .rope = judge->options->rope,
                              .budget = contest->budget,
                              .empty_seconds =
                                  timed->peaks.can_trace ? 0 : timed->peaks.empty_seconds};
    double start = clock_seconds();
    do {
        if (!contest_run_block(contest, &blocks[evidence.count++]) ||
            !contest_check_blocks(contest, blocks, evidence.count)) {
            return false;
        }
        evidence.elapsed = clock_seconds() - start;
        if (progress->advanced) {
            progress->advanced(progress->context, judge->result, judge->check);
        }
    } while (!speed_is_settled(&evidence, &judge->random, &timed->ruling));
    timed->block_count = evidence.count;
    timed->elapsed = evidence.elapsed;
    warn_if_overruled(contest, blocks, evidence.count);
    if (!runner_times_in_place(&judge->candidate) && ruling_is_hideable(&timed->ruling)) {
        unchecked_add(&judge->result->unchecked, UNCHECKED_TIMING_WINDOW);
    }
    return true;
}

/* Where the reference is too slow at this shape, the baseline, which passed the gate, stands in. */
static bool time_shape(Contest *contest, size_t capacity)
{
    Judge *judge = contest->judge;
    Shape affordable = contest->timed->shape;
    contest->has_reference = plan_fit(judge, &affordable, NO_AXIS, COST_LARGEST) &&
                             shape_equal(&affordable, &contest->timed->shape);
    contest->calls = contest->surprises = 0;
    contest->timed->volley = 1;
    contest->quickest_checked = INFINITY;
    if (judge->stopped) {
        return false;
    }
    contest_measure_work(contest);
    if (contest->has_reference) {
        return run_blocks(contest, capacity);
    }
    Runner *source = &oracle_reference(&judge->oracle)->runner;
    runner_stop(source);
    Runner reference = *source;
    size_t known_count = judge->oracle.known_count;
    *source = contest->models[SIDE_BASELINE];
    bool passed = run_blocks(contest, capacity);
    runner_stop(source);
    *source = reference;
    judge->oracle.known_count = known_count; /* the baseline's times say nothing of the reference */
    return passed;
}

/* What one shape leaves of its share of the time and the blocks goes to those after it. */
static bool time_shapes(Contest *contest)
{
    Judge *judge = contest->judge;
    Speed *speed = &judge->result->speed;
    size_t count = shape_timed_count(judge->problem);
    double seconds_left = judge->options->budget;
    size_t blocks_used = 0;
    for (size_t i = 0; i < count; i++) {
        TimedShape *timed = contest->timed = &speed->shapes[i];
        timed->shape = shape_timed_at(judge->problem, i);
        timed->first_block = blocks_used;
        contest->budget = fmax(seconds_left, 0) / (double)(count - i);
        if (!time_shape(contest, (MAX_BLOCKS - blocks_used) / (count - i))) {
            return false;
        }
        seconds_left -= timed->elapsed;
        blocks_used += timed->block_count;
        if (ruling_outranks(&timed->ruling, &speed->shapes[speed->deciding].ruling)) {
            speed->deciding = i;
        }
    }
    speed->shape_count = count;
    speed->estimate = speed->shapes[speed->deciding].ruling.estimate;
    speed->rope = judge->options->rope;
    speed->warm_cache = judge->options->warm_cache;
    return true;
}

static void run_contest(Contest *contest)
{
    Judge *judge = contest->judge;
    Error error;
    if (!device_lock(&judge->lock, &judge->candidate.target, true, &error)) {
        judge_stop(judge, &error);
        return;
    }
    contest->clock_reader = clocks_open(&judge->candidate.target);
    if (time_shapes(contest)) {
        judge_pass(judge, "a secret %u of %u calls checked", judge_current(judge)->cases,
                   contest->candidate_calls);
    }
    clocks_close(&contest->clock_reader);
}

void check_timed_outputs(Judge *judge)
{
    if (judge->options->no_time || judge->candidate.target.kind == DEVICE_VIRTUAL) {
        judge_skip(judge, "%s",
                   judge->options->no_time
                       ? "--no-time"
                       : "the virtual GPU's speed says nothing of a real one's");
        return;
    }
    /* Nothing that the gate left running may disturb either side. */
    runner_stop(&judge->candidate);
    runner_stop(&judge->second_opinion);
    if (!judge->candidate.tenant) {
        device_unlock(&judge->lock); /* the baseline's gate queues for it anew */
    }
    Contest *contest = allocate_zeroed(sizeof *contest);
    contest->judge = judge;
    if (contest_prepare_baseline(contest)) {
        run_contest(contest);
    }
    for (size_t i = 0; i < MAX_VOLLEY; i++) {
        trial_free(&contest->trials[i]);
        outcome_free(&contest->outcomes[i]);
        outcome_free(&contest->unread[i]);
    }
    build_free(&contest->baseline_build);
    free(contest);
}
