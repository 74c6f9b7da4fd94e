#include "timing/statistics.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

enum { DRAWS = 4000 };

/* Every look is another chance of a false decision, so a region must hold more than 95%. */
#define REQUIRED_SHARE 0.99

const char *speed_decision_name(SpeedDecision decision)
{
    static const char *const names[] = {"not_timed", "faster", "equivalent", "slower",
                                        "inconclusive"};
    return names[decision];
}

static int compare_doubles(const void *left, const void *right)
{
    double first = *(const double *)left;
    double second = *(const double *)right;
    return (first > second) - (first < second);
}

double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/*
 * A mean under Dirichlet weights: the Bayesian bootstrap. That takes the sample's spread for the
 * truth, and so is too sure with few blocks. Its distance from the centre is therefore scaled by a
 * draw of the unknown spread, which turns a normal posterior into Student's.
 */
static double draw_mean(const double *values, size_t count, double centre, Random *random)
{
    double total = 0;
    double weighted = 0;
    for (size_t i = 0; i < count; i++) {
        double weight = -log(1 - random_unit(random));
        total += weight;
        weighted += weight * (values[i] - centre);
    }
    double normals[MAX_BLOCKS];
    double chi_squared = 0;
    random_normals(random, normals, count - 1);
    for (size_t i = 0; i + 1 < count; i++) {
        chi_squared += normals[i] * normals[i];
    }
    return centre + weighted / total * sqrt((double)(count + 1) / chi_squared);
}

SpeedEstimate speed_estimate(const double *log_speedups, size_t count, double rope, Random *random)
{
    double centre = 0;
    for (size_t i = 0; i < count; i++) {
        centre += log_speedups[i] / (double)count;
    }
    double draws[DRAWS];
    int faster = 0;
    int slower = 0;
    for (size_t i = 0; i < DRAWS; i++) {
        draws[i] = draw_mean(log_speedups, count, centre, random);
        faster += draws[i] > log1p(rope);
        slower += draws[i] < -log1p(rope);
    }
    qsort(draws, DRAWS, sizeof *draws, compare_doubles);
    SpeedEstimate estimate = {
        .speedup = exp(centre),
        .interval = {exp(draws[DRAWS / 40]), exp(draws[DRAWS - 1 - DRAWS / 40])},
        .p_faster = (double)faster / DRAWS,
        .p_equivalent = (double)(DRAWS - faster - slower) / DRAWS,
        .p_slower = (double)slower / DRAWS,
    };
    estimate.decision = estimate.p_faster >= REQUIRED_SHARE       ? SPEED_FASTER
                        : estimate.p_slower >= REQUIRED_SHARE     ? SPEED_SLOWER
                        : estimate.p_equivalent >= REQUIRED_SHARE ? SPEED_EQUIVALENT
                                                                  : SPEED_INCONCLUSIVE;
    return estimate;
}

/* It looks only when the number of blocks has doubled, and at the end. */
bool speed_is_settled(const double *log_speedups, size_t count, double rope, bool out_of_time,
                      Random *random, SpeedEstimate *estimate)
{
    bool last = out_of_time || count >= MAX_BLOCKS;
    bool doubled = count % FEWEST_BLOCKS == 0 && powerof2(count / FEWEST_BLOCKS);
    if (count < FEWEST_BLOCKS || !(last || doubled)) {
        return false;
    }
    *estimate = speed_estimate(log_speedups, count, rope, random);
    return last || estimate->decision != SPEED_INCONCLUSIVE;
}
