/* The speed decision on made-up samples, stopping rule included. */
#include "testing.h"
#include "timing/statistics.h"

#include <math.h>

enum { RUNS = 100, BUDGET_BLOCKS = 40 };

#define ROPE 0.02

static SpeedEstimate simulate(Random *random, double speedup, double noise)
{
    double blocks[BUDGET_BLOCKS];
    SpeedEstimate estimate;
    size_t count = 0;
    do {
        blocks[count++] = log(speedup) + noise * random_normal(random);
    } while (!speed_is_settled(blocks, count, ROPE, count == BUDGET_BLOCKS, random, &estimate));
    return estimate;
}

static int count_decisions(double speedup, double noise, SpeedDecision decision)
{
    Random random = {1};
    int count = 0;
    for (int run = 0; run < RUNS; run++) {
        count += simulate(&random, speedup, noise).decision == decision;
    }
    return count;
}

TEST(each_decision_is_reached_when_it_is_true)
{
    assert_int_equal(count_decisions(1.10, 0.03, SPEED_FASTER), RUNS);
    assert_int_equal(count_decisions(0.90, 0.03, SPEED_SLOWER), RUNS);
    assert_int_equal(count_decisions(1.00, 0.01, SPEED_EQUIVALENT), RUNS);
}

TEST(noise_gives_no_decision_rather_than_a_wrong_one)
{
    assert_in_range(count_decisions(1.00, 0.15, SPEED_INCONCLUSIVE), RUNS - 3, RUNS);
}

TEST(the_interval_is_about_students)
{
    const double blocks[] = {0.11, 0.07, 0.12, 0.08, 0.10, 0.13, 0.09, 0.06, 0.14, 0.10};
    double half_width = 2.262 * 0.02582 / sqrt(10); /* t(9, 0.975) times the standard error */
    SpeedEstimate estimate = speed_estimate(blocks, COUNT_OF(blocks), ROPE, &(Random){2});
    assert_true(fabs(log(estimate.speedup) - 0.10) < 1e-12);
    assert_true(fabs(log(estimate.interval[1] / estimate.interval[0]) / 2 - half_width) <
                0.1 * half_width);
    assert_true(fabs(estimate.p_faster + estimate.p_equivalent + estimate.p_slower - 1) < 1e-12);
}

RUN_TESTS(T(each_decision_is_reached_when_it_is_true),
          T(noise_gives_no_decision_rather_than_a_wrong_one), T(the_interval_is_about_students))
