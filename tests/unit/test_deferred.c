/* What is issued now and happens later: wgmma, bulk copies and dependent launches. */
#include "base/text.h"
#include "rig.h"
#include "testing.h"

#define SHARED ".shared .align 128 .b8 tile[1024]; .shared .align 8 .b64 arrived;"

/* With no message, there must be no fault. With no `warning`, any will do, and with "" none. */
static void expect_on(int architecture, const char *body, const char *message, const char *warning)
{
    char kernel[2048];
    text_format(kernel, sizeof kernel,
                "mov.u32 %%r20, tile; mad.lo.u32 %%r21, %%t, 4, %%r20; mov.u64 %%d1, tile;"
                "shr.u64 %%d1, %%d1, 4; setp.eq.u32 %%p1, %%t, 0; %s",
                body);
    for (uint64_t seed = 0; seed < 4; seed++) {
        Rig *rig = architecture ? rig_create_for(architecture, 4096, true, seed)
                                : rig_create(4096, true, seed);
        const Finding *fault = rig_run(rig, SHARED, kernel, 1, 128);
        const char *warned = rig->device.observer->warning.message;
        if (warning && (*warning ? !strstr(warned, warning) : *warned)) {
            fail_msg("%s warns '%s'", body, warned);
        }
        if (message ? !strstr(fault->error.message, message) : fault->kind != FINDING_NONE) {
            fail_msg("%s gives '%s'", body, fault->error.message);
        }
        rig_destroy(rig);
    }
}

static void expect(const char *body, const char *message)
{
    expect_on(0, body, message, NULL);
}

static void expect_warning(const char *body, const char *warning)
{
    expect_on(0, body, NULL, warning);
}

#define FENCE "wgmma.fence.sync.aligned;"
#define COMMIT "wgmma.commit_group.sync.aligned;"
#define WAIT(groups) "wgmma.wait_group.sync.aligned " #groups ";"
#define WGMMA "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 "
#define PRODUCT WGMMA "{%r0, %r1, %r2, %r3}, {%r4, %r4, %r4, %r4}, %d1, 1, 1, 1, 0;"
#define OTHER_PRODUCT WGMMA "{%r10, %r11, %r12, %r13}, %d1, %d1, 1, 1, 1, 0, 0;"
#define FILL "st.shared.u32 [%r21], %t;"
#define PROXY "fence.proxy.async.shared::cta;"
#define MEET "bar.sync 0;"

TEST(shared_operands_are_read_until_the_wait)
{
    expect(FENCE PRODUCT COMMIT WAIT(0) FILL, NULL);
    expect(FENCE PRODUCT COMMIT MEET FILL MEET WAIT(0), "matrix B of this wgmma is overwritten");
    expect(FENCE OTHER_PRODUCT COMMIT MEET FILL WAIT(0), "matrix A of this wgmma is overwritten");
    expect(FENCE PRODUCT COMMIT WAIT(1) FILL WAIT(0), "is overwritten");
    expect(FENCE PRODUCT WAIT(0) FILL COMMIT WAIT(0), "is overwritten");
    expect(FENCE PRODUCT COMMIT COMMIT WAIT(1) FILL WAIT(0), NULL);
}

TEST(registers_belong_to_a_wgmma_until_the_wait)
{
    expect(FENCE PRODUCT COMMIT "st.u32 [%own], %r2;", "reads an accumulator");
    expect(FENCE PRODUCT COMMIT "mov.b32 %r2, 0;" WAIT(0), "overwrites an accumulator");
    expect(FENCE PRODUCT COMMIT "ld.u32 %r4, [%own];" WAIT(0), "overwrites a register of matrix A");
    expect(FENCE PRODUCT COMMIT "mov.b32 %r5, %r2;" WAIT(0) "st.u32 [%own], %r5;", NULL);
    expect(FENCE PRODUCT COMMIT "mov.b32 %r5, %r2; st.u32 [%own], %r5;", "reads an accumulator");
    expect(FENCE PRODUCT COMMIT OTHER_PRODUCT COMMIT WAIT(1) "st.u32 [%own], %r2;", NULL);
    expect(FENCE PRODUCT COMMIT OTHER_PRODUCT COMMIT WAIT(1) "st.u32 [%own], %r12;",
           "reads an accumulator");
}

