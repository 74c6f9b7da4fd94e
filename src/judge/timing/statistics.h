/* The posterior of a speedup, from the log ratios of paired blocks. Nothing here reads a clock. */
#ifndef KERNVET_JUDGE_TIMING_STATISTICS_H
#define KERNVET_JUDGE_TIMING_STATISTICS_H

#include "base/random.h"

#include <stdbool.h>

enum { MAX_BLOCKS = 1024, PLOT_BINS = 48 };

typedef enum {
    SPEED_NOT_TIMED,
    SPEED_FASTER,
    SPEED_EQUIVALENT,
    SPEED_SLOWER,
    SPEED_INCONCLUSIVE
} SpeedDecision;

typedef struct {
    SpeedDecision decision;
    double speedup;     /* baseline time over candidate time */
    double interval[2]; /* holds 95% of the posterior */
    double p_faster;
    double p_equivalent;
    double p_slower;
    /* The posterior's share in equal steps of the log speedup, over a range that has the ROPE. */
    double plot_range[2];
    float plot[PLOT_BINS];
} SpeedEstimate;

/* A trimmed mean, and the scale of its posterior. */
typedef struct {
    double centre;
    double error;
} TrimmedMean;

const char *speed_decision_name(SpeedDecision decision);

/* These sort the values. The quartile is one of them: the least, of up to four. */
double median(double *values, size_t count);
double lower_quartile(double *values, size_t count);

/* These need from 2 to MAX_BLOCKS values. `rope` is the ROPE's half-width, as a fraction. */
TrimmedMean trimmed_mean(const double *values, size_t count);
SpeedEstimate speed_estimate(const double *log_speedups, size_t count, double rope, Random *random);

#endif
