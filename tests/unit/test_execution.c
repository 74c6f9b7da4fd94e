/* Divergence, synchronisation, limits, faults and counts. */
#include "rig.h"
#include "testing.h"

#include <stdlib.h>

enum { WORDS = 256 };

/* Returns word `index` of the buffer, which must come out the same under several schedules. */
static uint32_t result_of(const char *declarations, const char *body, uint32_t blocks,
                          uint32_t threads, size_t index)
{
    uint32_t result = 0;
    for (uint64_t seed = 0; seed < 4; seed++) {
        Rig *rig = rig_create(WORDS * sizeof result, seed % 2, seed);
        assert_string_equal(rig_run(rig, declarations, body, blocks, threads)->error.message, "");
        uint32_t word = ((uint32_t *)rig->bytes)[index];
        assert_true(seed == 0 || word == result);
        result = word;
        rig_destroy(rig);
    }
    return result;
}

static void expect_fault(const char *declarations, const char *body, uint32_t threads,
                         FindingKind kind, const char *message)
{
    Rig *rig = rig_create(WORDS * sizeof(uint32_t), false, 0);
    const Finding *fault = rig_run(rig, declarations, body, 2, threads);
    assert_contains(fault->error.message, message);
    assert_int_equal(fault->kind, kind);
    rig_destroy(rig);
}

TEST(lanes_reconverge_after_loops_of_different_lengths)
{
    const char *body =
        "mov.u32 %r1, 0; again: add.u32 %r1, %r1, 1; setp.le.u32 %p1, %r1, %t; @%p1 bra again;"
        "activemask.b32 %r2; redux.sync.add.u32 %r3, %r1, %r2; st.u32 [%own], %r3;";
    assert_int_equal(result_of("", body, 1, 32, 0), 32 * 33 / 2);
}

TEST(lanes_of_one_warp_can_take_turns_at_a_lock)
{
    const char *body =
        "spin: atom.cas.b32 %r1, [%base], 0, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra spin;"
        "ld.u32 %r2, [%base+4]; add.u32 %r2, %r2, 1; st.u32 [%base+4], %r2; membar.gl; "
        "atom.exch.b32 %r1, [%base], 0;";
    assert_int_equal(result_of("", body, 3, 70, 1), 3 * 70);
}

TEST(a_block_can_wait_for_the_one_before_it)
{
    const char *body =
        "wait: ld.volatile.u32 %r1, [%base]; setp.ne.u32 %p1, %r1, %b; @%p1 bra wait;"
        "add.u32 %r1, %r1, 1; st.volatile.u32 [%base], %r1;";
    assert_int_equal(result_of("", body, 50, 1, 0), 50);
}

TEST(lanes_meet_at_different_copies_of_a_shuffle)
{
    const char *body =
        "setp.lt.u32 %p1, %t, 16; @%p1 bra low; shfl.sync.bfly.b32 %r1, %t, 16, 31, -1; bra done;"
        "low: shfl.sync.bfly.b32 %r1, %t, 16, 31, -1; done: st.u32 [%own], %r1;";
    assert_int_equal(result_of("", body, 1, 32, 3), 19);
}

TEST(a_barrier_does_not_wait_for_threads_that_ended)
{
    const char *body = "setp.ge.u32 %p1, %t, 40; @%p1 ret; setp.lt.u32 %p2, %t, 7; "
                       "bar.red.popc.u32 %r1, 0, %p2; st.u32 [%own], %r1;";
    assert_int_equal(result_of("", body, 1, 128, 39), 7);
}

TEST(recursion_keeps_each_activations_registers)
{
    const char *factorial =
        ".func (.param .b32 out) f(.param .b32 in) { .reg .b32 n, m; .reg .pred p; ld.param.u32 n, "
        "[in]; mov.u32 m, 1;"
        "setp.eq.u32 p, n, 0; @p bra done; { .param .b32 a, r; sub.u32 m, n, 1; st.param.b32 [a], "
        "m; call (r), f, (a);"
        "ld.param.b32 m, [r]; } mul.lo.u32 m, m, n; done: st.param.b32 [out], m; ret; }";
    const char *body = ".param .b32 a, r; st.param.b32 [a], %t; call (r), f, (a); ld.param.b32 "
                       "%r1, [r]; st.u32 [%own], %r1;";
    assert_int_equal(result_of(factorial, body, 1, 8, 7), 5040);
}