#define TWICE(body)                                                                                \
    "mov.u32 %r22, 0; again:" body                                                                 \
    "add.u32 %r22, %r22, 1; setp.lt.u32 %p3, %r22, 2; @%p3 bra again;"
#define USE "st.u32 [%own], %r2;"

TEST(registers_are_in_flight_along_every_path)
{
    const char *reads = "reads an accumulator";
    expect(TWICE(USE FENCE PRODUCT COMMIT) WAIT(0), reads);
    expect(TWICE(USE FENCE PRODUCT COMMIT WAIT(0)), NULL);
    expect(TWICE(USE FENCE PRODUCT COMMIT WAIT(1)) WAIT(0), reads);
    expect(FENCE PRODUCT WAIT(0) USE, reads);
    expect(FENCE PRODUCT COMMIT "setp.eq.u32 %p2, %b, 0; @%p2 bra over;" WAIT(0) "over:" USE,
           reads);
    expect(FENCE PRODUCT COMMIT "setp.eq.u32 %p2, %b, 1; @%p2 " WAIT(0) USE, reads);
    expect(FENCE PRODUCT COMMIT "setp.eq.u32 %p2, %b, 0; @%p2 " WAIT(0) USE, NULL);
    expect(FENCE PRODUCT COMMIT
           "table: .branchtargets over; brx.idx %b, table;" WAIT(0) "over:" USE,
           reads);
    /* Only the last pass lacks its wait, by when the loop is hot enough for native code. */
    expect(
        "mov.u32 %r22, 0; again: add.u32 %r22, %r22, 1; setp.lt.u32 %p2, %r22, 200;" FENCE PRODUCT
            COMMIT
        "@%p2 " WAIT(0) "add.f32 %r8, %r2, %r2; add.f32 %r9, %r9, %r8; mul.f32 %r9, %r9, %r9;"
                        "add.f32 %r9, %r9, %r8; @%p2 bra again;" WAIT(0) "st.u32 [%own], %r9;",
        reads);
    /* The copy's slot goes to another register, which is not in flight. */
    expect(FENCE PRODUCT COMMIT
           "mov.b32 %r5, %r2; add.u32 %r6, %t, %r20; xor.b32 %r7, %r6, %r4;" WAIT(0),
           NULL);
}

#define IN_WARP(index, what) "shr.u32 %r22, %t, 5; setp.eq.u32 %p2, %r22, " #index "; @%p2 " what
#define ONE_WARP_FILLS(index) IN_WARP(index, "st.shared.u32 [%r21], 1;") PROXY

TEST(each_warp_of_a_group_must_come_after_the_writes_of_b)
{
    expect(ONE_WARP_FILLS(0) MEET FENCE PRODUCT COMMIT WAIT(0), NULL);
    /* The last warp is not at the barrier, and only lets some turns go by. */
    expect(ONE_WARP_FILLS(0) "setp.lt.u32 %p3, %t, 96; @%p3 bar.sync 1, 96;"
                             "mov.u32 %r23, 0; idle: add.u32 %r23, %r23, 1; setp.lt.u32 %p3, %r23, "
                             "20000; @%p3 bra idle;" FENCE PRODUCT COMMIT WAIT(0),
           "races with");
}

#define COPY "cp.async.ca.shared.global [%r21], [%own], 4;"
#define COPY_COMMIT "cp.async.commit_group;"
#define EVEN "and.b32 %r22, %t, 1; setp.eq.u32 %p2, %r22, 0;"
#define LANDED(lanes)                                                                              \
    "ld.shared.u32 %r1, [%r21]; setp.eq.u32 %p3, %r1, 0; xor.pred %p3, %p3, " lanes "; @%p3 trap;"

