/* tcgen05: each rule with a kernel that keeps it, and one that does not. */
#include "base/text.h"
#include "rig.h"
#include "testing.h"

#define SHARED ".shared .align 1024 .b8 tile[4096]; .shared .b32 place; .shared .b64 done, full;"

/* Thread 0 has %p1 and warp 0 has %p2. %d1 describes the tile, which is full of ones in f16. */
#define BEGIN                                                                                      \
    "setp.eq.u32 %p1, %t, 0; setp.lt.u32 %p2, %t, 32; @%p1 mbarrier.init.shared.b64 [done], 1;"    \
    "mov.u32 %r20, tile; mad.lo.u32 %r21, %t, 32, %r20; mov.b32 %r22, 0x3c003c00;"                 \
    "st.shared.v8.b32 [%r21], {%r22, %r22, %r22, %r22, %r22, %r22, %r22, %r22};"                   \
    "bfe.u32 %r23, %r20, 4, 14; cvt.u64.u32 %d1, %r23; or.b64 %d1, %d1, 0x401000080000;"
#define PROXY "fence.proxy.async;"
#define MEET "bar.sync 0;"
#define ALLOCATE_BY(group, columns)                                                                \
    "@%p2 tcgen05.alloc.cta_group::" #group ".sync.aligned.shared::cta.b32 [place], " #columns ";"
#define ALLOCATE(columns) ALLOCATE_BY(1, columns)
#define FIND "ld.shared.u32 %r24, [place];"
#define START PROXY ALLOCATE(32) MEET FIND
#define RELEASE "@%p2 tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r24, 32;"
#define END MEET RELEASE
#define MULTIPLY(description, adds)                                                                \
    "@%p1 tcgen05.mma.cta_group::1.kind::f16 [%r24], %d1, %d1, " #description ", " #adds ";"
#define PRODUCT MULTIPLY(0x08020010, 0) /* 128 by 8, in f32 */
#define COMMIT "@%p1 tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [done];"
#define AWAIT(parity)                                                                              \
    "{ AGAIN: mbarrier.try_wait.parity.shared.b64 %p3, [done], " #parity "; @!%p3 bra AGAIN; }"
#define BEFORE "tcgen05.fence::before_thread_sync;"
#define AFTER "tcgen05.fence::after_thread_sync;"
#define LOAD_AT(offset) "tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r0}, [%r24+" #offset "];"
#define LOAD LOAD_AT(0)
#define LOADED "tcgen05.wait::ld.sync.aligned;"
#define STORE "tcgen05.st.sync.aligned.32x32b.x1.b32 [%r24], {%t};"
#define STORED "tcgen05.wait::st.sync.aligned;"
#define USE "mad.wide.u32 %d2, %b, 512, %own; st.global.u32 [%d2], %r0;"
#define SUM PRODUCT COMMIT AWAIT(0) AFTER
#define OVERWRITE "st.shared.u32 [%r21], %t;"

enum { SIXTEEN = 0x41800000 };

/* The fault, or else the warning, or else what is uninitialised; "" if there is none of them. */
static const char *complaint_of(const Rig *rig, const Finding *fault)
{
    const Observer *observer = rig->device.observer;
    if (fault->kind != FINDING_NONE || !observer->observes) {
        return fault->error.message;
    }
    const Error *others[] = {&observer->warning, &observer->flow.uninitialised,
                             &observer->flow.oddity};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (others[i]->kind != ERROR_NONE) {
            return others[i]->message;
        }
    }
    return "";
}

