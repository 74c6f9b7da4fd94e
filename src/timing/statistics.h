/* From the log speedups of paired blocks to a decision. Nothing here reads a clock. */
#ifndef KERNVET_TIMING_STATISTICS_H
#define KERNVET_TIMING_STATISTICS_H

#include "base/random.h"

#include <stdbool.h>

enum { FEWEST_BLOCKS = 10, MAX_BLOCKS = 640 };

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
} SpeedEstimate;

const char *speed_decision_name(SpeedDecision decision);

/* Sorts the values. */
double median(double *values, size_t count);

/* Needs two blocks or more. `rope` is the half-width of the region of equivalence, as a fraction.
 */
SpeedEstimate speed_estimate(const double *log_speedups, size_t count, double rope, Random *random);

/* The stopping rule, asked after each block. When it says yes, `estimate` is final. */
bool speed_is_settled(const double *log_speedups, size_t count, double rope, bool out_of_time,
                      Random *random, SpeedEstimate *estimate);

#endif
