/* Each kernel has a race, which must be found under every schedule, until its gap is filled. */
#include "base/text.h"
#include "rig.h"
#include "testing.h"

typedef enum { CLEAN, UNPROMISED, WARNED, RACY } Expected;

static Expected outcome_of(const Rig *rig)
{
    if (rig->device.report.fault.kind == FINDING_RACE) {
        return RACY;
    }
    if (rig->device.observer->warning.kind) {
        return WARNED;
    }
    return rig->device.observer->unchecked == 1U << UNCHECKED_MEMORY_ORDER ? UNPROMISED : CLEAN;
}

/* What is in %r3 at the end is used. */
static void expect(Expected expected, const char *before, const char *gap, const char *after,
                   uint32_t blocks, uint32_t threads)
{
    char body[2048];
    text_format(body, sizeof body,
                "mov.u32 %%r0, s; mad.lo.u32 %%r1, %%t, 4, %%r0; %s %s %s"
                "setp.eq.u32 %%p7, %%r3, 12345; @%%p7 trap;",
                before, gap, after);
    for (uint64_t seed = 0; seed < 8; seed++) {
        Rig *rig = rig_create(4096, true, seed);
        const Finding *fault =
            rig_run(rig, ".shared .align 16 .b32 s[256];", body, blocks, threads);
        Expected found = outcome_of(rig);
        if (found != expected || (fault->kind != FINDING_NONE && fault->kind != FINDING_RACE)) {
            fail_msg("found %d, not %d, in %s: %s", found, expected, body, fault->error.message);
        }
        rig_destroy(rig);
    }
}

static void expect_cure(const char *before, const char *cure, const char *after, uint32_t blocks,
                        uint32_t threads)
{
    expect(RACY, before, "", after, blocks, threads);
    expect(CLEAN, before, cure, after, blocks, threads);
}

#define STORE_OWN "st.shared.u32 [%r1], %t;"
#define LOAD_OTHER(distance) "xor.b32 %r2, %r1, " #distance "; ld.shared.u32 %r3, [%r2];"

TEST(between_warps)
{
    expect_cure(STORE_OWN, "bar.sync 0;", LOAD_OTHER(128), 1, 64);
    expect(RACY, STORE_OWN, "bar.warp.sync -1;", LOAD_OTHER(128), 1, 64);
    expect_cure("ld.shared.u32 %r3, [s];", "bar.sync 0;", STORE_OWN, 1, 256);
}

/* From the second barrier the only way to the store is back through the loop. */
TEST(a_read_races_with_the_next_pass_of_its_loop)
{
    expect_cure("mov.u32 %r4, 0; bar.sync 0; again:"
                "add.u32 %r5, %r4, 99; st.shared.u32 [%r1], %r5; bar.sync 0;" LOAD_OTHER(
                    128) "st.global.u32 [%own], %r3;",
                "bar.sync 0;", "add.u32 %r4, %r4, 1; setp.lt.u32 %p1, %r4, 2; @%p1 bra again;", 1,
                64);
}

/* A racing load is known by its time, which every shuffle before it moves on. */
TEST(a_replay_runs_the_warps_in_the_same_order)
{
    expect(RACY, "bar.sync 0; setp.ge.u32 %p1, %t, 192; @%p1 bra IDLE;",
           "shfl.sync.idx.b32 %r4, %t, 0, 31, -1; setp.eq.u32 %p2, %t, 0; setp.eq.u32 %p3, %t, 64;"
           "@%p2 st.shared.u32 [s], %r4; @%p3 ld.shared.u32 %r3, [s];",
           "IDLE: bar.sync 0;", 1, 256);
}

TEST(between_lanes)
{
    expect_cure(STORE_OWN, "bar.warp.sync -1;", LOAD_OTHER(4), 1, 32);
    const char *half_warps =
        "setp.lt.u32 %p1, %t, 16; selp.b32 %r4, 0xffff, 0xffff0000, %p1; bar.warp.sync %r4;";
    expect(CLEAN, STORE_OWN, half_warps, LOAD_OTHER(4), 1, 32);
    expect(RACY, STORE_OWN, half_warps, LOAD_OTHER(64), 1, 32);
}

