/* Proxy fences for tensor maps, and between an ordinary access and the copy that overwrites it. */
#include "base/text.h"
#include "contract/tensor_map.h"
#include "rig.h"
#include "testing.h"

#define DECLARATIONS                                                                               \
    ".shared .align 128 .b8 tile[1024]; .shared .align 128 .b8 draft[128];"                        \
    ".shared .align 8 .b64 full; .shared .align 8 .b64 empty;"

#define MEET "bar.sync 0;"

/* %p1 holds in the first thread and %p2 in the first warp; %p3 and %p4 are those of the second. */
#define BEGIN                                                                                      \
    "setp.eq.u32 %p1, %t, 0; setp.lt.u32 %p2, %t, 32; setp.eq.u32 %p3, %t, 32;"                    \
    "setp.ge.u32 %p4, %t, 32; setp.eq.u32 %p6, %b, 0; mov.u32 %r20, tile;"                         \
    "mad.lo.u32 %r21, %t, 4, %r20; mad.wide.u32 %d1, %b, 128, %base; add.u64 %d1, %d1, 1024;"      \
    "mad.wide.u32 %d2, %b, 256, %own;"                                                             \
    "@%p1 mbarrier.init.shared.b64 [full], 1; @%p1 mbarrier.init.shared.b64 [empty], 64;" MEET

#define AWAIT(barrier, parity)                                                                     \
    "{ wait: mbarrier.try_wait.parity.shared.b64 %p5, [" #barrier "], " #parity ";"                \
    "@!%p5 bra wait; }"

enum { MAPS_AT = 1024, TENSOR_AT = 2048, BLOCKS = 2 };

typedef enum { CLEAN, DOUBTED, FAULTY } Outcome;

/* The buffer has a map for each block, as if the host had copied them there. */
static Rig *create(uint64_t seed, bool is_reference)
{
    Rig *rig = rig_create(8192, true, seed);
    rig->device.observer->is_reference = is_reference;
    TensorMap map = {.magic = TENSOR_MAP_MAGIC,
                     .address = rig->address + TENSOR_AT,
                     .rank = 1,
                     .element_bytes = 4,
                     .sizes = {64},
                     .strides = {4},
                     .box = {64},
                     .steps = {1}};
    for (size_t i = 0; i < BLOCKS; i++) {
        memcpy((char *)rig->bytes + MAPS_AT + i * TENSOR_MAP_BYTES, &map, sizeof map);
    }
    return rig;
}

static const Finding *run(Rig *rig, const char *body)
{
    char kernel[4096];
    text_format(kernel, sizeof kernel, "%s%s", BEGIN, body);
    return rig_run(rig, DECLARATIONS, kernel, BLOCKS, 64);
}

/* With the screen, and without it. */
static void expect_in(uint32_t cluster, const char *body, Outcome outcome, const char *message)
{
    for (uint64_t seed = 0; seed < 4; seed++) {
        Rig *rig = create(seed, seed % 2);
        rig->cluster = cluster;
        const char *fault = run(rig, body)->error.message;
        const Observer *observer = rig->device.observer;
        const char *warning = observer->warning.message;
        bool is_named = observer->unchecked >> UNCHECKED_MEMORY_ORDER & 1;
        bool is_right[] = {[CLEAN] = !*fault && !*warning && !is_named,
                           [DOUBTED] = !*fault && strstr(warning, message) && is_named,
                           [FAULTY] = strstr(fault, message) != NULL};
        if (!is_right[outcome]) {
            fail_msg("%s gives '%s', warns '%s', unchecked %d", body, fault, warning, is_named);
        }
        rig_destroy(rig);
    }
}

static void expect(const char *body, Outcome outcome, const char *message)
{
    expect_in(0, body, outcome, message);
}

#define EXPECT_BYTES "@%p1 mbarrier.arrive.expect_tx.shared.b64 _, [full], 256;"
#define USE_OF(map)                                                                                \
    EXPECT_BYTES "@%p1 cp.async.bulk.tensor.1d.shared::cta.global.mbarrier::complete_tx::bytes "   \
                 "[tile], [" map ", {0}], [full];"
