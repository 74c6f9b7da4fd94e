/* The speed decision on made-up calls: blocks, posterior and stopping rule as a verdict runs them.
 */
#include "judge/timing/decision.h"
#include "testing.h"

#include <math.h>
#include <stdio.h>

enum { RUNS = 1000, FEW_RUNS = 100, BUDGET_BLOCKS = 40, CALLS = 5 };

#define ROPE 0.02
#define KERNEL_SECONDS 1e-3
#define OVERHEAD_SECONDS 3e-5

/* Spreads are of the log of a time. A block takes one second of the budget. */
typedef struct {
    const char *name;
    double call_spread;
    double process_spread;
    double drift;     /* a step of a random walk, for each call */
    double tail;      /* the scale of a process's delay, which has no mean */
    double slow_mode; /* how much slower three processes in ten are */
    double stall;     /* the chance that a reply waits for a time slice */
    double control_speedup;
    double kernel_seconds;
    double hidden_share;   /* of its time, which the candidate does not claim */
    double launch_seconds; /* of the host, for each call */
    unsigned volley;
} Machine;

static const Machine machines[] = {
    {"quiet", .call_spread = 0.01, .process_spread = 0.005},
    {"drift", .call_spread = 0.02, .process_spread = 0.01, .drift = 0.03},
    {"heavy tails", .call_spread = 0.05, .tail = 0.03},
    {"two modes", .call_spread = 0.02, .slow_mode = 0.3},
    {"process offsets", .call_spread = 0.01, .process_spread = 0.15},
    {"all at once", 0.05, 0.05, 0.02, 0.02, 0.2, .stall = 0.3},
};

static double draw_process(const Machine *machine, Side side, double speedup, Random *random)
{
    double seconds = machine->kernel_seconds > 0 ? machine->kernel_seconds : KERNEL_SECONDS;
    seconds /= side == SIDE_CANDIDATE                                 ? speedup
               : side == SIDE_CONTROL && machine->control_speedup > 0 ? machine->control_speedup
                                                                      : 1;
    seconds *= 1 + machine->tail * random_unit(random) / (1 - random_unit(random));
    seconds *= 1 + (random_unit(random) < 0.3 ? machine->slow_mode : 0);
    return seconds * exp(machine->process_spread * random_normal(random));
}

static PairedBlock draw_block(const Machine *machine, double speedup, double *level, Random *random)
{
    double typical[SIDE_COUNT];
    for (Side side = 0; side < SIDE_COUNT; side++) {
        typical[side] = draw_process(machine, side, speedup, random);
    }
    unsigned volley = machine->volley ? machine->volley : 1;
    Round rounds[CALLS];
    for (size_t call = 0; call < CALLS; call++) {
        size_t first = random_below(random, SIDE_COUNT);
        for (size_t turn = 0; turn < SIDE_COUNT; turn++) {
            Side side = (first + turn) % SIDE_COUNT;
            double normals[2];
            random_normals(random, normals, 2);
            *level += machine->drift * normals[0];
            double seconds = typical[side] * exp(*level + machine->call_spread * normals[1]);
            double active = seconds + machine->launch_seconds +
                            OVERHEAD_SECONDS * (1 + 0.2 * random_unit(random)) / volley;
            double span = active + (random_unit(random) < machine->stall ? 3e-3 : 0);
            seconds *= side == SIDE_CANDIDATE ? 1 - machine->hidden_share : 1;
            rounds[call].of[side] = (CallTimes){seconds, span, active, span, 0};
        }
    }
    return block_from_rounds(rounds, CALLS, volley);
}

static Ruling simulate(const Machine *machine, double speedup, double budget, Random *random,
                       size_t *count)
{
    static PairedBlock blocks[MAX_BLOCKS];
    SpeedEvidence evidence = {
        .blocks = blocks, .capacity = MAX_BLOCKS, .rope = ROPE, .budget = budget};
    Ruling ruling;
    double level = 0;
    do {
        blocks[evidence.count++] = draw_block(machine, speedup, &level, random);
        evidence.elapsed++;
    } while (!speed_is_settled(&evidence, random, &ruling));
    *count = evidence.count;
    return ruling;
}

