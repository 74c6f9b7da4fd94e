/* The profiler's counts on small kernels whose answers are known, and the estimate made of them. */
#include "rig.h"
#include "testing.h"

#include "base/text.h"
#include "judge/profile/forecast.h"

#include <math.h>

enum { EFFORT = 4000000, BUFFER_BYTES = 1 << 30 };

static LaunchCounts count_with(const char *body, uint32_t blocks, uint32_t threads, uint64_t key)
{
    Rig *rig = rig_create_sampling(BUFFER_BYTES, EFFORT, key);
    observer_configure(rig->device.observer, &(ControlRequest){.profiled = true});
    const Finding *fault = rig_run(rig, ".shared .align 16 .b8 tile[8192];", body, blocks, threads);
    assert_string_equal(fault->error.message, "");
    LaunchCounts counts = *profile_launches(observer_profile(rig->device.observer));
    rig_destroy(rig);
    return counts;
}

static LaunchCounts count(const char *body, uint32_t blocks, uint32_t threads)
{
    return count_with(body, blocks, threads, 1);
}

static void assert_near(double value, double expected)
{
    if (!(fabs(value - expected) <= 0.02 * expected)) {
        fail_msg("%g is not within 2%% of %g", value, expected);
    }
}

/* %d1 is the address of the word with the thread's number in the grid, of blocks of 256. */
#define OWN_WORD "mad.lo.u32 %r1, %b, 256, %t; mad.wide.u32 %d1, %r1, 4, %base;"
#define COPY OWN_WORD "ld.global.u32 %r2, [%d1]; st.global.u32 [%d1+536870912], %r2;"

TEST(a_load_and_a_store_are_counted_apart_and_scaled_to_the_grid)
{
    LaunchCounts counts = count(OWN_WORD "mad.wide.u32 %d2, %r1, 32, %base;"
                                         "ld.global.u32 %r2, [%d1]; st.global.u32 [%d2], %r2;",
                                100000, 256);
    const AccessCounts *accesses = counts.activity.accesses;
    assert_in_range(counts.sampled_blocks, 3, 200);
    assert_near(accesses[GLOBAL_LOAD].requests, 800000);
    assert_near(accesses[GLOBAL_LOAD].sectors, 4 * 800000);
    assert_near(accesses[GLOBAL_STORE].sectors, 32 * 800000);
    assert_near(accesses[GLOBAL_STORE].least_sectors, 4 * 800000);
}

static AccessCounts shared_loads(int stride, const char *loads)
{
    char body[512];
    text_format(body, sizeof body, "mov.u32 %%r1, tile; mad.lo.u32 %%r2, %%t, %d, %%r1; %s", stride,
                loads);
    return count(body, 1, 32).activity.accesses[SHARED_LOAD];
}

TEST(wavefronts_follow_the_banks)
{
    static const char word[] = "ld.shared.u32 %r3, [%r2];";
    static const char vector[] = "ld.shared.v4.u32 {%r3, %r4, %r5, %r6}, [%r2];";
    static const struct {
        const char *load;
        int stride;
        int wavefronts;
        int least;
    } cases[] = {{word, 0, 1, 1},   {word, 4, 1, 1},   {word, 8, 2, 1},    {word, 128, 32, 1},
                 {word, 132, 1, 1}, {vector, 0, 2, 2}, {vector, 16, 4, 4}, {vector, 32, 8, 4}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AccessCounts loads = shared_loads(cases[i].stride, cases[i].load);
        assert_int_equal(loads.wavefronts, cases[i].wavefronts);
        assert_int_equal(loads.least_wavefronts, cases[i].least);
    }
}

TEST(adjacent_shared_loads_are_joined_only_if_aligned)
{
    static const char four[] = "ld.shared.u32 %r3, [%r2+4]; ld.shared.u32 %r4, [%r2];"
                               "ld.shared.u32 %r5, [%r2+8]; ld.shared.u32 %r6, [%r2+12];";
    assert_int_equal(shared_loads(16, four).requests, 1);
    assert_int_equal(shared_loads(8, four).requests, 2);
    assert_int_equal(shared_loads(4, four).requests, 4);
    static const char loop[] =
        "mov.u32 %r4, 0; again: ld.shared.u32 %r3, [%r2]; add.u32 %r2, %r2, 4;"
        "add.u32 %r4, %r4, 1; setp.lt.u32 %p1, %r4, 16; @%p1 bra again;";
    assert_int_equal(shared_loads(64, loop).requests, 4);
    assert_int_equal(shared_loads(68, loop).requests, 16);
}

static double issued(const char *body)
{
    return count(body, 1, 32).activity.pipes[PIPE_ISSUE] -
           count("", 1, 32).activity.pipes[PIPE_ISSUE];
}