#define USE USE_OF("%d1") AWAIT(full, 0)
#define RELEASE "fence.proxy.tensormap::generic.release.gpu;"
#define ACQUIRE "fence.proxy.tensormap::generic.acquire.gpu [%d1], 128;"
#define REPLACE "@%p1 tensormap.replace.tile.global_dim.global.b1024.b32 [%d1], 0, 32;"
#define STORE "@%p3 st.global.u64 [%d1+24], 32;"
#define DRAFT                                                                                      \
    "mad.wide.u32 %d3, %t, 4, %d1; mov.u32 %r22, draft; mad.lo.u32 %r22, %t, 4, %r22;"             \
    "@%p2 ld.global.u32 %r1, [%d3]; @%p2 st.shared.u32 [%r22], %r1;" MEET
#define PUBLISH                                                                                    \
    "@%p2 tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned " \
    "[%d1], [draft], 128;"

TEST(a_map_that_the_launch_wrote_must_be_acquired)
{
    const char *missing = "generic.acquire lies between a write of a tensor map";
    expect(DRAFT PUBLISH ACQUIRE USE, CLEAN, "");
    expect(DRAFT PUBLISH MEET "@%p3 " ACQUIRE MEET USE, CLEAN, "");
    expect(DRAFT PUBLISH MEET USE, FAULTY, missing);
    expect(DRAFT ACQUIRE PUBLISH MEET USE, FAULTY, missing);
    expect(DRAFT PUBLISH "@%p3 " ACQUIRE MEET USE, FAULTY, missing);
    expect(DRAFT PUBLISH MEET "@%p3 " ACQUIRE USE, FAULTY, missing);
    expect(DRAFT PUBLISH "fence.proxy.tensormap::generic.acquire.gpu [%d1+512], 128;" USE, FAULTY,
           missing);
    expect(REPLACE RELEASE "fence.proxy.async; fence.sc.gpu;" USE, FAULTY, missing);
    expect(DRAFT PUBLISH ACQUIRE USE MEET PUBLISH USE_OF("%d1") AWAIT(full, 1), FAULTY, missing);
}

TEST(an_ordinary_write_of_a_map_must_be_released)
{
    const char *missing = "generic.release lies between a write of a tensor map";
    expect(REPLACE RELEASE ACQUIRE USE, CLEAN, "");
    expect(STORE RELEASE MEET ACQUIRE USE, CLEAN, "");
    expect(STORE MEET "@%p1 " RELEASE ACQUIRE USE, CLEAN, "");
    expect(REPLACE ACQUIRE USE, FAULTY, missing);
    expect(RELEASE STORE MEET ACQUIRE USE, FAULTY, missing);
    expect(STORE "@%p1 " RELEASE MEET ACQUIRE USE, FAULTY, missing);
    expect(REPLACE ACQUIRE RELEASE USE, FAULTY, missing);
    expect(DRAFT PUBLISH REPLACE ACQUIRE USE, FAULTY, missing);
    expect(STORE "fence.sc.gpu;" MEET ACQUIRE USE, DOUBTED, missing);
}

#define MEET_CLUSTER "barrier.cluster.arrive; barrier.cluster.wait;"
#define FIRST_BLOCK_WRITES "add.u64 %d1, %base, 1024; and.pred %p3, %p3, %p6;" STORE

TEST(each_block_acquires_for_itself)
{
    expect_in(2, FIRST_BLOCK_WRITES RELEASE MEET_CLUSTER ACQUIRE USE, CLEAN, "");
    expect_in(2, FIRST_BLOCK_WRITES RELEASE "@%p3 " ACQUIRE MEET_CLUSTER USE, FAULTY, ".acquire");
    expect_in(2,
              FIRST_BLOCK_WRITES
              "fence.proxy.tensormap::generic.release.cta;" MEET_CLUSTER ACQUIRE USE,
              DOUBTED, ".release");
}

TEST(blocks_may_each_write_and_fence_the_same_map)
{
    expect_in(2,
              "add.u64 %d1, %base, 1024; @%p1 st.global.u64 [%d1+24], 64;" RELEASE ACQUIRE
                  MEET_CLUSTER USE,
              DOUBTED, "same value");
}