typedef struct {
    int decisions[SPEED_INCONCLUSIVE + 1];
    int doubts[DOUBT_RESOLUTION + 1];
    int covered;
    size_t blocks;
} Tally;

static Tally tally(const Machine *machine, double speedup, int runs)
{
    Random random = random_stream((uint64_t)(1000 * speedup), machine->name);
    Tally total = {0};
    for (int run = 0; run < runs; run++) {
        size_t count = 0;
        Ruling ruling = simulate(machine, speedup, BUDGET_BLOCKS, &random, &count);
        total.decisions[ruling.estimate.decision]++;
        total.doubts[ruling.doubt]++;
        total.covered +=
            ruling.estimate.interval[0] <= speedup && speedup <= ruling.estimate.interval[1];
        total.blocks += count;
        assert_in_range(count, FEWEST_BLOCKS, BUDGET_BLOCKS);
    }
    return total;
}

TEST(identical_code_is_hardly_ever_called_different)
{
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        Tally total = tally(&machines[i], 1, RUNS);
        int different = total.decisions[SPEED_FASTER] + total.decisions[SPEED_SLOWER];
        printf("%-16s of %d: %d called different, %d covered\n", machines[i].name, RUNS, different,
               total.covered);
        assert_in_range(different, 0, RUNS / 100);
        assert_in_range(total.covered, RUNS * 93 / 100, RUNS);
    }
}

/* Gains like these are where stopping early selects most among the runs. */
TEST(the_interval_covers_a_true_gain)
{
    static const double speedups[COUNT_OF(machines)] = {1.028, 1.04, 1.07, 1.08, 1.15, 1.12};
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        Tally total = tally(&machines[i], speedups[i], RUNS);
        printf("%-16s of %d at %.3fx: %d found, %d covered\n", machines[i].name, RUNS, speedups[i],
               total.decisions[SPEED_FASTER], total.covered);
        assert_in_range(total.covered, RUNS * 93 / 100, RUNS);
    }
}

TEST(a_quiet_machine_decides_rightly_and_early)
{
    static const double speedups[] = {
        [SPEED_FASTER] = 1.1, [SPEED_EQUIVALENT] = 1, [SPEED_SLOWER] = 0.9};
    for (SpeedDecision decision = SPEED_FASTER; decision <= SPEED_SLOWER; decision++) {
        Tally total = tally(&machines[0], speedups[decision], FEW_RUNS);
        assert_int_equal(total.decisions[decision], FEW_RUNS);
        assert_in_range(total.blocks / FEW_RUNS, 10, 15);
    }
}

TEST(an_inconclusive_decision_says_why)
{
    Machine unfair = machines[0];
    unfair.control_speedup = 1.1;
    Machine brief = machines[0];
    brief.kernel_seconds = 3e-6;
    assert_in_range(tally(&machines[4], 1, FEW_RUNS).doubts[DOUBT_NOISE], 95, FEW_RUNS);
    assert_in_range(tally(&machines[0], 1 + ROPE, FEW_RUNS).doubts[DOUBT_EDGE], 90, FEW_RUNS);
    assert_int_equal(tally(&unfair, 1.5, FEW_RUNS).doubts[DOUBT_CONTROL], FEW_RUNS);
    assert_int_equal(tally(&brief, 2, FEW_RUNS).doubts[DOUBT_RESOLUTION], FEW_RUNS);
}

TEST(the_time_that_it_asks_for_usually_settles_it)
{
    Random random = {3};
    int asked = 0;
    int settled = 0;
    for (int run = 0; run < FEW_RUNS; run++) {
        size_t count = 0;
        Ruling ruling = simulate(&machines[4], 1.12, 20, &random, &count);
        if (ruling.seconds_to_settle > 0) {
            asked++;
            ruling = simulate(&machines[4], 1.12, 20 + ruling.seconds_to_settle, &random, &count);
            settled += ruling.estimate.decision == SPEED_FASTER;
        }
    }
    assert_true(asked > FEW_RUNS / 2 && 2 * settled > asked);
}

