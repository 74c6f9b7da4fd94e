/* Each kernel has a race, which must be found under every schedule, until its gap is filled. */
#include "base/text.h"
#include "rig.h"
#include "testing.h"

typedef enum { CLEAN, WARNED, RACY } Expected;

static void expect(Expected expected, const char *before, const char *gap, const char *after,
                   uint32_t blocks, uint32_t threads)
{
    char body[2048];
    text_format(body, sizeof body, "mov.u32 %%r0, s; mad.lo.u32 %%r1, %%t, 4, %%r0; %s %s %s",
                before, gap, after);
    for (uint64_t seed = 0; seed < 8; seed++) {
        Rig *rig = rig_create(4096, true, seed);
        const Finding *fault =
            rig_run(rig, ".shared .align 16 .b32 s[256];", body, blocks, threads);
        Expected found = fault->kind == FINDING_RACE         ? RACY
                        : rig->device.observer.warning.kind ? WARNED
                                                            : CLEAN;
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
    const char *last_reads = "atom.add.u32 %r3, [%base], 1; setp.ne.u32 %p1, %r3, 3; @%p1 ret; "
                             "ld.u32 %r4, [%base+4]; ld.u32 %r4, [%base+16];";
    expect_cure(publish, "membar.gl;", last_reads, 4, 1);
    expect(RACY, publish, "membar.cta;", last_reads, 4, 1);
}

TEST(atomics_conflict_only_with_plain_accesses)
{
    expect(CLEAN, "red.add.u32 [%base], 1;", "", "", 4, 64);
    expect(RACY, "red.add.u32 [%base], 1;", "", "ld.u32 %r2, [%base];", 4, 1);
    expect(RACY, "red.cta.add.u32 [%base], 1;", "", "", 4, 1);
    expect(CLEAN, "ld.u32 %r2, [%base];", "",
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
    expect_cure(store, "bar.sync 0;", "ld.volatile.shared.u32 %r3, [%r2];", 1, 64);
    expect(CLEAN, store, "",
           "wait: ld.volatile.shared.u32 %r3, [%r2]; setp.gt.u32 %p1, %r3, 64; @%p1 bra wait;", 1,
           64);
}

TEST(a_report_names_both_sides)
{
    Rig *rig = rig_create(4096, true, 0);
    const Finding *fault =
        rig_run(rig, "", ".loc 1 4 1\nst.u32 [%own], %t;\n.loc 1 9 1\nld.u32 %r1, [%own+4];", 1, 2);
    assert_int_equal(fault->error.line, 9);
    assert_contains(fault->error.message, "this read of byte 4 of an allocation races with a write "
                                          "by thread 1 of block 0 at kernel.cu:4");
    assert_contains(fault->error.message, "in kernel test, thread 0 of block 0");
    rig_destroy(rig);
}

RUN_TESTS(T(between_warps), T(between_lanes), T(a_named_barrier_orders_only_its_own_warps),
          T(neighbouring_bytes_do_not_conflict), T(between_blocks_a_fence_and_an_atomic_give_order),
          T(atomics_conflict_only_with_plain_accesses), T(two_old_idioms_are_only_warnings),
          T(between_warps_volatile_serves_for_a_flag_but_not_for_data),
          T(a_report_names_both_sides))