/* Returns the last word that the last thread stored. */
static uint32_t run(const char *body, uint32_t blocks, bool observed, FindingKind kind,
                    const char *message)
{
    char kernel[8192];
    uint32_t result = 0;
    text_format(kernel, sizeof kernel, "%s%s", BEGIN, body);
    for (uint64_t seed = 0; seed < (kind == FINDING_HANG ? 1 : 4); seed++) {
        Rig *rig = rig_create_for(100, 4096, observed, seed);
        rig->cluster = blocks;
        rig->device.settings.budget = UINT64_MAX;
        const Finding *fault = rig_run(rig, SHARED, kernel, blocks, 128);
        const char *complaint = complaint_of(rig, fault);
        if (fault->kind != kind || (*message ? !strstr(complaint, message) : *complaint)) {
            fail_msg("%s gives '%s', not '%s'", body, complaint, message);
        }
        result = ((const uint32_t *)rig->bytes)[blocks * 128 - 1];
        rig_destroy(rig);
    }
    return result;
}

static uint32_t expect(const char *body, FindingKind kind, const char *message)
{
    return run(body, 1, true, kind, message);
}

TEST(a_product_lasts_until_its_commit_is_awaited)
{
    assert_int_equal(expect(START SUM LOAD LOADED USE END, FINDING_NONE, ""), SIXTEEN);
    expect(START PRODUCT MEET LOAD LOADED USE END, FINDING_RACE, "a later tcgen05.commit");
    expect(START PRODUCT COMMIT MEET LOAD LOADED USE END, FINDING_RACE, "a later tcgen05.commit");
    expect(START COMMIT PRODUCT MEET AWAIT(0) LOAD LOADED END, FINDING_RACE, "tcgen05.commit");
    expect(START PRODUCT COMMIT MEET AWAIT(1) LOAD LOADED END, FINDING_RACE, "tcgen05.commit");
    expect(START PRODUCT COMMIT END, FINDING_RACE, "this tcgen05.dealloc races");
    run(START PRODUCT AWAIT(0) END, 1, false, FINDING_HANG, "lacks 1 of its 1 arrivals");
    assert_int_not_equal(run(START PRODUCT COMMIT MEET LOAD USE END, 1, false, FINDING_NONE, ""),
                         SIXTEEN);
}

TEST(a_racing_load_after_a_product_is_followed)
{
    expect(START SUM LOAD LOADED MEET OVERWRITE "ld.shared.u32 %r0, [tile];" USE END, FINDING_RACE,
           "races with");
}

TEST(shared_operands_are_read_until_then)
{
    expect(START SUM OVERWRITE END, FINDING_NONE, "");
    expect(START PRODUCT COMMIT MEET OVERWRITE AWAIT(0) END, FINDING_RACE, "shared tile");
    expect(ALLOCATE(32) MEET FIND SUM END, FINDING_NONE, "no fence.proxy.async");
}

TEST(loads_and_stores_last_until_their_waits)
{
    expect(START STORE STORED BEFORE MEET AFTER SUM END, FINDING_NONE, "");
    expect(START STORE BEFORE MEET AFTER SUM END, FINDING_RACE, "until a tcgen05.wait::st");
    expect(START STORE STORED SUM END, FINDING_RACE, "races in column 0");
    expect(START SUM LOAD LOADED BEFORE MEET AFTER PRODUCT COMMIT AWAIT(1) USE END, FINDING_NONE,
           "");
    expect(START SUM LOAD "mov.b32 %r1, %r0;" MEET PRODUCT COMMIT AWAIT(1) USE END, FINDING_RACE,
           "until a tcgen05.wait::ld");
}

#define DOUBLE "add.f32 %r1, %r0, %r0; cvt.rzi.u32.f32 %r0, %r1;"
#define AGAIN BEFORE MEET AFTER PRODUCT COMMIT AWAIT(1)

/* ptxas 13.0 gives the same code for arithmetic before an arrival and after it. */
TEST(arithmetic_does_not_end_a_load)
{
    expect(START SUM LOAD DOUBLE AGAIN USE END, FINDING_RACE, "until a tcgen05.wait::ld");
    expect(START SUM LOAD DOUBLE LOADED AGAIN USE END, FINDING_NONE, "");
    expect(START SUM LOAD DOUBLE USE AGAIN END, FINDING_NONE, "wait::ld");
    expect(START SUM LOAD DOUBLE "setp.eq.u32 %p4, %r0, 0; @%p4 trap;" AGAIN END, FINDING_NONE,
           "wait::ld");
}

