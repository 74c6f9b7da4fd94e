#include "judge/timing/decision.h"

#include <math.h>

enum { FIRST_LOOK = 10 };

/* Distances between the centre and the ROPE's edge, in standard errors. */
#define ERRORS_TO_LOOK 1.5    /* nearer than this no region can hold enough of the posterior */
#define ERRORS_TO_DECIDE 3.0  /* about where one does */
#define ERRORS_TO_RESOLVE 4.5 /* and where it does in nine runs of ten or more */

/* A share of the posterior that is as good as none. */
#define NEGLIGIBLE_SHARE 0.01

const char *doubt_name(Doubt doubt)
{
    static const char *const names[] = {"none", "noise", "rope_edge", "control", "resolution"};
    return names[doubt];
}

/* Each look has half as many blocks again as the one before. */
static bool is_look(size_t count)
{
    size_t look = FIRST_LOOK;
    while (look < count) {
        look += look / 2;
    }
    return look == count;
}

static bool is_last(const SpeedEvidence *evidence)
{
    double after_another = evidence->elapsed + evidence->elapsed / (double)evidence->count;
    return evidence->count >= evidence->capacity || after_another > evidence->budget;
}

static void log_speedups(const SpeedEvidence *evidence, Side side, double *values)
{
    for (size_t i = 0; i < evidence->count; i++) {
        const double *seconds = evidence->blocks[i].seconds;
        values[i] = log(seconds[SIDE_BASELINE] / seconds[side]);
    }
}

static void find_medians(const SpeedEvidence *evidence, Ruling *ruling)
{
    double values[MAX_BLOCKS];
    for (Side side = 0; side < SIDE_COUNT; side++) {
        for (size_t i = 0; i < evidence->count; i++) {
            values[i] = evidence->blocks[i].seconds[side];
        }
        ruling->seconds[side] = median(values, evidence->count);
    }
    for (size_t i = 0; i < evidence->count; i++) {
        values[i] = evidence->blocks[i].resolution;
    }
    ruling->resolution = fmax(median(values, evidence->count), evidence->empty_seconds);
    for (size_t i = 0; i < evidence->count; i++) {
        values[i] = evidence->blocks[i].hideable;
    }
    ruling->hideable = median(values, evidence->count);
}

static bool is_too_brief(const Ruling *ruling)
{
    return fmax(ruling->seconds[SIDE_BASELINE], ruling->seconds[SIDE_CANDIDATE]) <
           ruling->resolution;
}

static bool gains_under(const Ruling *ruling, double seconds)
{
    double gain = ruling->seconds[SIDE_BASELINE] * (1 - 1 / ruling->estimate.speedup);
    return ruling->estimate.decision == SPEED_FASTER && gain < seconds;
}

/* A gain that the judge's own clock cannot confirm could be the candidate's invention. */
static bool is_unconfirmed(const Ruling *ruling)
{
    return gains_under(ruling, ruling->resolution);
}

bool ruling_is_hideable(const Ruling *ruling)
{
    return gains_under(ruling, ruling->hideable);
}

static Doubt find_doubt(const Ruling *ruling, double rope)
{
    const SpeedEstimate *estimate = &ruling->estimate;
    const double *control = ruling->control.interval;
    if (is_too_brief(ruling) || is_unconfirmed(ruling)) {
        return DOUBT_RESOLUTION;
    }
    if (control[0] > 1 + rope || control[1] < 1 / (1 + rope)) {
        return DOUBT_CONTROL;
    }
    if (estimate->decision != SPEED_INCONCLUSIVE) {
        return DOUBT_NONE;
    }
    double edge = log1p(rope);
    bool precise = log(estimate->interval[1] / estimate->interval[0]) < 2 * edge;
    bool near_edge = fabs(fabs(log(estimate->speedup)) - edge) < edge / 2;
    return precise && near_edge ? DOUBT_EDGE : DOUBT_NOISE;
}

static double distance_to_edge(const TrimmedMean *location, double rope)
{
    return fabs(fabs(location->centre) - log1p(rope));
}

/* The error falls with the root of the number of blocks; the centre is taken to stay. */
static double seconds_to_settle(const SpeedEvidence *evidence, const TrimmedMean *location)
{
    double shrinking =
        ERRORS_TO_DECIDE * location->error / distance_to_edge(location, evidence->rope);
    double growth = fmax(shrinking * shrinking, 1.5);
    bool possible = growth * (double)evidence->count <= (double)evidence->capacity;
    return possible ? (growth - 1) * evidence->elapsed : 0;
}

static void conclude(const SpeedEvidence *evidence, const TrimmedMean *location, Ruling *ruling)
{
    ruling->doubt = find_doubt(ruling, evidence->rope);
    if (ruling->doubt != DOUBT_NONE) {
        ruling->estimate.decision = SPEED_INCONCLUSIVE;
    }
    if (ruling->doubt == DOUBT_NOISE || ruling->doubt == DOUBT_EDGE) {
        ruling->seconds_to_settle = seconds_to_settle(evidence, location);
    }
    ruling->resolvable = fmax((1 + evidence->rope) * exp(ERRORS_TO_RESOLVE * location->error),
                              1 + ruling->resolution / ruling->seconds[SIDE_CANDIDATE]);
}

bool speed_is_settled(const SpeedEvidence *evidence, Random *random, Ruling *ruling)
{
    size_t count = evidence->count;
    if (count < FEWEST_BLOCKS || !(is_last(evidence) || is_look(count))) {
        return false;
    }
    double values[MAX_BLOCKS];
    log_speedups(evidence, SIDE_CANDIDATE, values);
    TrimmedMean location = trimmed_mean(values, count);
    *ruling = (Ruling){0};
    find_medians(evidence, ruling);
    bool must_stop = is_last(evidence) || is_too_brief(ruling);
    if (!must_stop &&
        distance_to_edge(&location, evidence->rope) < ERRORS_TO_LOOK * location.error) {
        return false;
    }
    ruling->estimate = speed_estimate(values, count, evidence->rope, random);
    if (!must_stop && ruling->estimate.decision == SPEED_INCONCLUSIVE) {
        return false;
    }
    log_speedups(evidence, SIDE_CONTROL, values);
    ruling->control = speed_estimate(values, count, evidence->rope, random);
    conclude(evidence, &location, ruling);
    return must_stop || ruling->doubt != DOUBT_CONTROL;
}

static int rank(const Ruling *ruling)
{
    switch (ruling->estimate.decision) {
    case SPEED_SLOWER: return 4;
    case SPEED_FASTER: return 2;
    case SPEED_INCONCLUSIVE:
        return ruling->doubt == DOUBT_CONTROL || ruling->estimate.p_slower > NEGLIGIBLE_SHARE ? 3
                                                                                              : 1;
    default: return 0;
    }
}

bool ruling_outranks(const Ruling *ruling, const Ruling *other)
{
    return rank(ruling) != rank(other) ? rank(ruling) > rank(other)
                                       : ruling->estimate.speedup < other->estimate.speedup;
}