/* The buffer has zeros, and a copy that has not landed leaves garbage. */
TEST(each_lane_has_its_own_groups_of_copies)
{
    expect(EVEN COPY COPY_COMMIT "@%p2 cp.async.wait_group 0;" LANDED("%p2"), NULL);
    expect(EVEN COPY "@%p2 " COPY_COMMIT "cp.async.wait_group 0;" LANDED("%p2"), NULL);
    expect(EVEN COPY COPY_COMMIT "@%p2 " COPY_COMMIT "cp.async.wait_group 1;" LANDED("%p2"), NULL);
    expect(EVEN "@%p2 " COPY_COMMIT COPY COPY_COMMIT "cp.async.wait_group 1;" LANDED(
               "0") "@%p2 cp.async.wait_all;" LANDED("%p2") "cp.async.wait_group 0;" LANDED("1"),
           NULL);
}

TEST(registers_come_to_a_wgmma_through_a_fence)
{
    expect(PRODUCT COMMIT WAIT(0), "first wgmma");
    /* The first of these moves is hoisted. */
    expect("mov.b32 %r30, 0; mov.b32 %r1, %r30;" PRODUCT COMMIT WAIT(0), "first wgmma");
    expect(FENCE PRODUCT COMMIT WAIT(0) PRODUCT COMMIT WAIT(0), NULL);
    expect(FENCE PRODUCT COMMIT WAIT(0) "add.f32 %r1, %r1, %r1;" PRODUCT, "wgmma.fence is missing");
    expect(FENCE PRODUCT COMMIT WAIT(0) "ld.u32 %r4, [%own];" PRODUCT, "wgmma.fence is missing");
    expect(FENCE PRODUCT COMMIT WAIT(0) FENCE "add.f32 %r1, %r1, %r1;" PRODUCT, NULL);
}

#define STORE "@%p1 cp.async.bulk.global.shared::cta.bulk_group [%base], [tile], 512;"
#define STORE_COMMIT "cp.async.bulk.commit_group;"
#define STORE_WAIT(groups) "cp.async.bulk.wait_group.read " #groups ";"
#define AWAITED_STORE STORE STORE_COMMIT STORE_WAIT(0)
#define LOAD                                                                                       \
    "@%p1 mbarrier.init.shared.b64 [arrived], 1;" MEET                                             \
    "@%p1 mbarrier.arrive.expect_tx.shared.b64 _, [arrived], 512;"                                 \
    "@%p1 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "                      \
    "[tile], [%base], 512, [arrived];"
#define LOAD_WAIT "wait: mbarrier.try_wait.parity.shared.b64 %p2, [arrived], 0; @!%p2 bra wait;"

TEST(a_proxy_fence_must_lie_between_a_store_and_an_asynchronous_read)
{
    const char *missing = "no fence.proxy.async";
    expect(FILL PROXY MEET AWAITED_STORE, NULL);
    expect(FILL MEET "@%p1 " PROXY AWAITED_STORE, NULL);
    expect(FILL MEET AWAITED_STORE, missing);
    expect(PROXY FILL MEET AWAITED_STORE, missing);
    expect(FILL "@%p1 " PROXY MEET AWAITED_STORE, missing);
    expect(FILL MEET "@!%p1 " PROXY AWAITED_STORE, missing);
    expect(FILL "fence.proxy.async.global;" MEET AWAITED_STORE, missing);
    expect(FILL MEET STORE PROXY STORE_COMMIT STORE_WAIT(0), missing);
    expect(FILL PROXY MEET FENCE PRODUCT COMMIT WAIT(0), NULL);
    expect(FILL MEET FENCE PRODUCT COMMIT WAIT(0), missing);
    expect("st.u32 [%own], %t; fence.proxy.async;" LOAD LOAD_WAIT, NULL);
    expect("st.u32 [%own], %t;" PROXY LOAD LOAD_WAIT, missing);
}