#define REFILL "add.u32 %r22, %r22, 1; st.shared.u32 [%r21], %r22;"
#define COUNT_ALL "@%p1 mbarrier.init.shared.b64 [full], 128;" START
#define PASS_ON                                                                                    \
    "mbarrier.arrive.shared.b64 _, [full];"                                                        \
    "{ WAIT: mbarrier.try_wait.parity.shared.b64 %p3, [full], 0; @!%p3 bra WAIT; }"

TEST(only_a_barrier_excuses_a_missing_proxy_fence)
{
    const char *missing = "no fence.proxy.async";
    expect(COUNT_ALL REFILL PROXY PASS_ON SUM END, FINDING_NONE, "");
    expect(COUNT_ALL REFILL PASS_ON SUM END, FINDING_SYNC, missing);
    expect(START "@%p1 st.shared.u32 [tile], 0;" SUM END, FINDING_SYNC, missing);
    expect(COUNT_ALL "@%p2 st.shared.u32 [%r21], 0; @%p2 bar.sync 1, 32;" PASS_ON SUM END,
           FINDING_NONE, missing);
}

TEST(what_libraries_leave_out_is_a_doubt)
{
    expect(START PRODUCT COMMIT AWAIT(0) LOAD LOADED END, FINDING_NONE, "fence::after_thread_sync");
    expect(START STORE STORED MEET AFTER SUM END, FINDING_NONE, "fence::before_thread_sync");
    expect(START STORE STORED BEFORE MEET SUM END, FINDING_NONE, "fence::after_thread_sync");
    expect(START SUM LOAD USE BEFORE MEET AFTER PRODUCT COMMIT AWAIT(1) END, FINDING_NONE,
           "wait::ld");
    expect(START SUM LOAD USE LOADED END, FINDING_NONE, "wait::ld");
    expect(START PRODUCT MEET "setp.eq.u32 %p1, %t, 32;" COMMIT AWAIT(0) AFTER LOAD LOADED END,
           FINDING_NONE, "commit in the issuing thread");
}

TEST(columns_are_allocated_and_freed)
{
    expect(START, FINDING_SYNC, "no tcgen05.dealloc has freed");
    expect(START LOAD_AT(32) END, FINDING_BOUNDS, "columns 32 to 32 are not all allocated");
    expect(START END MEET LOAD, FINDING_BOUNDS, "not all allocated");
    expect(START END RELEASE, FINDING_BOUNDS, "not an allocation");
    expect(START MULTIPLY(0x08100010, 0), FINDING_BOUNDS, "columns 0 to 63");
    expect(ALLOCATE(48), FINDING_TRAP, "a power of two");
    expect(ALLOCATE(512) ALLOCATE(32), FINDING_HANG, "holds too many");
    expect("@%p2 tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;" START, FINDING_SYNC,
           "relinquish");
}

TEST(descriptors_are_checked)
{
    expect(START MULTIPLY(0x06020010, 0), FINDING_TRAP, "m = 96 and n = 8, asks for a shape");
    expect(START MULTIPLY(0x08020480, 0), FINDING_TRAP, "asks for types");
    expect(START "add.u64 %d1, %d1, 16;" PRODUCT, FINDING_BOUNDS, "shared tile");
}

TEST(unwritten_columns_are_followed)
{
    expect(START MULTIPLY(0x08020010, 1) COMMIT AWAIT(0) END, FINDING_NONE,
           "a sum in tensor memory");
    expect(START SUM LOAD_AT(8) LOADED USE END, FINDING_NONE, "never written");
    expect(START SUM LOAD_AT(8) LOADED END, FINDING_NONE, "");
}

