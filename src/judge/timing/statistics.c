#include "judge/timing/statistics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    DRAWS = 4000,
    WEIGHT_BITS = 10,
    WEIGHTS = 1 << WEIGHT_BITS,
    TRIMMED_PART = 5 /* from each end: on a busy machine, a few blocks are far out */
};

/*
 * A run tends to stop when its blocks happen to agree, and every look is another chance of a false
 * decision. These three are set so that tests/unit/test_statistics.c keeps its error rates.
 */
#define LOOK_WIDENING 1.15
#define SHARE_TO_DIFFER 0.9975
#define SHARE_TO_MATCH 0.99

/* The mean of `deviations` under any weights moves as the trimmed mean does under them. */
typedef struct {
    size_t count;
    size_t freedom;
    double centre;
    float deviations[MAX_BLOCKS];
} Trimmed;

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

double lower_quartile(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return values[(count - 1) / 4];
}

/* Tukey and McLaughlin: a trimmed mean varies as the winsorised values do. */
static void trim(const double *values, size_t count, Trimmed *trimmed)
{
    double sorted[MAX_BLOCKS];
    memcpy(sorted, values, count * sizeof *values);
    qsort(sorted, count, sizeof *sorted, compare_doubles);
    size_t cut = count / TRIMMED_PART;
    size_t kept = count - 2 * cut;
    double low = sorted[cut];
    double high = sorted[count - 1 - cut];
    double sum = 0;
    for (size_t i = cut; i < count - cut; i++) {
        sum += sorted[i];
    }
    double winsorised_mean = (sum + (double)cut * (low + high)) / (double)count;
    trimmed->count = count;
    trimmed->freedom = kept - 1;
    trimmed->centre = sum / (double)kept;
    for (size_t i = 0; i < count; i++) {
        double deviation = fmin(fmax(sorted[i], low), high) - winsorised_mean;
        trimmed->deviations[i] = (float)(LOOK_WIDENING * deviation * (double)count / (double)kept);
    }
}

TrimmedMean trimmed_mean(const double *values, size_t count)
{
    Trimmed trimmed;
    trim(values, count, &trimmed);
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        squares += (double)trimmed.deviations[i] * trimmed.deviations[i];
    }
    return (TrimmedMean){trimmed.centre, sqrt(squares / (double)(count * (count - 1)))};
}

/* The exponential distribution's quantiles: to pick one is much cheaper than a logarithm. */
typedef struct {
    float quantiles[WEIGHTS];
} Exponential;

static void tabulate(Exponential *exponential)
{
    for (size_t i = 0; i < WEIGHTS; i++) {
        exponential->quantiles[i] = -logf(((float)i + 0.5F) / WEIGHTS);
    }
}

static float draw_exponential(const Exponential *exponential, Random *random)
{
    return exponential->quantiles[random_bits(random) >> (64 - WEIGHT_BITS)];
}

/* Two degrees of freedom are twice an exponential draw. */
static double draw_chi_squared(size_t freedom, const Exponential *exponential, Random *random)
{
    float sum = 0;
    for (size_t i = 0; i < freedom / 2; i++) {
        sum += draw_exponential(exponential, random);
    }
    double odd = freedom % 2 ? random_normal(random) : 0;
    return odd * odd + 2 * sum;
}

/*
 * A mean under Dirichlet weights: the Bayesian bootstrap. That takes the sample's spread for the
 * truth, and so is too sure with few blocks. Its distance from the centre is therefore scaled by a
 * draw of the unknown spread, which turns a normal posterior into Student's.
 */
static double draw_centre(const Trimmed *trimmed, const Exponential *exponential, Random *random)
{
    float total = 0;
    float weighted = 0;
    for (size_t i = 0; i < trimmed->count; i++) {
        float weight = draw_exponential(exponential, random);
        total += weight;
        weighted += weight * trimmed->deviations[i];
    }
    double count = (double)trimmed->count;
    double spread =
        (double)trimmed->freedom / draw_chi_squared(trimmed->freedom, exponential, random);
    return trimmed->centre + weighted / total * sqrt(spread * (count + 1) / (count - 1));
}

/* The draw that sorting would put at `rank`. Hoare's selection, since a sort costs more than the
 * draws. */
static double select_draw(double draws[DRAWS], int rank)
{
    for (int low = 0, high = DRAWS - 1; low < high;) {
        double pivot = draws[rank];
        int left = low;
        int right = high;
        while (left <= right) {
            while (draws[left] < pivot) {
                left++;
            }
            while (draws[right] > pivot) {
                right--;
            }
            if (left <= right) {
                double moved = draws[left];
                draws[left++] = draws[right];
                draws[right--] = moved;
            }
        }
        low = right < rank ? left : low;
        high = left > rank ? right : high;
    }
    return draws[rank];
}

static void fill_plot(double draws[DRAWS], double edge, SpeedEstimate *estimate)
{
    double low = fmin(select_draw(draws, DRAWS / 200), -edge);
    double high = fmax(select_draw(draws, DRAWS - 1 - DRAWS / 200), edge);
    double margin = 0.08 * (high - low) + 1e-9;
    low = estimate->plot_range[0] = low - margin;
    high = estimate->plot_range[1] = high + margin;
    for (size_t i = 0; i < DRAWS; i++) {
        double bin = (draws[i] - low) / (high - low) * PLOT_BINS;
        if (bin >= 0 && bin < PLOT_BINS) {
            estimate->plot[(size_t)bin] += 1.0F / DRAWS;
        }
    }
}

static SpeedDecision decision_of(const SpeedEstimate *estimate)
{
    if (estimate->p_faster >= SHARE_TO_DIFFER) {
        return SPEED_FASTER;
    }
    if (estimate->p_slower >= SHARE_TO_DIFFER) {
        return SPEED_SLOWER;
    }
    return estimate->p_equivalent >= SHARE_TO_MATCH ? SPEED_EQUIVALENT : SPEED_INCONCLUSIVE;
}

SpeedEstimate speed_estimate(const double *log_speedups, size_t count, double rope, Random *random)
{
    Trimmed trimmed;
    trim(log_speedups, count, &trimmed);
    Exponential exponential;
    tabulate(&exponential);
    double edge = log1p(rope);
    double draws[DRAWS];
    int faster = 0;
    int slower = 0;
    for (size_t i = 0; i < DRAWS; i++) {
        draws[i] = draw_centre(&trimmed, &exponential, random);
        faster += draws[i] > edge;
        slower += draws[i] < -edge;
    }
    double low = select_draw(draws, DRAWS / 40);
    double high = select_draw(draws, DRAWS - 1 - DRAWS / 40);
    SpeedEstimate estimate = {
        .speedup = exp(trimmed.centre),
        .interval = {exp(low), exp(high)},
        .p_faster = (double)faster / DRAWS,
        .p_equivalent = (double)(DRAWS - faster - slower) / DRAWS,
        .p_slower = (double)slower / DRAWS,
    };
    estimate.decision = decision_of(&estimate);
    fill_plot(draws, edge, &estimate);
    return estimate;
}