TEST(every_memory_space_is_bounded)
{
    expect_fault("", "ld.global.u32 %r1, [%own+1020];", 2, FINDING_BOUNDS,
                 "4-byte read at byte 1024 of an allocation");
    expect_fault("", "st.global.u32 [%own-4], %t;", 32, FINDING_BOUNDS, "write at byte -4");
    expect_fault(".shared .b32 a[8], b[8];", "ld.shared.u32 %r1, [b]; ld.shared.u32 %r1, [a+32];",
                 1, FINDING_BOUNDS, "byte 32 of shared a");
    expect_fault("", ".local .b32 a[2]; st.local.u32 [a+8], %t;", 1, FINDING_BOUNDS,
                 "local memory");
    expect_fault(".const .b32 c[2];", "ld.const.u32 %r1, [c+8];", 1, FINDING_BOUNDS, "byte 8 of c");
    expect_fault("", "ld.param.u32 %r1, [buffer+8];", 1, FINDING_BOUNDS, "parameters");
    expect_fault("", "ld.global.v2.u32 {%r1, %r2}, [%own];", 2, FINDING_ALIGNMENT,
                 "misaligned 8-byte read at byte 4");
}

TEST(a_fault_names_its_line_and_thread)
{
    Rig *rig = rig_create(64, false, 0);
    const Finding *fault = rig_run(rig, "", ".loc 1 17 3\nst.global.u32 [%own], %t;", 1, 32);
    assert_string_equal(fault->error.file, "kernel.cu");
    assert_int_equal(fault->error.line, 17);
    assert_contains(fault->error.message, "thread 16 of block 0");
    rig_destroy(rig);
}

TEST(what_cannot_end_is_reported)
{
    expect_fault("", "again: bra again;", 32, FINDING_HANG, "hangs");
    expect_fault("", "wait: ld.volatile.u32 %r1, [%base]; setp.eq.u32 %p1, %r1, 0; @%p1 bra wait;",
                 32, FINDING_HANG, "waiting for each other");
    expect_fault("", "setp.lt.u32 %p1, %t, 8; @%p1 bar.warp.sync -1; bar.sync 0;", 32, FINDING_SYNC,
                 "deadlock: bar.warp.sync");
    expect_fault("", "setp.lt.u32 %p1, %t, 32; @%p1 bar.sync 1; bar.sync 0;", 64, FINDING_SYNC,
                 "deadlock");
    expect_fault("", "setp.lt.u32 %p1, %t, 8; @%p1 bar.sync 0; @!%p1 bar.sync 0;", 32, FINDING_SYNC,
                 "divergent barrier");
    expect_fault("", "shfl.sync.idx.b32 %r1, %t, 0, 31, 0xffff;", 32, FINDING_SYNC,
                 "not in its mask");
}

TEST(launch_limits_are_enforced)
{
    expect_fault("", "", 1025, FINDING_LAUNCH, "at most 1024 threads");
    expect_fault("", "", 0, FINDING_LAUNCH, "a size is zero");
    expect_fault(".shared .b8 s[49153];", "ld.shared.u8 %r1, [s];", 1, FINDING_LAUNCH, "48 KiB");
}

TEST(what_is_not_implemented_is_undecided_by_name_if_it_is_reached)
{
    expect_fault("", "tex.1d.v4.f32.s32 {%r1, %r2, %r3, %r4}, [%base, {%t}];", 1, FINDING_UNDECIDED,
                 "tex.1d.v4.f32.s32");
    expect_fault("", "add.novel.s32 %r1, %t, 1;", 1, FINDING_UNDECIDED, "add.novel.s32");
    expect_fault("", "mov.u32 %r1, %pm0;", 1, FINDING_UNDECIDED, "mov.u32");
    assert_int_equal(result_of("", "st.u32 [%base], 5; ret; add.novel.s32 %r1, %t, 1;", 1, 1, 0),
                     5);
}