/* A thread stores its number in column 0 and 100 more in column 1. The last thread's is returned.
 */
static uint32_t read_back(const char *load)
{
    char body[1024];
    text_format(body, sizeof body, "%stcgen05.ld.sync.aligned.%s;%s",
                START "add.u32 %r1, %t, 100; tcgen05.st.sync.aligned.32x32b.x8.b32 [%r24],"
                      "{%t, %r1, 2, 3, 4, 5, %t, %r1};" STORED,
                load, LOADED USE END);
    return expect(body, FINDING_NONE, "");
}

TEST(each_shape_has_its_own_layout)
{
    assert_int_equal(read_back("32x32b.x1.pack::16b.b32 {%r0}, [%r24]"), 127 | 227 << 16);
    assert_int_equal(read_back("16x64b.x1.b32 {%r0}, [%r24]"), 211);
    assert_int_equal(read_back("16x128b.x1.b32 {%r1, %r0}, [%r24+0x100004]"), 227);
    assert_int_equal(read_back("16x256b.x1.b32 {%r0, %r1, %r2, %r3}, [%r24]"), 103);
    assert_int_equal(read_back("16x256b.x1.b32 {%r3, %r1, %r2, %r0}, [%r24]"), 211);
    assert_int_equal(read_back("16x32bx2.x1.b32 {%r0}, [%r24], 6"), 111);
}

TEST(a_copy_feeds_a_later_product)
{
    const char *body =
        START "@%p1 tcgen05.cp.cta_group::1.128x256b [%r24+8], %d1;"
              "@%p1 tcgen05.mma.cta_group::1.kind::f16 [%r24], [%r24+8], %d1, 0x08020010, 0;" COMMIT
                  AWAIT(0) AFTER LOAD LOADED USE END;
    assert_int_equal(expect(body, FINDING_NONE, ""), SIXTEEN);
}

/* Every element of the tile's row r becomes r + 1. */
#define NUMBER_ROWS                                                                                \
    MEET "add.u32 %r1, %t, 1; cvt.rn.f16.u32 %h1, %r1; mov.b32 %r1, {%h1, %h1};"                   \
         "and.b32 %r2, %t, 120; add.u32 %r2, %r2, %t; mad.lo.u32 %r2, %r2, 16, %r20;"              \
         "st.shared.v4.b32 [%r2], {%r1, %r1, %r1, %r1};"                                           \
         "st.shared.v4.b32 [%r2+128], {%r1, %r1, %r1, %r1};"
#define FILL                                                                                       \
    "tcgen05.st.sync.aligned.32x32b.x8.b32 [%r24], {%t, 1, 2, 3, 4, 5, 6, %t};"                    \
    "tcgen05.st.sync.aligned.32x32b.x1.b32 [%r24+8], {%t};" STORED BEFORE MEET AFTER
#define SHIFT_AT(offset) "@%p1 tcgen05.shift.cta_group::1.down [%r24+" #offset "];"
#define SHIFT SHIFT_AT(0)
#define RENEW_AT(offset) "@%p1 tcgen05.cp.cta_group::1.4x256b [%r24+" #offset "], %d1;"
#define RENEW RENEW_AT(0x1f0000)
#define NO_COMMIT "asks for a tcgen05.commit between"
#define FINISH COMMIT AWAIT(0) AFTER
#define SHOW(lane, column)                                                                         \
    LOAD_AT(column) LOADED "shfl.sync.idx.b32 %r0, %r0, " #lane ", 31, -1;" USE END