TEST(an_older_map_with_no_acquire_is_doubted)
{
    expect(ACQUIRE USE, CLEAN, "");
    expect(USE, DOUBTED, "an older map may still be cached");
    expect("add.u64 %d1, %base, 1024; @%p6 " ACQUIRE USE, DOUBTED, "an older map");
}

static bool is_doubted_after_writer(const char *body)
{
    Rig *rig = create(0, false);
    assert_int_equal(run(rig, REPLACE RELEASE)->kind, FINDING_NONE);
    assert_int_equal(run(rig, body)->kind, FINDING_NONE);
    assert_int_equal(rig->device.observer->unchecked, 0);
    for (uint64_t kernel = 0; kernel < 2; kernel++) {
        LaunchDescription *launch = (LaunchDescription *)rig->device.staging;
        *launch =
            (LaunchDescription){.grid = {1, 1, 1}, .block = {64, 1, 1}, .programmatic = kernel};
        memcpy(launch->parameters, &rig->address, sizeof rig->address);
        device_call(&rig->device, &(RuntimeRequest){CALL_LAUNCH, 0, {kernel}});
    }
    assert_int_equal(rig->device.report.fault.kind, FINDING_NONE);
    bool is_doubted = strstr(rig->device.observer->warning.message, "an older map") != NULL;
    rig_destroy(rig);
    return is_doubted;
}

TEST(a_dependent_launch_acquires_after_its_wait)
{
    assert_false(is_doubted_after_writer("griddepcontrol.wait;" ACQUIRE USE));
    assert_true(is_doubted_after_writer(ACQUIRE "griddepcontrol.wait;" USE));
}

TEST(a_map_cannot_be_used_in_shared_memory)
{
    expect(DRAFT "cvta.shared.u64 %d4, draft;" USE_OF("%d4") AWAIT(full, 0), FAULTY,
           "must lie in global or constant memory");
}

#define LOAD_TO(place, parity)                                                                     \
    EXPECT_BYTES "@%p1 cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [" place      \
                 "], [%base+2048], 256, [full];" AWAIT(full, parity)
#define FIRST LOAD_TO("tile", 0)
#define SECOND LOAD_TO("tile", 1)
#define READ "ld.shared.u32 %r1, [%r21]; add.u32 %r2, %r1, 1;"
#define KEEP "st.global.u32 [%d2], %r2;"
#define PROXY "fence.proxy.async.shared::cta;"
#define HAND_BACK "mbarrier.arrive.shared.b64 _, [empty];" AWAIT(empty, 0)
#define OVERWRITTEN "that overwrites it"

TEST(a_copy_over_what_was_read_needs_a_fence)
{
    expect(FIRST READ HAND_BACK SECOND KEEP, DOUBTED, OVERWRITTEN);
    expect(FIRST READ MEET SECOND KEEP, DOUBTED, OVERWRITTEN);
    expect(FIRST READ MEET "ld.shared.u32 %r3, [draft];" MEET SECOND, DOUBTED, OVERWRITTEN);
    expect(FIRST "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r1}, [tile];" HAND_BACK SECOND,
           DOUBTED, OVERWRITTEN);
    expect(FIRST READ PROXY HAND_BACK SECOND KEEP, CLEAN, "");
    expect(FIRST READ HAND_BACK "@%p1 " PROXY SECOND KEEP, CLEAN, "");
    expect(FIRST PROXY READ HAND_BACK SECOND KEEP, DOUBTED, OVERWRITTEN);
    expect(FIRST READ "@%p2 " PROXY HAND_BACK SECOND KEEP, DOUBTED, OVERWRITTEN);
    expect(FIRST READ "fence.proxy.async.global;" MEET SECOND KEEP, DOUBTED, OVERWRITTEN);
    expect(FIRST READ HAND_BACK LOAD_TO("tile+256", 1) KEEP, CLEAN, "");
    expect(FIRST READ HAND_BACK LOAD_TO("tile+240", 1) KEEP, DOUBTED, OVERWRITTEN);
}