TEST(what_a_copy_wrote_needs_no_proxy_fence)
{
    expect(LOAD LOAD_WAIT FENCE PRODUCT COMMIT WAIT(0), NULL);
    expect("cp.async.ca.shared.global [%r21], [%own], 4; cp.async.wait_all;" MEET FENCE PRODUCT
               COMMIT WAIT(0),
           NULL);
}

TEST(a_thread_must_wait_for_its_bulk_store)
{
    expect("setp.lt.u32 %p1, %t, 32;" AWAITED_STORE, NULL);
    expect(STORE STORE_COMMIT, "the block may end");
    expect(STORE STORE_WAIT(0), "the block may end");
    expect(STORE STORE_COMMIT STORE_WAIT(1), "the block may end");
    expect(STORE STORE_COMMIT "@!%p1 " STORE_WAIT(0) MEET, "the block may end");
}

TEST(on_sm_100_a_committed_store_may_outlast_its_thread)
{
    expect_on(100, FILL PROXY MEET STORE STORE_COMMIT, NULL, "no cp.async.bulk.wait_group");
    expect_on(100, FILL PROXY MEET AWAITED_STORE, NULL, "");
    expect_on(100, FILL PROXY MEET STORE, "the block may end", NULL);
    Rig *rig = rig_create_for(100, 4096, false, 0);
    rig_run(rig, SHARED, "setp.eq.u32 %p1, %t, 0; st.shared.u32 [tile], 7;" STORE STORE_COMMIT, 1,
            1);
    assert_int_equal(*(const uint32_t *)rig->bytes, 7);
    rig_destroy(rig);
}

#define COPY_WAIT "cp.async.wait_all;"
#define READ "ld.shared.u32 %r1, [%r21];"
#define READ_AT(offset) "ld.shared.u8 %r1, [tile+" #offset "];"

TEST(reading_what_a_copy_is_still_to_write_is_a_warning)
{
    const char *garbage = "a copy is still in flight";
    expect_warning(COPY COPY_WAIT MEET READ, "");
    expect_warning(COPY READ COPY_WAIT, garbage);
    expect_warning(COPY COPY_COMMIT MEET READ_AT(511) MEET COPY_WAIT, "byte 511 of shared tile");
    expect_warning(COPY COPY_COMMIT MEET READ_AT(512) MEET COPY_WAIT, "");
    expect_warning(EVEN COPY "@%p2 " COPY_WAIT "@%p2 " READ, "");
    expect_warning(LOAD LOAD_WAIT READ, "");
    expect_warning(LOAD MEET READ MEET LOAD_WAIT, garbage);
    expect_warning(LOAD MEET FENCE PRODUCT COMMIT WAIT(0), garbage);
}

TEST(changing_what_a_copy_is_still_to_write_or_read_is_a_fault)
{
    expect(COPY COPY_WAIT MEET FILL, NULL);
    expect(COPY COPY_COMMIT MEET FILL, "races with a copy to there");
    expect(LOAD MEET FILL, "races with a copy to there");
    expect(COPY COPY COPY_WAIT FILL, NULL);
    expect(AWAITED_STORE MEET FILL, NULL);
    expect(STORE STORE_COMMIT MEET FILL MEET STORE_WAIT(0), "races with a copy from there");
    expect(STORE STORE_COMMIT MEET COPY COPY_WAIT MEET STORE_WAIT(0), "a copy from there");
    expect(FILL PROXY MEET STORE STORE_COMMIT MEET FILL READ MEET STORE_WAIT(0), NULL);
}

TEST(a_pipeline_with_a_buffer_too_few_is_a_fault)
{
    expect(COPY COPY_COMMIT COPY COPY_COMMIT "cp.async.wait_group 1;" MEET READ MEET COPY_WAIT,
           "races with a copy to there");
    expect_warning(COPY COPY_COMMIT COPY COPY_COMMIT COPY_WAIT MEET READ, "");
    expect_warning(COPY COPY COPY COPY_WAIT MEET READ MEET COPY COPY_WAIT READ, "");
}