TEST(a_shift_moves_rows_within_their_quarter)
{
    assert_int_equal(expect(START FILL SHIFT FINISH SHOW(0, 0), FINDING_NONE, ""), 97);
    assert_int_equal(expect(START FILL SHIFT SHIFT FINISH SHOW(3, 7), FINDING_NONE, NO_COMMIT),
                     101);
    assert_int_equal(expect(START FILL SHIFT FINISH SHOW(31, 0), FINDING_NONE, ""), 127);
    assert_int_equal(expect(START FILL SHIFT FINISH SHOW(0, 8), FINDING_NONE, ""), 96);
    expect(START FILL SHIFT MEET SHOW(0, 0), FINDING_RACE, "with the tcgen05.shift");
    expect(START SHIFT FINISH SHOW(0, 0), FINDING_NONE, "never written");
    expect(START SHIFT_AT(28), FINDING_BOUNDS, "columns 28 to 35");
    expect(START SHIFT_AT(0x100000), FINDING_ALIGNMENT, "from its lane 16");
}

TEST(four_rows_renew_one_lane_of_each_quarter)
{
    enum { FOURS = 0x44004400 };
    assert_int_equal(expect(NUMBER_ROWS START FILL RENEW FINISH SHOW(31, 7), FINDING_NONE, ""),
                     FOURS);
    assert_int_equal(expect(NUMBER_ROWS START FILL RENEW FINISH SHOW(30, 7), FINDING_NONE, ""),
                     126);
    assert_int_equal(
        expect(NUMBER_ROWS START FILL RENEW SHIFT FINISH SHOW(30, 0), FINDING_NONE, NO_COMMIT),
        FOURS);
    expect(START FILL RENEW MEET SHOW(31, 0), FINDING_RACE, "with the tcgen05.cp");
}

#define COPY_A "@%p1 tcgen05.cp.cta_group::1.128x256b [%r24+8], %d1;"
#define FROM_A(modifier, description)                                                              \
    "@%p1 tcgen05.mma.cta_group::1.kind::f16" modifier " [%r24], [%r24+8], %d1, " #description     \
    ", 0;"
#define SHIFTING FROM_A(".ashift", 0x08020010)
#define AS_INTEGER "cvt.rzi.u32.f32 %r0, %r0;"
#define SHOW_SUM(lane, column)                                                                     \
    LOAD_AT(column) LOADED AS_INTEGER "shfl.sync.idx.b32 %r0, %r0, " #lane ", 31, -1;" USE

TEST(a_product_shifts_its_a_afterwards)
{
    assert_int_equal(
        expect(NUMBER_ROWS START COPY_A SHIFTING FINISH SHOW_SUM(0, 0) END, FINDING_NONE, ""),
        16 * 97);
    assert_int_equal(expect(NUMBER_ROWS START COPY_A SHIFTING SHIFTING FROM_A("", 0x08020010)
                                FINISH SHOW_SUM(0, 0) END,
                            FINDING_NONE, ""),
                     16 * 99);
    expect(START COPY_A FINISH MEET SHIFTING MEET LOAD_AT(8), FINDING_RACE, "with the tcgen05.mma");
    expect(START COPY_A FROM_A(".ashift", 0x04020010), FINDING_TRAP, "m = 64");
}

#define SHIFT_A SHIFT_AT(8)
#define RENEW_A RENEW_AT(0x1f0008)
#define USE_A FROM_A("", 0x08020010)
#define SECOND_WARP "setp.eq.u32 %p1, %t, 32;"

TEST(a_shift_is_pipelined_only_with_products_and_four_rows)
{
    expect(START COPY_A USE_A SHIFT_A RENEW_A USE_A SHIFT_A USE_A FINISH END, FINDING_NONE, "");
    expect(START COPY_A SHIFT_A FINISH END, FINDING_NONE, NO_COMMIT);
    expect(START COPY_A USE_A SHIFT_A COPY_A FINISH END, FINDING_NONE, NO_COMMIT);
    expect(START COPY_A BEFORE MEET AFTER SECOND_WARP SHIFT_A FINISH END, FINDING_NONE, NO_COMMIT);
    expect(START COPY_A FINISH MEET SHIFT_A COMMIT AWAIT(1) END, FINDING_NONE, "");
}