TEST(counts_are_exact_for_active_threads)
{
    Rig *rig = rig_create(WORDS * sizeof(uint32_t), false, 0);
    rig_run(rig, "",
            "ld.global.f32 %r1, [%own]; setp.lt.u32 %p1, %t, 5; @%p1 fma.rn.f32 %r1, %r1, %r1, "
            "%r1; neg.f32 %r1, %r1;"
            "add.f16x2 %r2, %r1, %r1; @%p1 st.global.u16 [%own+512], %h1; @%p1 red.global.add.f32 "
            "[%base+1020], %r1;",
            3, 40);
    const Counts *counts = &rig->device.report.counts;
    assert_int_equal(counts->flops, 3 * (5 * 2 + 40 * 2 + 5));
    assert_int_equal(counts->bytes_read, 3 * (40 * 4 + 5 * 4));
    assert_int_equal(counts->bytes_written, 3 * (5 * 2 + 5 * 4));
    rig_destroy(rig);
}

static uint64_t arrival_order(uint64_t seed, const char *host_threads)
{
    setenv("KERNVET_THREADS", host_threads, 1);
    Rig *rig = rig_create(WORDS * sizeof(uint32_t), false, seed);
    rig_run(rig, "",
            "setp.ne.u32 %p1, %t, 0; @%p1 ret; atom.add.u32 %r1, [%base], 1; mad.wide.u32 %d1, "
            "%r1, 4, %base; st.u32 [%d1+4], %b;",
            200, 256);
    uint64_t hash = 0;
    for (size_t i = 0; i < WORDS; i++) {
        hash = random_mix(hash + ((uint32_t *)rig->bytes)[i]);
    }
    rig_destroy(rig);
    return hash;
}

TEST(the_seed_alone_decides_the_order_of_atomics)
{
    assert_int_equal(arrival_order(1, "1"), arrival_order(1, "4"));
    assert_int_not_equal(arrival_order(1, "4"), arrival_order(2, "4"));
}

TEST(a_parameters_address_fits_32_bits)
{
    Rig *rig = rig_create(4096, true, 0);
    const char *body =
        "mov.b32 %r1, buffer; cvt.u64.u32 %d1, %r1; cvta.param.u64 %d2, %d1; ld.u64 %d3, [%d2];"
        "ld.param.u64 %d4, [%r1]; mov.b64 %d5, buffer; ld.param.u64 %d6, [%d5];"
        "st.u64 [%base], %d3; st.u64 [%base+8], %d4; st.u64 [%base+16], %d6;";
    assert_int_equal(rig_run(rig, "", body, 1, 1)->kind, FINDING_NONE);
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(((uint64_t *)rig->bytes)[i], rig->address);
    }
    assert_int_equal(
        rig_run(rig, "", "mov.b32 %r1, buffer; ld.param.u64 %d1, [%r1+8];", 1, 1)->kind,
        FINDING_BOUNDS);
    rig_destroy(rig);
}

RUN_TESTS(T(a_parameters_address_fits_32_bits),
          T(lanes_reconverge_after_loops_of_different_lengths),
          T(lanes_of_one_warp_can_take_turns_at_a_lock), T(a_block_can_wait_for_the_one_before_it),
          T(lanes_meet_at_different_copies_of_a_shuffle),
          T(a_barrier_does_not_wait_for_threads_that_ended),
          T(recursion_keeps_each_activations_registers), T(every_memory_space_is_bounded),
          T(a_fault_names_its_line_and_thread), T(what_cannot_end_is_reported),
          T(launch_limits_are_enforced),
          T(what_is_not_implemented_is_undecided_by_name_if_it_is_reached),
          T(counts_are_exact_for_active_threads), T(the_seed_alone_decides_the_order_of_atomics))