#define SWIZZLE "xor.b32 %r21, %r21, 4;"
#define READ_NEIGHBOUR "xor.b32 %r23, %r21, 4; ld.shared.u32 %r1, [%r23]; bar.warp.sync -1;"

/* Such copies are announced lane by lane, after a try for the whole warp. */
TEST(a_copy_counts_once_however_it_is_announced)
{
    expect(SWIZZLE COPY COPY_COMMIT COPY COPY_COMMIT
           "cp.async.wait_group 1;" MEET READ MEET COPY_WAIT,
           "races with a copy to there");
    expect_warning(SWIZZLE FILL MEET READ_NEIGHBOUR COPY COPY_COMMIT MEET COPY_WAIT MEET READ, "");
}

TEST(a_copy_that_outlasts_its_block_does_not_trouble_the_next)
{
    Rig *rig = rig_create(4096, true, 0);
    const char *body = "mov.u32 %r21, tile;" FILL COPY;
    assert_int_equal(rig_run(rig, SHARED, body, 300, 1)->kind, FINDING_NONE);
    rig_destroy(rig);
}

static UncheckedSet unchecked_in(const char *body)
{
    Rig *rig = rig_create(4096, true, 0);
    assert_int_equal(rig_run(rig, SHARED, body, 1, 1)->kind, FINDING_NONE);
    UncheckedSet unchecked = rig->device.observer->unchecked;
    rig_destroy(rig);
    return unchecked;
}

#define STORE_THEN_WAIT(wait) "setp.eq.u32 %p1, %t, 0;" STORE STORE_COMMIT wait
#define READ_BACK "ld.u32 %r1, [%own];"

#define COPY_IN "cp.async.ca.shared.global [tile], [%own], 4; cp.async.wait_all;"
#define STORE_TILE "setp.eq.u32 %p1, %t, 0;" STORE STORE_COMMIT "cp.async.bulk.wait_group 0;"

TEST(a_copy_with_no_proxy_fence_is_allowed_but_named)
{
    assert_int_equal(unchecked_in(COPY_IN PROXY STORE_TILE), 0);
    assert_int_equal(unchecked_in(COPY_IN STORE_TILE), 1U << UNCHECKED_MEMORY_ORDER);
}

TEST(a_wait_for_the_source_alone_leaves_the_destination_unchecked)
{
    assert_int_equal(unchecked_in(STORE_THEN_WAIT(STORE_WAIT(0))), 0);
    assert_int_equal(unchecked_in(STORE_THEN_WAIT("cp.async.bulk.wait_group 0;") READ_BACK), 0);
    assert_int_equal(unchecked_in(STORE_THEN_WAIT(STORE_WAIT(0)) READ_BACK),
                     1U << UNCHECKED_MEMORY_ORDER);
}

typedef struct {
    const char *body;
    bool programmatic;
} Stage;

/* Launches the kernels one after another, once each has run alone. */
static bool has_race(const Stage *stages, size_t count)
{
    Rig *rig = rig_create(4096, true, 0);
    for (size_t i = 0; i < count; i++) {
        char body[1024];
        text_format(body, sizeof body, "setp.eq.u32 %%p1, %%t, 0; %s", stages[i].body);
        assert_int_equal(rig_run(rig, SHARED, body, 1, 64)->kind, FINDING_NONE);
    }
    device_call(&rig->device, &(RuntimeRequest){.call = CALL_HOST_WAITS_FOR_ALL});
    for (size_t i = 0; i < count; i++) {
        LaunchDescription *launch = (LaunchDescription *)rig->device.staging;
        *launch = (LaunchDescription){
            .grid = {1, 1, 1}, .block = {64, 1, 1}, .programmatic = stages[i].programmatic};
        memcpy(launch->parameters, &rig->address, sizeof rig->address);
        device_call(&rig->device, &(RuntimeRequest){CALL_LAUNCH, 0, {i}});
    }
    const Finding *fault = &rig->device.report.fault;
    bool found = fault->kind == FINDING_RACE;
    assert_true(found ? strstr(fault->error.message, "griddepcontrol.wait") != NULL
                      : fault->kind == FINDING_NONE);
    rig_destroy(rig);
    return found;
}