static bool is_unchecked(const char *body, uint32_t blocks, Unchecked kind)
{
    char kernel[4096];
    text_format(kernel, sizeof kernel, "%s%s", BEGIN, body);
    Rig *rig = rig_create_for(100, 4096, true, 0);
    rig->cluster = blocks;
    assert_int_equal(rig_run(rig, SHARED, kernel, blocks, 128)->kind, FINDING_NONE);
    bool is_listed = rig->device.observer->unchecked >> kind & 1;
    rig_destroy(rig);
    return is_listed;
}

TEST(four_rows_do_not_initialise_their_band)
{
    assert_true(is_unchecked(START RENEW FINISH END, 1, UNCHECKED_INITIALISATION));
    assert_false(is_unchecked(START FILL RENEW FINISH END, 1, UNCHECKED_INITIALISATION));
}

#define FILL_BAND(offset)                                                                          \
    "tcgen05.st.sync.aligned.16x256b.x1.b32 [%r24+" #offset                                        \
    "], {%t, %t, %t, %t};" STORED BEFORE MEET AFTER

TEST(a_shift_mixes_written_and_unwritten_bands)
{
    assert_true(is_unchecked(START FILL_BAND(0) SHIFT FINISH END, 1, UNCHECKED_INITIALISATION));
    assert_false(is_unchecked(START FILL SHIFT FINISH END, 1, UNCHECKED_INITIALISATION));
    expect(START FILL_BAND(0x100000) SHIFT FINISH SHOW(15, 0), FINDING_NONE, "");
}

/* Two warps copy, and each commits to the one mbarrier. */
#define RENEW_TWICE(offset)                                                                        \
    "@%p1 mbarrier.init.shared.b64 [done], 2;" START FILL RENEW COMMIT SECOND_WARP RENEW_AT(       \
        offset)                                                                                    \
    FINISH END

TEST(copies_to_different_lanes_do_not_race)
{
    expect(RENEW_TWICE(0x1e0000), FINDING_NONE, "");
    expect(RENEW_TWICE(0x1f0000), FINDING_RACE, "with the tcgen05.cp");
}

TEST(a_stationary_product_has_no_scales_pair_or_shift)
{
#define WS(form, operands) START "@%p1 tcgen05.mma.ws.cta_group::" form " [%r24], " operands ";"
    expect(WS("1.kind::f16.ashift", "[%r24+8], %d1, 0x02100010, 0"), FINDING_UNDECIDED, "mma.ws");
    expect(WS("2.kind::f16", "%d1, %d1, 0x04100010, 0"), FINDING_UNDECIDED, "mma.ws");
    expect(WS("1.kind::mxf8f6f4.block_scale",
              "%d1, %d1, 0x02900000, [%r24+16], [%r24+20], 0, 0x0003028000000000") FINISH END,
           FINDING_UNDECIDED, "mma.ws");
}

/* D has 64 columns. A row of 128 has them all, and a row of 32 a quarter of them in each quarter.
 */
#define STATIONARY(description, columns)                                                           \
    NUMBER_ROWS PROXY ALLOCATE(64) MEET FIND                                                       \
        "@%p1 tcgen05.mma.ws.cta_group::1.kind::f16 [%r24], %d1, %d1, " #description               \
        ", 0, " #columns ";"
#define END_64 MEET "@%p2 tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r24, 64;"

/* A bit for each of the first 16 columns that is zero, in one thread's lane. */
#define SHOW_ZEROS(thread)                                                                         \
    "mov.u32 %r3, 0; mov.u32 %r4, 16; NEXT: sub.u32 %r4, %r4, 1; add.u32 %r5, %r24, %r4;"          \
    "tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r0}, [%r5];" LOADED "cnot.b32 %r0, %r0;"              \
    "mad.lo.u32 %r3, %r3, 2, %r0; setp.ne.u32 %p4, %r4, 0; @%p4 bra NEXT;"                         \
    "setp.eq.u32 %p4, %t, " #thread "; @%p4 st.global.u32 [%base+508], %r3;" END_64