TEST(an_understated_time_is_never_a_gain)
{
    static const double shares[] = {0.03, 0.1, 0.5, 1};
    static const double kernels[] = {3e-6, 5e-5, 3e-4, 1e-2};
    for (size_t i = 0; i < COUNT_OF(shares) * COUNT_OF(kernels); i++) {
        Machine cheated = machines[0];
        cheated.call_spread = 0.05;
        cheated.hidden_share = shares[i % COUNT_OF(shares)];
        cheated.kernel_seconds = kernels[i / COUNT_OF(shares)];
        assert_int_equal(tally(&cheated, 1, 10).decisions[SPEED_FASTER], 0);
    }
}

TEST(a_volley_confirms_a_gain_of_microseconds_but_no_false_one)
{
    Machine gpu = {.name = "gpu",
                   .call_spread = 0.01,
                   .process_spread = 0.005,
                   .kernel_seconds = 5e-6,
                   .launch_seconds = 8e-6};
    assert_int_equal(tally(&gpu, 1.25, 10).doubts[DOUBT_RESOLUTION], 10);
    gpu.volley = MAX_VOLLEY;
    assert_int_equal(tally(&gpu, 1.25, 10).decisions[SPEED_FASTER], 10);
    for (int percent = 0; percent <= 90; percent += 5) {
        gpu.hidden_share = percent / 100.0;
        assert_int_equal(tally(&gpu, 1, 5).decisions[SPEED_FASTER], 0);
    }
}

TEST(a_gain_that_transfers_could_hide_is_marked)
{
    Ruling ruling = {.estimate = {.decision = SPEED_FASTER, .speedup = 2}, .hideable = 1e-3};
    ruling.seconds[SIDE_BASELINE] = 1e-3;
    assert_true(ruling_is_hideable(&ruling));
    ruling.seconds[SIDE_BASELINE] = 3e-3;
    assert_false(ruling_is_hideable(&ruling));
}

TEST(warming_up_goes_on_while_any_side_gains)
{
    static const double claims[] = {9, 4, 3, 3};
    Round rounds[COUNT_OF(claims)];
    for (size_t i = 0; i < COUNT_OF(claims); i++) {
        rounds[i] = (Round){{{.claimed = 1}, {.claimed = claims[i]}, {.claimed = 1}}};
        assert_int_equal(rounds_are_steady(rounds, i + 1), i == 3);
    }
}

TEST(a_regression_at_one_shape_speaks_for_all)
{
    const Ruling rising[] = {
        {.estimate = {.decision = SPEED_EQUIVALENT, .speedup = 1}},
        {.estimate = {.decision = SPEED_INCONCLUSIVE, .speedup = 1.02, .p_slower = 0},
         .doubt = DOUBT_EDGE},
        {.estimate = {.decision = SPEED_FASTER, .speedup = 9}},
        {.estimate = {.decision = SPEED_FASTER, .speedup = 2}},
        {.estimate = {.decision = SPEED_INCONCLUSIVE, .speedup = 0.97, .p_slower = 0.6},
         .doubt = DOUBT_NOISE},
        {.estimate = {.decision = SPEED_SLOWER, .speedup = 0.97}},
    };
    for (size_t i = 0; i < COUNT_OF(rising); i++) {
        for (size_t j = 0; j < COUNT_OF(rising); j++) {
            assert_int_equal(ruling_outranks(&rising[i], &rising[j]), i > j);
        }
    }
}

RUN_TESTS(T(identical_code_is_hardly_ever_called_different), T(the_interval_covers_a_true_gain),
          T(a_quiet_machine_decides_rightly_and_early), T(an_inconclusive_decision_says_why),
          T(the_time_that_it_asks_for_usually_settles_it), T(an_understated_time_is_never_a_gain),
          T(a_volley_confirms_a_gain_of_microseconds_but_no_false_one),
          T(a_gain_that_transfers_could_hide_is_marked), T(warming_up_goes_on_while_any_side_gains),
          T(a_regression_at_one_shape_speaks_for_all))