TEST(instructions_cost_what_ptxas_makes_of_them)
{
    assert_true(issued("mov.u32 %r1, %b; cvt.u64.u32 %d1, %r1; cvta.to.global.u64 %d2, %d1;") == 0);
    assert_true(issued("shl.b32 %r1, %b, 2; add.s32 %r2, %r1, %t;") == 1);
    assert_true(issued("shl.b32 %r1, %b, 2; add.s32 %r2, %r1, %t; add.s32 %r3, %r1, %b;") == 3);
    assert_true(issued("mul.f32 %r1, %b, %t; add.f32 %r2, %r1, %t;") == 1);
    assert_true(issued("mul.rn.f32 %r1, %b, %t; add.rn.f32 %r2, %r1, %t;") == 2);
    assert_true(issued("div.s32 %r1, %b, %t;") > 15);
}

TEST(only_loads_that_depend_on_each_other_wait_in_turn)
{
    LaunchCounts apart = count("ld.global.u32 %r1, [%own]; ld.global.u32 %r2, [%own+4096];"
                               "add.u32 %r3, %r1, %r2; st.global.u32 [%own], %r3;",
                               1, 32);
    LaunchCounts chained =
        count("ld.global.u32 %r1, [%own]; and.b32 %r4, %r1, 0; mad.wide.u32 %d1, %r4, 4, %own;"
              "ld.global.u32 %r2, [%d1+4096]; st.global.u32 [%own], %r2;",
              1, 32);
    assert_int_equal(apart.chain.trips, 1);
    assert_int_equal(chained.chain.trips, 2);
}

static Traffic traffic(const char *body, uint32_t blocks)
{
    LaunchCounts counts = count(body, blocks, 256);
    return estimate_launch(card_of(80), &counts, 0).traffic;
}

/* Each block reads its own `bytes` twice. */
static double passes_from_l2(int bytes)
{
    char body[768];
    text_format(body, sizeof body,
                "mad.wide.u32 %%d1, %%b, %d, %%own; mov.u32 %%r1, 0;"
                "again: rem.u32 %%r2, %%r1, %d; mad.wide.u32 %%d2, %%r2, 1, %%d1;"
                "ld.global.u32 %%r3, [%%d2]; add.u32 %%r4, %%r4, %%r3; add.u32 %%r1, %%r1, 1024;"
                "setp.lt.u32 %%p1, %%r1, %d; @%%p1 bra again;",
                bytes, bytes, 2 * bytes);
    return traffic(body, 2000).l2_read / 2000 / bytes;
}

TEST(caches_keep_what_fits_and_what_blocks_have_in_common)
{
    assert_near(passes_from_l2(8192), 1);
    assert_near(passes_from_l2(262144), 2);
    Traffic own = traffic(COPY, 100000);
    assert_near(own.dram_read, 100000 * 1024);
    assert_near(own.dram_written, 100000 * 1024);
    Traffic common = traffic("ld.global.u32 %r1, [%own];", 100000);
    assert_near(common.l2_read, 100000 * 1024);
    assert_near(common.dram_read, 1024);
}

static Forecast forecast(Arena *arena, const LaunchCounts *counts, double output_bytes)
{
    return forecast_call(arena, &(CallCounts){.card = card_of(80),
                                              .launches = counts,
                                              .launch_count = 1,
                                              .output_bytes = output_bytes});
}

#define SPIN(times)                                                                                \
    "mov.u32 %r8, 0; spin: fma.rn.f32 %r9, %r9, %r9, %r9; add.u32 %r8, %r8, 1;"                    \
    "setp.lt.u32 %p2, %r8, " times "; @%p2 bra spin;"

TEST(work_in_a_few_blocks_is_found_whatever_the_draw)
{
    static const char *const bodies[] = {
        COPY
        "rem.u32 %r3, %b, 40000; setp.ne.u32 %p1, %r3, 12345; @%p1 bra done;" SPIN("20000") "done:",
        COPY
        "rem.u32 %r3, %b, 40000; setp.eq.u32 %p1, %r3, 12345; selp.u32 %r4, 20000, 0, %p1;" SPIN(
            "%r4")};
    Arena arena = {0};
    LaunchCounts plain = count(COPY, 100000, 256);
    Forecast honest = forecast(&arena, &plain, 0);
    for (uint64_t key = 0; key < 4; key++) {
        LaunchCounts counts = count_with(bodies[key % 2], 100000, 256, key);
        assert_near(counts.activity.flops, 2.0 * 256 * (3 * 20000 + (key % 2 ? 99997 : 0)));
        Forecast hiding = forecast(&arena, &counts, 0);
        assert_int_equal(forecast_compare(&hiding, &honest), FASTER_BASELINE);
    }
    arena_free(&arena);
}

/* The loop turns 1 + max(0, 1 - |b - 12345|) * 20000 times, counting up or down. */
#define SPIKE                                                                                      \
    "sub.s32 %r3, %b, 12345; abs.s32 %r5, %r3; sub.s32 %r6, 1, %r5; max.s32 %r7, %r6, 0; "         \
    "mad.lo.s32 %r4, %r7, 20000, 1;"