/* The masks are those of the PTX ISA's second and fourth examples. */
TEST(columns_of_b_are_zeroed_and_shifted)
{
#define FOURTH STATIONARY(0x42100010, 0x0203028301020100) FINISH
    assert_int_equal(
        expect(STATIONARY(0x08100010, 0x0003028000000000) FINISH SHOW_ZEROS(0), FINDING_NONE, ""),
        0x3870);
    assert_int_equal(expect(FOURTH SHOW_ZEROS(0), FINDING_NONE, ""), 0xc387);
    assert_int_equal(expect(FOURTH SHOW_ZEROS(32), FINDING_NONE, ""), 0xe1c3);
    assert_int_equal(expect(FOURTH SHOW_ZEROS(64), FINDING_NONE, ""), 0x0e1c);
    assert_int_equal(expect(FOURTH SHOW_ZEROS(96), FINDING_NONE, ""), 0x1c38);
    assert_int_equal(expect(FOURTH SHOW_SUM(0, 15) END_64, FINDING_NONE, ""), 16 * (64 + 2));
    /* Transposed, column 8 has the numbers of rows 8 to 15 twice. */
    assert_int_equal(expect(STATIONARY(0x48110010, 0x0100000000000000) FINISH SHOW_SUM(0, 7) END_64,
                            FINDING_NONE, ""),
                     97 * 200);
    expect(STATIONARY(0x08100010, 0x0100000000000000), FINDING_UNDECIDED, "out of its range");
}

/* Thread t overwrites the first chunk of column t of B. Those below 32 are A as well. */
#define SPOIL(column) MEET "setp.eq.u32 %p4, %t, " #column "; @%p4 st.shared.u32 [%r2], 0;"

TEST(only_the_columns_that_are_used_are_read)
{
#define SHIFTED STATIONARY(0x42100010, 0x0203028301020100)
    expect(SHIFTED SPOIL(65) FINISH END_64, FINDING_RACE, "shared tile");
    expect(SHIFTED SPOIL(66) FINISH END_64, FINDING_NONE, "");
    expect(SHIFTED SPOIL(53) FINISH END_64, FINDING_NONE, "");
}

#define GATHER "barrier.cluster.arrive; barrier.cluster.wait;"
#define PAIR_START PROXY ALLOCATE_BY(2, 32) GATHER FIND "setp.eq.and.u32 %p4, %b, 0, %p1;"
#define PAIR_PRODUCT(blocks)                                                                       \
    "@%p4 tcgen05.mma.cta_group::2.kind::f16 [%r24], %d1, %d1, 0x10040010, 0;"                     \
    "@%p4 "                                                                                        \
    "tcgen05.commit.cta_group::2.mbarrier::arrive::one.multicast::cluster.shared::cluster.b64 "    \
    "[done], " #blocks ";"
#define PAIR_END GATHER "@%p2 tcgen05.dealloc.cta_group::2.sync.aligned.b32 %r24, 32;"

TEST(a_pair_sums_into_both_blocks)
{
    assert_int_equal(run(PAIR_START PAIR_PRODUCT(3) AWAIT(0) AFTER LOAD LOADED USE PAIR_END, 2,
                         true, FINDING_NONE, ""),
                     SIXTEEN);
    run(PAIR_START PAIR_PRODUCT(1) AWAIT(0) PAIR_END, 2, false, FINDING_HANG, "lacks 1");
    run(PAIR_START PAIR_PRODUCT(3) GATHER LOAD LOADED PAIR_END, 2, true, FINDING_RACE, "commit");
    run(PAIR_START, 1, true, FINDING_LAUNCH, "an even number");
    run("barrier.cluster.arrive.relaxed; barrier.cluster.wait;", 2, true, FINDING_NONE,
        "no fence.mbarrier_init");
    run("fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed; "
        "barrier.cluster.wait;",
        2, true, FINDING_NONE, "");
}