TEST(a_named_barrier_orders_only_its_own_warps)
{
    const char *pairs = "shr.u32 %r4, %t, 6; add.u32 %r4, %r4, 1; bar.sync %r4, 64;";
    expect(CLEAN, STORE_OWN, pairs, LOAD_OTHER(128), 1, 128);
    expect(RACY, STORE_OWN, pairs, LOAD_OTHER(256), 1, 128);
}

TEST(neighbouring_bytes_do_not_conflict)
{
    expect(CLEAN, "add.u32 %r2, %r0, %t; st.shared.u8 [%r2], %t;", "", "", 1, 64);
    expect_cure("add.u32 %r2, %r0, %t; st.shared.u8 [%r2], %t;", "bar.sync 0;",
                "ld.shared.u32 %r3, [s];", 1, 64);
}

TEST(between_blocks_a_fence_and_an_atomic_give_order)
{
    const char *publish =
        "mad.wide.u32 %d1, %b, 4, %base; add.u32 %r2, %b, 1; st.u32 [%d1+4], %r2;";
    const char *is_last = "atom.add.u32 %r2, [%base], 1; setp.ne.u32 %p1, %r2, 3; @%p1 ret;";
    char fenced[256];
    char unfenced[256];
    const char *reads = "ld.u32 %r3, [%base+4]; ld.u32 %r4, [%base+16]; add.u32 %r3, %r3, %r4;";
    text_format(fenced, sizeof fenced, "%s membar.gl; %s", is_last, reads);
    text_format(unfenced, sizeof unfenced, "%s %s", is_last, reads);
    expect_cure(publish, "membar.gl;", fenced, 4, 1);
    expect(RACY, publish, "membar.cta;", fenced, 4, 1);
    expect(UNPROMISED, publish, "membar.gl;", unfenced, 4, 1);
}

TEST(order_that_the_model_does_not_promise_is_named)
{
    const char *shuffle = "shfl.sync.bfly.b32 %r4, %t, 1, 31, -1;";
    expect(UNPROMISED, STORE_OWN, shuffle, LOAD_OTHER(4), 1, 32);
    expect(CLEAN, LOAD_OTHER(4), shuffle, STORE_OWN, 1, 32);
    const char *signal = "setp.eq.u32 %p1, %t, 0; @%p1 st.release.gpu.u32 [%base], 1;"
                         "setp.lt.u32 %p1, %t, 32; @%p1 ret;"
                         "wait: ld.acquire.gpu.u32 %r4, [%base]; setp.eq.u32 %p1, %r4, 0;"
                         "@%p1 bra wait;" LOAD_OTHER(128);
    expect(CLEAN, STORE_OWN, "bar.warp.sync -1;", signal, 1, 64);
    expect(UNPROMISED, STORE_OWN, "", signal, 1, 64);
}

#define IN_WARP_3 "shr.u32 %r4, %t, 5; setp.eq.u32 %p3, %r4, 3;"
#define FIRST_OVERWRITES "setp.eq.u32 %p1, %t, 0; @%p1 st.shared.u32 [s], 1;"
#define OTHERS_MEET "@!%p3 bar.sync 1, 224;"

TEST(every_reader_is_remembered)
{
    expect_cure(IN_WARP_3 "@%p3 ld.shared.u32 %r3, [s];" OTHERS_MEET OTHERS_MEET
                          "@!%p3 ld.shared.u32 %r3, [s];" OTHERS_MEET,
                "bar.sync 0;", FIRST_OVERWRITES "bar.sync 0;", 1, 256);
    /* Sixteen lanes that read early are left out of a sync. */
    expect_cure("setp.ge.u32 %p3, %t, 16; @%p3 ld.shared.u32 %r3, [s];"
                "@!%p3 bar.warp.sync 0xffff; @!%p3 ld.shared.u32 %r3, [s];"
                "@!%p3 bar.warp.sync 0xffff; @!%p3 ld.shared.u32 %r3, [s];"
                "@!%p3 bar.warp.sync 0xffff;",
                "bar.warp.sync -1;", FIRST_OVERWRITES, 1, 32);
    /* Of 64 blocks, one has no fence between its read and its ticket. */
    expect_cure("ld.u32 %r3, [%base+4]; setp.ne.u32 %p1, %b, 17; @%p1 membar.gl;", "membar.gl;",
                "atom.add.u32 %r2, [%base], 1; setp.eq.u32 %p1, %r2, 63; @%p1 membar.gl;"
                "@%p1 st.u32 [%base+4], 1;",
                64, 1);
    /* A narrower write splits the word's cell. */
    expect_cure(IN_WARP_3 "ld.shared.u32 %r3, [s];" OTHERS_MEET, "bar.sync 0;",
                "setp.eq.u32 %p1, %t, 0; @%p1 st.shared.u8 [s+3], 1;", 1, 256);
}