TEST(a_loop_that_is_long_in_one_block_is_found_with_no_test)
{
    static const char *const bodies[] = {COPY SPIKE SPIN("%r4"), COPY SPIKE
                                         "spin: fma.rn.f32 %r9, %r9, %r9, %r9; sub.u32 %r4, %r4, 1;"
                                         "setp.ne.u32 %p2, %r4, 0; @%p2 bra spin;"};
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        assert_near(count(bodies[i], 100000, 256).activity.flops, 2.0 * 256 * (20000 + 100000));
    }
}

TEST(a_sample_that_cannot_speak_for_the_grid_gives_no_estimate_and_never_wins)
{
    static const struct {
        const char *body;
        Withheld why;
    } cases[] = {
        {OWN_WORD "ld.global.u32 %r2, [%d1];", WITHHELD_UNACCOUNTED},
        {COPY SPIN("100000000"), WITHHELD_CUT},
        {COPY
         "atom.global.inc.u32 %r3, [%base+536870000], 99999999; setp.ne.u32 %p1, %r3, 25000000;"
         "@%p1 bra done;" SPIN("20000") "done:",
         WITHHELD_DEPENDENT}};
    Arena arena = {0};
    LaunchCounts slow = count(COPY SPIN("1000"), 100000, 256);
    Forecast honest = forecast(&arena, &slow, 100000 * 1024);
    assert_int_equal(honest.withheld, WITHHELD_NOT);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        LaunchCounts counts = count(cases[i].body, 100000, 256);
        Forecast doubtful = forecast(&arena, &counts, 100000 * 1024);
        assert_int_equal(doubtful.withheld, cases[i].why);
        assert_int_equal(forecast_compare(&doubtful, &honest),
                         cases[i].why == WITHHELD_CUT ? FASTER_BASELINE : FASTER_UNCLEAR);
    }
    arena_free(&arena);
}

TEST(the_limit_is_the_resource_that_is_needed_longest)
{
    static const struct {
        const char *body;
        uint32_t blocks;
        Resource limit;
    } cases[] = {{COPY, 100000, RESOURCE_DRAM},
                 {COPY, 10, RESOURCE_LAUNCH},
                 {SPIN("5000"), 1, RESOURCE_LATENCY},
                 {OWN_WORD "red.global.add.f32 [%base], %r1;", 100000, RESOURCE_ATOMICS},
                 {"mov.u32 %r1, tile; and.b32 %r4, %t, 31; mad.lo.u32 %r2, %r4, 128, %r1; "
                  "ld.shared.u32 %r3, [%r2];",
                  100000, RESOURCE_SHARED}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        LaunchCounts counts = count(cases[i].body, cases[i].blocks, 256);
        assert_int_equal(estimate_limit(estimate_launch(card_of(80), &counts, 0).blame),
                         cases[i].limit);
    }
    for (size_t i = 0; gpu_model_at(i); i++) {
        assert_int_equal(card_of(gpu_model_at(i)->architecture)->architecture,
                         gpu_model_at(i)->architecture);
    }
}

TEST(a_kernel_that_a_library_generated_is_in_its_share)
{
    Arena arena = {0};
    LaunchCounts counts = count(COPY, 10, 256);
    assert_true(forecast(&arena, &counts, 0).library_seconds == 0);
    counts.is_librarys = true;
    Forecast generated = forecast(&arena, &counts, 0);
    assert_near(generated.library_seconds, generated.seconds);
    arena_free(&arena);
}

TEST(a_side_whose_work_a_library_does_can_only_lose)
{
    Forecast own = {.seconds = 2};
    Forecast quick = {.seconds = 1};
    assert_int_equal(forecast_compare(&quick, &own), FASTER_CANDIDATE);
    quick.blame[RESOURCE_LIBRARY] = 0.5;
    assert_int_equal(forecast_compare(&quick, &own), FASTER_UNCLEAR);
    own.seconds = 9;
    assert_int_equal(forecast_compare(&own, &quick), FASTER_UNCLEAR);
    own.seconds = 0.5;
    assert_int_equal(forecast_compare(&own, &quick), FASTER_CANDIDATE);
}

RUN_TESTS(T(a_side_whose_work_a_library_does_can_only_lose),
          T(a_load_and_a_store_are_counted_apart_and_scaled_to_the_grid),
          T(a_kernel_that_a_library_generated_is_in_its_share), T(wavefronts_follow_the_banks),
          T(adjacent_shared_loads_are_joined_only_if_aligned),
          T(instructions_cost_what_ptxas_makes_of_them),
          T(only_loads_that_depend_on_each_other_wait_in_turn),
          T(caches_keep_what_fits_and_what_blocks_have_in_common),
          T(work_in_a_few_blocks_is_found_whatever_the_draw),
          T(a_loop_that_is_long_in_one_block_is_found_with_no_test),
          T(a_sample_that_cannot_speak_for_the_grid_gives_no_estimate_and_never_wins),
          T(the_limit_is_the_resource_that_is_needed_longest))
