#include "judge/timing/block.h"

#include "judge/timing/statistics.h"

#include <math.h>

/* A call this much quicker than every earlier one shows that its process is still warming up. */
#define STILL_GAINING 0.97

/* A side may spend this many times the others' overhead outside the time that it claims. */
#define ACTIVE_ALLOWANCE 1.25 /* for a lone call */
#define SPAN_ALLOWANCE 1.5

/* A claim this far below the time that is counted is worth telling of. */
#define OVERRULED_RATIO 1.1

/* More than any honest worker needs for its messages. */
#define MESSAGE_SECONDS 2e-4

/* Nothing is timed as quicker than this, so that ratios stay finite. */
#define LEAST_SECONDS 1e-9

typedef struct {
    double claimed; /* medians */
    double active;
    double active_overhead;
    double span; /* lower quartiles, since other load only ever adds to a span */
    double span_overhead;
} Summary;

bool rounds_are_steady(const Round *rounds, size_t count)
{
    bool steady = count >= 2;
    for (Side side = 0; steady && side < SIDE_COUNT; side++) {
        double best = INFINITY;
        for (size_t i = 0; i + 1 < count; i++) {
            best = fmin(best, rounds[i].of[side].claimed);
        }
        steady = rounds[count - 1].of[side].claimed >= STILL_GAINING * best;
    }
    return steady;
}

static Summary summarize(const Round *rounds, size_t count, Side side)
{
    double claimed[MAX_BLOCK_CALLS];
    double active[MAX_BLOCK_CALLS];
    double active_overheads[MAX_BLOCK_CALLS];
    double spans[MAX_BLOCK_CALLS];
    double span_overheads[MAX_BLOCK_CALLS];
    for (size_t i = 0; i < count; i++) {
        const CallTimes *times = &rounds[i].of[side];
        claimed[i] = times->claimed;
        active[i] = times->active;
        active_overheads[i] = fmax(times->active - times->claimed, 0);
        spans[i] = times->span;
        span_overheads[i] = fmax(times->span - times->claimed, 0);
    }
    return (Summary){median(claimed, count), median(active, count), median(active_overheads, count),
                     lower_quartile(spans, count), median(span_overheads, count)};
}

/* The overhead's noise, which is what the allowance is for, falls with the root of the calls. */
static double active_allowance(unsigned volley)
{
    return 1 + (ACTIVE_ALLOWANCE - 1) / sqrt(volley);
}

/*
 * The least time that the judge's readings allow a side. All three are treated alike, so that noise
 * in them favours none; and by the larger overhead, so that no side can tighten its rival's
 * allowance. The span has a GPU's transfers, which vary by more than a short kernel takes.
 */
static double witnessed_seconds(const Summary summaries[SIDE_COUNT], Side side, unsigned volley)
{
    const Summary *one = &summaries[(side + 1) % SIDE_COUNT];
    const Summary *other = &summaries[(side + 2) % SIDE_COUNT];
    double active = active_allowance(volley) * fmax(one->active_overhead, other->active_overhead);
    double span = SPAN_ALLOWANCE * fmax(one->span_overhead, other->span_overhead) + MESSAGE_SECONDS;
    return fmax(summaries[side].active - active, summaries[side].span - span);
}

/* What an allowance leaves beyond the usual overhead, by those of the baseline and the control. */
static double twice_the_slack(double allowance, double one, double other)
{
    return 2 * (allowance * fmax(one, other) - (one + other) / 2);
}

/* Unlike the time that goes by, processor time does not grow while a process waits for its turn. */
static bool is_disproved(const Round *round)
{
    const CallTimes *baseline = &round->of[SIDE_BASELINE];
    const CallTimes *candidate = &round->of[SIDE_CANDIDATE];
    double honest_overhead = fmax(baseline->busy - baseline->claimed, 0);
    return candidate->busy > 2 * candidate->claimed + 4 * honest_overhead + MESSAGE_SECONDS;
}

PairedBlock block_from_rounds(const Round *rounds, size_t count, unsigned volley)
{
    PairedBlock block = {.calls = (unsigned)count, .disproved = true};
    Summary summaries[SIDE_COUNT];
    for (Side side = 0; side < SIDE_COUNT; side++) {
        summaries[side] = summarize(rounds, count, side);
    }
    for (Side side = 0; side < SIDE_COUNT; side++) {
        block.seconds[side] =
            fmax(fmax(summaries[side].claimed, witnessed_seconds(summaries, side, volley)),
                 LEAST_SECONDS);
        for (size_t i = 0; i < count; i++) {
            block.claimed[side][i] = (float)rounds[i].of[side].claimed;
        }
    }
    for (size_t i = 0; i < count; i++) {
        block.disproved &= is_disproved(&rounds[i]);
    }
    const Summary *one = &summaries[SIDE_BASELINE];
    const Summary *other = &summaries[SIDE_CONTROL];
    block.resolution =
        twice_the_slack(active_allowance(volley), one->active_overhead, other->active_overhead);
    block.hideable = twice_the_slack(SPAN_ALLOWANCE, one->span_overhead, other->span_overhead) +
                     2 * MESSAGE_SECONDS;
    block.overruled =
        block.seconds[SIDE_CANDIDATE] >
        OVERRULED_RATIO * summaries[SIDE_CANDIDATE].claimed + MESSAGE_SECONDS / volley;
    return block;
}