#define HAS_RACE(...)                                                                              \
    has_race((const Stage[]){__VA_ARGS__}, sizeof((const Stage[]){__VA_ARGS__}) / sizeof(Stage))
#define TRIGGER "griddepcontrol.launch_dependents;"
#define DEPEND "griddepcontrol.wait;"
#define PRODUCE "st.u32 [%own], %t;"
#define CONSUME "ld.u32 %r1, [%own]; st.u32 [%own+1024], %r1;"

TEST(a_dependent_launch_must_wait_for_its_predecessor)
{
    const Stage first = {TRIGGER PRODUCE, false};
    assert_false(HAS_RACE(first, {CONSUME, false}));
    assert_true(HAS_RACE(first, {CONSUME, true}));
    assert_true(HAS_RACE({PRODUCE, false}, {CONSUME, true}));
    assert_false(HAS_RACE(first, {DEPEND CONSUME, true}));
    assert_true(HAS_RACE(first, {CONSUME DEPEND, true}));
    assert_false(HAS_RACE(first, {"@%p1 " DEPEND MEET CONSUME, true}));
    assert_true(HAS_RACE(first, {"@%p1 " DEPEND CONSUME, true}));
    assert_false(HAS_RACE(first, {"st.u32 [%own+2048], %t;", true}));
    assert_true(HAS_RACE({TRIGGER CONSUME, false}, {"red.add.u32 [%own], 1;", true}));
    assert_true(HAS_RACE(first, {LOAD DEPEND LOAD_WAIT, true}));
    assert_false(HAS_RACE(first, {"@%p1 " DEPEND LOAD LOAD_WAIT, true}));
}

TEST(an_early_trigger_lets_a_third_kernel_overlap_the_first)
{
    const Stage first = {TRIGGER PRODUCE, false};
    assert_true(HAS_RACE(first, {TRIGGER DEPEND, true}, {CONSUME, true}));
    assert_false(HAS_RACE(first, {DEPEND TRIGGER, true}, {CONSUME, true}));
    assert_false(HAS_RACE(first, {TRIGGER DEPEND, true}, {DEPEND CONSUME, true}));
}

RUN_TESTS(T(a_copy_with_no_proxy_fence_is_allowed_but_named),
          T(a_wait_for_the_source_alone_leaves_the_destination_unchecked),
          T(shared_operands_are_read_until_the_wait), T(registers_belong_to_a_wgmma_until_the_wait),
          T(registers_are_in_flight_along_every_path),
          T(each_warp_of_a_group_must_come_after_the_writes_of_b),
          T(each_lane_has_its_own_groups_of_copies), T(registers_come_to_a_wgmma_through_a_fence),
          T(a_proxy_fence_must_lie_between_a_store_and_an_asynchronous_read),
          T(what_a_copy_wrote_needs_no_proxy_fence), T(a_thread_must_wait_for_its_bulk_store),
          T(on_sm_100_a_committed_store_may_outlast_its_thread),
          T(reading_what_a_copy_is_still_to_write_is_a_warning),
          T(changing_what_a_copy_is_still_to_write_or_read_is_a_fault),
          T(a_pipeline_with_a_buffer_too_few_is_a_fault),
          T(a_copy_counts_once_however_it_is_announced),
          T(a_copy_that_outlasts_its_block_does_not_trouble_the_next),
          T(a_dependent_launch_must_wait_for_its_predecessor),
          T(an_early_trigger_lets_a_third_kernel_overlap_the_first))