TEST(a_load_whose_value_is_stored_is_over)
{
    expect(FIRST READ KEEP HAND_BACK SECOND, CLEAN, "");
    expect(FIRST READ KEEP MEET SECOND, CLEAN, "");
    expect(FIRST READ "@%p2 " KEEP HAND_BACK SECOND, DOUBTED, OVERWRITTEN);
    expect(FIRST READ "add.u32 %r2, %t, %b;" KEEP HAND_BACK SECOND, DOUBTED, OVERWRITTEN);
}

#define REDUCE                                                                                     \
    EXPECT_BYTES                                                                                   \
    "@%p1 "                                                                                        \
    "cp.reduce.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes.add.u32 "       \
    "[tile], [tile+512], 256, [full];" AWAIT(full, 0)

TEST(a_copy_over_what_was_stored_needs_a_fence)
{
    expect("st.shared.u32 [%r21], %t;" MEET REDUCE, DOUBTED, OVERWRITTEN);
    expect("st.shared.u32 [%r21], %t;" PROXY MEET REDUCE, CLEAN, "");
    expect("st.shared.u32 [%r21], %t;" MEET FIRST, DOUBTED, OVERWRITTEN);
    expect("st.shared.u32 [%r21], %t;" PROXY MEET FIRST, CLEAN, "");
}

#define ZERO_OUTPUT "mad.wide.u32 %d3, %b, 256, %base; @%p1 st.global.u32 [%d3+4096], 0;"
#define ADD_TO_OUTPUT                                                                              \
    "mad.wide.u32 %d3, %b, 256, %base; @%p1 cp.reduce.async.bulk.global.shared::cta.bulk_group"    \
    ".add.u32 [%d3+4096], [tile], 256; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"

TEST(a_reduction_over_a_store_to_global_memory_is_unchecked_without_a_fence)
{
    expect(FIRST ZERO_OUTPUT MEET ADD_TO_OUTPUT, DOUBTED, "");
    expect(FIRST ZERO_OUTPUT "fence.proxy.async;" MEET ADD_TO_OUTPUT, CLEAN, "");
    expect(FIRST ADD_TO_OUTPUT MEET ZERO_OUTPUT, CLEAN, "");
}

#define FIRST_BLOCK_FILLS_BOTH                                                                     \
    EXPECT_BYTES MEET_CLUSTER                                                                      \
        "and.pred %p7, %p1, %p6; @%p7 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx"  \
        "::bytes.multicast::cluster [tile], [%base+2048], 256, [full], 3;" AWAIT(full, 1)          \
            MEET_CLUSTER

TEST(a_copy_may_overwrite_what_another_block_read)
{
    expect_in(2, FIRST READ PROXY FIRST_BLOCK_FILLS_BOTH, CLEAN, "");
    expect_in(2, FIRST READ "@%p6 " PROXY FIRST_BLOCK_FILLS_BOTH, DOUBTED, OVERWRITTEN);
}

TEST(a_common_doubt_hides_no_other_warning_and_passes_the_screen)
{
    const char *bodies[] = {USE READ HAND_BACK SECOND,
                            USE READ HAND_BACK SECOND "st.global.u32 [%base+4096], 0;"};
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        Rig *rig = create(0, false);
        assert_int_equal(run(rig, bodies[i])->kind, FINDING_NONE);
        const Observer *observer = rig->device.observer;
        assert_non_null(strstr(observer->warning.message, i ? "same value" : "an older map"));
        assert_int_equal(observer->screened_launches, !i);
        rig_destroy(rig);
    }
}

RUN_TESTS(T(a_map_that_the_launch_wrote_must_be_acquired),
          T(an_ordinary_write_of_a_map_must_be_released), T(each_block_acquires_for_itself),
          T(blocks_may_each_write_and_fence_the_same_map),
          T(an_older_map_with_no_acquire_is_doubted), T(a_dependent_launch_acquires_after_its_wait),
          T(a_map_cannot_be_used_in_shared_memory), T(a_copy_over_what_was_read_needs_a_fence),
          T(a_load_whose_value_is_stored_is_over), T(a_copy_over_what_was_stored_needs_a_fence),
          T(a_reduction_over_a_store_to_global_memory_is_unchecked_without_a_fence),
          T(a_copy_may_overwrite_what_another_block_read),
          T(a_common_doubt_hides_no_other_warning_and_passes_the_screen))