TEST(readers_beyond_the_budget_are_not_passed_as_checked)
{
    const char *reads =
        "mov.u32 %r4, 0; mov.u32 %r3, 0; again: ld.u32 %r2, [%own]; add.u32 %r3, %r3, %r2;"
        "bar.warp.sync -1; add.u32 %r4, %r4, 1; setp.lt.u32 %p1, %r4, 20000;"
        "@%p1 bra again; st.u32 [%own], 1;";
    Rig *rig = rig_create(4096, true, 0);
    rig->device.observer->is_reference = true; /* the screen keeps no readers */
    rig_run(rig, "", reads, 1, 32);
    assert_int_equal(outcome_of(rig), UNPROMISED);
    rig_destroy(rig);
}

TEST(a_barrier_with_a_count_does_not_order_warps_that_have_ended)
{
    const char *ends = IN_WARP_3 "@!%p3 bra on; ld.shared.u32 %r2, [s]; st.u32 [%own], %r2;";
    expect(RACY, ends, "ret; on: bar.sync 1, 224; bar.sync 1, 224;", FIRST_OVERWRITES, 1, 256);
    expect(CLEAN, ends, "ret; on: bar.sync 1;", FIRST_OVERWRITES, 1, 256);
    expect(CLEAN, ends, "bar.arrive 1, 256; ret; on: bar.sync 1, 256;", FIRST_OVERWRITES, 1, 256);
    expect(RACY, IN_WARP_3 "@%p3 bar.arrive 1, 256;", ends,
           "ret; on: bar.sync 1, 256;" FIRST_OVERWRITES, 1, 256);
}

TEST(a_barrier_cannot_count_more_threads_than_the_block_has)
{
    Rig *rig = rig_create(4096, false, 0);
    assert_int_equal(rig_run(rig, "", "bar.sync 1, 64;", 1, 33)->kind, FINDING_NONE);
    const Finding *fault = rig_run(rig, "", "bar.sync 1, 96;", 1, 64);
    assert_int_equal(fault->kind, FINDING_SYNC);
    assert_contains(fault->error.message, "waits for 96 threads, but the block has only 64");
    rig_destroy(rig);
}

#define SKIPS_ARITHMETIC                                                                           \
    "mov.u32 %r6, 0; setp.ne.u32 %p2, %r5, 7; @%p2 bra on; mov.u32 %r6, 1; on: "