#define INIT_FENCE "fence.mbarrier_init.release.cluster;"
#define RELAXED_GATHER "barrier.cluster.arrive.relaxed; barrier.cluster.wait;"

TEST(each_warp_must_fence_its_own_mbarriers)
{
    run(MEET "@!%p2 " INIT_FENCE MEET RELAXED_GATHER, 2, true, FINDING_NONE, "fence.mbarrier_init");
    run(MEET "@!%p2 barrier.cluster.arrive.relaxed; bar.sync 0; @%p2 " INIT_FENCE
             "@%p2 barrier.cluster.arrive.relaxed; barrier.cluster.wait;",
        2, true, FINDING_NONE, "");
}

static bool order_is_unchecked(const char *body)
{
    return is_unchecked(body, 2, UNCHECKED_MEMORY_ORDER);
}

#define READ_FIRST "ld.shared.u32 %r0, [tile];"
#define HAND_OVER(manner)                                                                          \
    MEET "@%p1 st.shared.u32 [tile], 1; @%p1 mbarrier.arrive" manner                               \
         ".cta.shared.b64 _, [done];" AWAIT(0) READ_FIRST

TEST(a_relaxed_arrival_promises_only_fenced_mbarriers)
{
    assert_false(order_is_unchecked(GATHER READ_FIRST));
    assert_true(order_is_unchecked(INIT_FENCE RELAXED_GATHER READ_FIRST));
    assert_false(order_is_unchecked("fence.acq_rel.cluster;" RELAXED_GATHER READ_FIRST));
    assert_false(order_is_unchecked(INIT_FENCE RELAXED_GATHER AWAIT(1)));
    assert_false(order_is_unchecked(HAND_OVER(".release")));
    assert_true(order_is_unchecked(HAND_OVER(".relaxed")));
}

TEST(a_cluster_whose_warps_all_wait_hangs)
{
    run("@%p2 barrier.cluster.arrive; barrier.cluster.wait;", 2, false, FINDING_HANG,
        "never arrive at the cluster's barrier");
    run("setp.eq.and.u32 %p2, %b, 0, %p2;" ALLOCATE_BY(2, 32) GATHER, 2, false, FINDING_HANG,
        "the kernel hangs");
}

RUN_TESTS(T(arithmetic_does_not_end_a_load), T(only_a_barrier_excuses_a_missing_proxy_fence),
          T(each_warp_must_fence_its_own_mbarriers),
          T(a_relaxed_arrival_promises_only_fenced_mbarriers),
          T(a_cluster_whose_warps_all_wait_hangs), T(a_product_lasts_until_its_commit_is_awaited),
          T(a_racing_load_after_a_product_is_followed), T(shared_operands_are_read_until_then),
          T(loads_and_stores_last_until_their_waits), T(what_libraries_leave_out_is_a_doubt),
          T(columns_are_allocated_and_freed), T(descriptors_are_checked),
          T(unwritten_columns_are_followed), T(each_shape_has_its_own_layout),
          T(a_copy_feeds_a_later_product), T(a_shift_moves_rows_within_their_quarter),
          T(four_rows_renew_one_lane_of_each_quarter), T(a_product_shifts_its_a_afterwards),
          T(columns_of_b_are_zeroed_and_shifted), T(only_the_columns_that_are_used_are_read),
          T(a_shift_is_pipelined_only_with_products_and_four_rows),
          T(four_rows_do_not_initialise_their_band), T(a_shift_mixes_written_and_unwritten_bands),
          T(copies_to_different_lanes_do_not_race),
          T(a_stationary_product_has_no_scales_pair_or_shift), T(a_pair_sums_into_both_blocks))