TEST(a_racing_load_is_a_fault_only_if_its_value_is_used)
{
    /* Thread 0 overwrites what all have loaded, so only its own copy in %r5 is safe. */
    const char *race = "ld.shared.u32 %r5, [s];" FIRST_OVERWRITES;
    static const struct {
        Expected expected;
        const char *use;
    } uses[] = {
        {WARNED, "add.u32 %r6, %r5, 1; @%p1 st.u32 [%own], %r6;"},
        {RACY, "add.u32 %r6, %r5, 1; st.u32 [%own], %r6;"},
        {WARNED, "selp.b32 %r3, %r5, 0, %p1;"},
        {RACY, "selp.b32 %r3, 0, %r5, %p1;"},
        {WARNED, "mov.u32 %r3, %r5; @!%p1 mov.u32 %r3, 0;"},
        {WARNED, "setp.eq.u32 %p2, %r5, 7; and.pred %p2, %p2, %p1; @%p2 st.u32 [%own], 1;"},
        {RACY, "setp.eq.u32 %p2, %r5, 7; @%p2 st.u32 [%own], 1;"},
        {RACY, "and.b32 %r6, %r5, 4; mad.wide.u32 %d1, %r6, 1, %base; ld.u32 %r7, [%d1];"},
        {RACY, "mov.b64 %d1, {%t, %r5}; mov.b64 {%r6, %r3}, %d1;"},
        {WARNED, "shfl.sync.idx.b32 %r6, %r5, 0, 31, -1; @%p1 st.u32 [%own], %r6;"},
        {RACY, "shfl.sync.idx.b32 %r6, %r5, 1, 31, -1; @%p1 st.u32 [%own], %r6;"},
        {WARNED, SKIPS_ARITHMETIC "@%p1 st.u32 [%own], %r6;"},
        {RACY, SKIPS_ARITHMETIC "st.u32 [%own], %r6;"},
        {RACY, "setp.ne.u32 %p2, %r5, 7; @%p2 bra on; st.u32 [%own], 1; on: ret;"},
        {RACY, "setp.eq.u32 %p2, %r5, 7; spin: @%p2 bra spin;"},
        {RACY, "red.add.u32 [%base], %r5;"},
    };
    for (size_t i = 0; i < COUNT_OF(uses); i++) {
        expect(uses[i].expected, race, "", uses[i].use, 1, 64);
    }
    /* One instruction loads twice, and only the value that races is thrown away. */
    expect(WARNED, "mov.u32 %r4, 0; again: mov.u32 %r3, %r5; ld.shared.u32 %r5, [s];",
           "add.u32 %r4, %r4, 1; setp.lt.u32 %p2, %r4, 2; @%p2 bar.sync 0; @%p2 bra again;",
           FIRST_OVERWRITES, 1, 64);
}

/* The store's bytes share one cell with those of the whole vector, and only one word is used. */
TEST(each_word_of_a_racing_vector_is_followed)
{
    const char *race = "setp.eq.u32 %p1, %t, 0; @%p1 st.shared.v4.u32 [s], {%t, %t, %t, %t};"
                       "ld.shared.v4.u32 {%r4, %r5, %r6, %r7}, [s];";
    expect(WARNED, race, "", "", 1, 64);
    expect(RACY, race, "", "mov.u32 %r3, %r6;", 1, 64);
}

TEST(a_replay_leaves_results_and_counts_as_they_were)
{
    Rig *rig = rig_create(4096, true, 0);
    rig_run(rig, "",
            "ld.u32 %r1, [%base]; ld.u32 %r2, [%own]; add.u32 %r2, %r2, 5; st.u32 [%own], %r2;"
            "red.add.u32 [%base+1024], 1;",
            1, 64);
    assert_int_equal(outcome_of(rig), WARNED);
    assert_int_equal(((uint32_t *)rig->bytes)[9], 5);
    assert_int_equal(((uint32_t *)rig->bytes)[256], 64);
    assert_int_equal(rig->device.report.counts.bytes_written, 2 * 4 * 64);
    rig_destroy(rig);
}

TEST(atomics_conflict_only_with_plain_accesses)
{
    expect(CLEAN, "red.add.u32 [%base], 1;", "", "", 4, 64);
    expect(RACY, "red.add.u32 [%base], 1;", "", "ld.u32 %r3, [%base];", 4, 1);
    /* Only the last atomic is kept, so only a barrier of all who made them settles the rest. */
    expect(CLEAN, "red.add.u32 [%base], 1;", "bar.sync 0;", "ld.u32 %r3, [%base];", 1, 64);
    expect(UNPROMISED, "setp.ge.u32 %p1, %t, 64; @%p1 ret; red.add.u32 [%base], 1;",
           "bar.sync 1, 64;", "ld.u32 %r3, [%base];", 1, 96);
    expect(RACY, "red.cta.add.u32 [%base], 1;", "", "", 4, 1);
    expect(UNPROMISED, "ld.u32 %r2, [%base];", "",
           "add.u32 %r3, %r2, 1; atom.cas.b32 %r2, [%base], %r2, %r3;", 4, 64);
}

TEST(two_old_idioms_are_only_warnings)
{
    expect(WARNED, "st.u32 [%base], 7;", "", "ld.u32 %r2, [%base];", 4, 64);
    expect(RACY, "add.u32 %r2, %b, 1; st.u32 [%base], %r2;", "", "", 4, 1);
    expect(WARNED, "st.volatile.shared.u32 [%r1], %t;", "",
           "xor.b32 %r2, %r1, 4; ld.volatile.shared.u32 %r3, [%r2];", 1, 32);
}

TEST(between_warps_volatile_serves_for_a_flag_but_not_for_data)
{
    const char *store = "st.volatile.shared.u32 [%r1], %t; xor.b32 %r2, %r1, 128;";
    expect_cure(store, "bar.sync 0;", "ld.volatile.shared.u32 %r4, [%r2]; st.u32 [%own], %r4;", 1,
                64);
    expect(UNPROMISED, store, "", "ld.volatile.shared.u32 %r3, [%r2];", 1, 64);
    expect(CLEAN, store, "",
           "wait: ld.volatile.shared.u32 %r3, [%r2]; setp.gt.u32 %p1, %r3, 64; @%p1 bra wait;", 1,
           64);
}

static Expected store_in_one_word(const char *opening, const char *declarations)
{
    Rig *rig = rig_create(4096, true, 0);
    rig->opening = opening;
    rig->directives = ".reqntid 64";
    rig_run(rig, declarations, ".shared .b32 s; .loc 2 4 1\nst.shared.u32 [s], %t;", 1, 64);
    Expected found = outcome_of(rig);
    rig_destroy(rig);
    return found;
}

/* CUDA can fix its block's size, name a Python file, and put any words into the module's middle. */
TEST(only_tritons_reductions_may_store_in_one_word)
{
#define LLVM "//\n// Generated by LLVM NVPTX Back-End\n//\n"
    assert_int_equal(store_in_one_word(LLVM, ".file 2 \"a.py\""), UNPROMISED);
    assert_int_equal(store_in_one_word("", LLVM ".file 2 \"a.py\""), RACY);
}

TEST(a_report_names_both_sides)
{
    Rig *rig = rig_create(4096, true, 0);
    const Finding *fault = rig_run(
        rig, "",
        ".loc 1 4 1\nst.u32 [%own], %t;\n.loc 1 9 1\nld.u32 %r1, [%own+4]; st.u32 [%own+64], %r1;",
        1, 2);
    assert_int_equal(fault->error.line, 9);
    assert_contains(fault->error.message, "this read of byte 4 of an allocation races with a write "
                                          "by thread 1 of block 0 at kernel.cu:4");
    assert_contains(fault->error.message, "in kernel test, thread 0 of block 0");
    rig_destroy(rig);
}

RUN_TESTS(T(between_warps), T(a_read_races_with_the_next_pass_of_its_loop),
          T(a_replay_runs_the_warps_in_the_same_order), T(between_lanes),
          T(a_named_barrier_orders_only_its_own_warps), T(neighbouring_bytes_do_not_conflict),
          T(between_blocks_a_fence_and_an_atomic_give_order),
          T(order_that_the_model_does_not_promise_is_named), T(every_reader_is_remembered),
          T(readers_beyond_the_budget_are_not_passed_as_checked),
          T(a_barrier_with_a_count_does_not_order_warps_that_have_ended),
          T(a_barrier_cannot_count_more_threads_than_the_block_has),
          T(a_racing_load_is_a_fault_only_if_its_value_is_used),
          T(each_word_of_a_racing_vector_is_followed),
          T(a_replay_leaves_results_and_counts_as_they_were),
          T(atomics_conflict_only_with_plain_accesses), T(two_old_idioms_are_only_warnings),
          T(between_warps_volatile_serves_for_a_flag_but_not_for_data),
          T(only_tritons_reductions_may_store_in_one_word), T(a_report_names_both_sides))
