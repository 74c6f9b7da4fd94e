/* What counts its bytes at an mbarrier: the modes of TMA, st.async and cluster launch control. */
#include "base/text.h"
#include "contract/tensor_map.h"
#include "rig.h"
#include "testing.h"

#define SHARED ".shared .align 1024 .b8 tile[4096]; .shared .b64 full;"
#define BEGIN                                                                                      \
    "setp.eq.u32 %p1, %t, 0; @%p1 mbarrier.init.shared.b64 [full], 1;"                             \
    "barrier.cluster.arrive; barrier.cluster.wait; mov.u32 %r20, tile; mad.lo.u32 %r21, %t, 4, "   \
    "%r20;"
#define EXPECT(bytes) "@%p1 mbarrier.arrive.expect_tx.shared.b64 _, [full], " #bytes ";"
#define AWAIT(parity)                                                                              \
    "{ AGAIN: mbarrier.try_wait.parity.shared.b64 %p3, [full], " #parity "; @!%p3 bra AGAIN; }"
#define COPY                                                                                       \
    "@%p1 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], "              \
    "[%base+2048], 64, [full];"
#define OTHER_COPY                                                                                 \
    "@%p1 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile+64], "           \
    "[%base+2048], 64, [full];"
#define PASS_ON "ld.shared.u32 %r0, [%r21]; st.global.u32 [%own], %r0;"

/* The buffer has the results, then a tensor map, then words that count from 1. */
enum { MAP_AT = 1024, TENSOR_AT = 2048, BUFFER_BYTES = 8192 };

static Rig *create(uint64_t seed)
{
    Rig *rig = rig_create_for(100, BUFFER_BYTES, true, seed);
    for (uint32_t i = 0; i < (BUFFER_BYTES - TENSOR_AT) / 4; i++) {
        ((uint32_t *)rig->bytes)[TENSOR_AT / 4 + i] = i + 1;
    }
    return rig;
}

static void expect(const char *body, FindingKind kind, const char *message)
{
    Rig *rig = create(0);
    rig->device.settings.budget = UINT64_MAX;
    const Finding *fault = rig_run(rig, SHARED, body, 1, 32);
    assert_contains(fault->error.message, message);
    assert_int_equal(fault->kind, kind);
    rig_destroy(rig);
}

TEST(a_barrier_must_expect_the_bytes_that_come)
{
    expect(BEGIN EXPECT(128) COPY OTHER_COPY AWAIT(0) PASS_ON, FINDING_NONE, "");
    expect(BEGIN EXPECT(64) COPY OTHER_COPY AWAIT(0), FINDING_SYNC, "too few bytes");
    expect(BEGIN COPY EXPECT(0) AWAIT(0), FINDING_SYNC, "too few bytes");
    expect(BEGIN EXPECT(80) COPY AWAIT(0), FINDING_HANG, "16 bytes more than");
    expect(BEGIN EXPECT(48) COPY AWAIT(0), FINDING_HANG, "16 bytes fewer than");
}

#define HAND_OVER(parity)                                                                          \
    "setp.eq.u32 %p1, %t, 0; @%p1 mbarrier.init.shared.b64 [full], 64; bar.sync 0;"                \
    "@%p1 st.shared.u32 [tile], 1; setp.lt.u32 %p2, %t, 32;"                                       \
    "@%p2 mbarrier.arrive.shared.b64 _, [full]; @%p2 exit; mov.u32 %r1, 40;"                       \
    "LINGER: ld.volatile.global.u32 %r2, [%base+512]; sub.u32 %r1, %r1, 1; setp.gt.u32 %p4, %r1, " \
    "0;"                                                                                           \
    "@%p4 bra LINGER;" parity "ld.shared.u32 %r0, [tile]; st.global.u32 [%own], %r0;"

TEST(a_wait_for_the_wrong_phase_orders_nothing)
{
    const char *bodies[] = {HAND_OVER("mbarrier.arrive.shared.b64 _, [full];" AWAIT(0)),
                            HAND_OVER(AWAIT(1))};
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        Rig *rig = create(0);
        assert_int_equal(rig_run(rig, SHARED, bodies[i], 1, 64)->kind,
                         i ? FINDING_RACE : FINDING_NONE);
        rig_destroy(rig);
    }
}

/* `words` are the first of each 16 bytes of the tile, from its byte `from` on. */
static void check_tile_from(TensorMap map, const char *copy, unsigned bytes, unsigned from,
                            const uint32_t *words, size_t count)
{
    Rig *rig = create(0);
    map.magic = TENSOR_MAP_MAGIC;
    map.address = rig->address + TENSOR_AT;
    memcpy((char *)rig->bytes + MAP_AT, &map, sizeof map);
    char body[2048];
    text_format(
        body, sizeof body,
        "%s add.u64 %%d1, %%base, %d; @%%p1 mbarrier.arrive.expect_tx.shared.b64 _, [full], %u;"
        "@%%p1 cp.async.bulk.tensor.shared::cta.global.mbarrier::complete_tx::bytes.%s;"
        "add.u32 %%r21, %%r21, %u; %s",
        BEGIN, MAP_AT, bytes, copy, from, AWAIT(0) PASS_ON);
    assert_string_equal(rig_run(rig, SHARED, body, 1, 64)->error.message, "");
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(((const uint32_t *)rig->bytes)[4 * i], words[i]);
    }
    rig_destroy(rig);
}

static void check_tile(TensorMap map, const char *copy, unsigned bytes, const uint32_t *words,
                       size_t count)
{
    check_tile_from(map, copy, bytes, 0, words, count);
}

TEST(a_gather_takes_any_four_rows)
{
    TensorMap map = {.rank = 2,
                     .element_bytes = 4,
                     .sizes = {8, 9},
                     .strides = {4, 32},
                     .box = {4, 1},
                     .steps = {1, 1}};
    check_tile(map, "2d.tile::gather4 [tile], [%d1, {4, 7, 0, 9, 2}], [full]", 64,
               (uint32_t[]){61, 5, 0, 21}, 4);
}

/* Two images of 2 by 3 pixels under a filter of 3 by 3 with a border, of which this is the top
 * right. */
TEST(im2col_walks_through_the_places_of_a_filter)
{
    TensorMap map = {.rank = 4,
                     .element_bytes = 4,
                     .sizes = {4, 3, 2, 2},
                     .strides = {4, 16, 48, 96},
                     .channels_and_pixels = {4, 10},
                     .lower_corner = {-1, -1},
                     .upper_corner = {-1, -1},
                     .steps = {1, 1, 1, 1},
                     .layout = TENSOR_MAP_IM2COL};
    check_tile(map, "4d.im2col [tile], [%d1, {0, 0, -1, 0}], [full], {2, 0}", 160,
               (uint32_t[]){0, 0, 5, 9, 0, 0, 0, 0, 29, 33}, 10);
}

/* Of images of 2 by 3 pixels it takes the lower row, with a border of one on the left. */
TEST(wide_im2col_keeps_to_one_row_of_each_image)
{
    TensorMap map = {.rank = 4,
                     .element_bytes = 4,
                     .sizes = {4, 3, 2, 40},
                     .strides = {4, 16, 48, 96},
                     .channels_and_pixels = {4, 5},
                     .lower_corner = {-1},
                     .steps = {1, 1, 1, 1},
                     .layout = TENSOR_MAP_WIDE};
    check_tile(map, "4d.im2col::w [tile], [%d1, {0, 1, 1, 0}], [full], {2, 0}", 112,
               (uint32_t[]){17, 21, 0, 37, 41, 45, 0}, 7);
    check_tile(map, "4d.im2col::w [tile], [%d1, {0, 1, 1, 0}], [full], {0, 1}", 80,
               (uint32_t[]){21, 0, 37, 41, 45}, 5);
    /* Pixels 126 and 127, then 32, 64, 96 and 128, then 33 and so on. */
    check_tile_from(map, "4d.im2col::w::128 [tile], [%d1, {0, 0, 1, 0}], [full], {2, 0}", 2176,
                    2016, (uint32_t[]){765, 0, 205, 397, 589, 781, 209, 401, 593, 785}, 10);
}

/* Runs one warp, and returns a word of the buffer. */
static uint32_t word_after(const char *body, size_t index)
{
    Rig *rig = create(0);
    assert_string_equal(rig_run(rig, SHARED, body, 1, 32)->error.message, "");
    uint32_t word = ((const uint32_t *)rig->bytes)[index];
    rig_destroy(rig);
    return word;
}

#define MASKED_STORE                                                                               \
    BEGIN "st.shared.u32 [%r21], -1; fence.proxy.async; bar.sync 0; @!%p1 exit;"                   \
          "cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%base+2048], [tile], 32, 0x8006;"  \
          "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
#define LOAD_THE_END(right)                                                                        \
    BEGIN EXPECT(                                                                                  \
        32) "@%p1 cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes.ignore_oob"        \
            "[tile], [%base+8176], 32, 4, " #right ", [full];" AWAIT(0) PASS_ON

TEST(a_bulk_copy_may_leave_out_bytes)
{
    assert_int_equal(word_after(MASKED_STORE, TENSOR_AT / 4 + 4), 0x00ffff05);
    assert_int_equal(word_after(MASKED_STORE, TENSOR_AT / 4 + 6), 7);
    assert_int_equal(word_after(MASKED_STORE, TENSOR_AT / 4 + 7), 0xff000008);
    expect(LOAD_THE_END(15), FINDING_BOUNDS, "out-of-bounds 13-byte read");
    expect(LOAD_THE_END(16), FINDING_TRAP, "at most 15 bytes");
#define COPY_THE_MIDDLE                                                                            \
    "@%p1 cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes.ignore_oob"                \
    "[tile], [%base+2048], 16, 4, 4, [full];"
#define LOAD_THE_MIDDLE BEGIN EXPECT(16) COPY_THE_MIDDLE AWAIT(0) PASS_ON
    assert_int_equal(word_after(LOAD_THE_MIDDLE, 1), 2);
    assert_int_equal(word_after(LOAD_THE_MIDDLE, 2), 3);
    assert_int_not_equal(word_after(LOAD_THE_MIDDLE, 0), 1);
    assert_int_not_equal(word_after(LOAD_THE_MIDDLE, 3), 4);
}

TEST(a_discarded_line_is_written_with_garbage)
{
#define DISCARD(offset) "setp.eq.u32 %p1, %t, 0; @%p1 discard.global.L2 [%base+" #offset "], 128;"
    assert_int_not_equal(word_after(DISCARD(2048), TENSOR_AT / 4 + 31), 32);
    assert_int_equal(word_after(DISCARD(2048), TENSOR_AT / 4 + 32), 33);
    expect(DISCARD(2112), FINDING_ALIGNMENT, "misaligned 128-byte write");
    expect(DISCARD(0) "st.global.u32 [%own], 1;", FINDING_RACE, "races with");
}

/* Whether a value that nothing wrote is stored in the buffer. */
static bool stores_unset(const char *body, uint32_t blocks, uint32_t threads)
{
    Rig *rig = create(0);
    rig->cluster = blocks;
    observe_copied(rig->device.observer, rig->address, 0, BUFFER_BYTES);
    assert_string_equal(rig_run(rig, SHARED, body, blocks, threads)->error.message, "");
    bool is_found = rig->device.observer->flow.oddity.kind != ERROR_NONE;
    rig_destroy(rig);
    return is_found;
}

#define PASS_ON_FROM(place) "ld." place "; st.global.u32 [%own], %r0;"

TEST(ignored_bytes_are_uninitialised)
{
    assert_true(stores_unset(LOAD_THE_MIDDLE, 1, 1));
#define COPY_WORD(offset)                                                                          \
    BEGIN EXPECT(16) COPY_THE_MIDDLE AWAIT(0) PASS_ON_FROM("shared.u32 %r0, [tile+" #offset "]")
    assert_false(stores_unset(COPY_WORD(4), 1, 1));
    assert_true(stores_unset(COPY_WORD(12), 1, 1));
}

TEST(discarded_bytes_are_uninitialised)
{
    assert_true(stores_unset(DISCARD(2048) PASS_ON_FROM("global.u32 %r0, [%base+2172]"), 1, 1));
    assert_false(stores_unset(DISCARD(2048) PASS_ON_FROM("global.u32 %r0, [%base+2176]"), 1, 1));
}

/* As the judge does with its buffers. */
static Region *watch(Rig *rig, Taint taint)
{
    Region *region = memory_region(&rig->device.memory, rig->address);
    region->watched = true;
    observe_watch(rig->device.observer, region, taint);
    return region;
}

TEST(a_discarded_output_is_not_written)
{
    Rig *rig = create(0);
    const Region *region = watch(rig, TAINT_FRESH);
    const char *body = "st.global.u32 [%own], 1; bar.sync 0;" DISCARD(0);
    assert_string_equal(rig_run(rig, "", body, 1, 64)->error.message, "");
    const uint8_t *marks = observer_touches(rig->device.observer, region, (AddressRange){0, 256});
    assert_int_equal(marks[127], 0);
    assert_int_equal(marks[128], TOUCH_DEVICE_WRITE);
    rig_destroy(rig);
}

/* Only the first two bytes of the tile are written. */
#define STORE_BYTES(mask)                                                                          \
    "st.shared.u16 [tile], 1; fence.proxy.async;"                                                  \
    "cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%base], [tile], 16, " #mask ";"          \
    "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"

TEST(the_last_of_three_bytes_is_followed)
{
    const char *bodies[] = {STORE_BYTES(3), STORE_BYTES(7)};
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        Rig *rig = create(0);
        assert_string_equal(rig_run(rig, SHARED, bodies[i], 1, 1)->error.message, "");
        assert_int_equal(rig->device.observer->unchecked >> UNCHECKED_INITIALISATION & 1, i);
        rig_destroy(rig);
    }
}

/* The second block waits for the first one's flag, and then reads its data. */
#define PUBLISH(flag)                                                                              \
    "setp.eq.u32 %p1, %b, 0; @%p1 st.global.u32 [%base+2048], 7; @%p1 " flag " [%base+2052], 5;"   \
    "@%p1 exit; AGAIN: ld.acquire.gpu.global.u32 %r1, [%base+2052]; setp.eq.u32 %p2, %r1, 2;"      \
    "@%p2 bra AGAIN; ld.global.u32 %r2, [%base+2048]; st.global.v2.u32 [%base], {%r1, %r2};"

TEST(an_asynchronous_release_publishes_but_is_not_awaited)
{
    const char *bodies[] = {PUBLISH("st.async.release.gpu.global.u32"),
                            PUBLISH("red.async.release.gpu.global.add.u32"),
                            PUBLISH("st.release.gpu.global.u32")};
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        Rig *rig = create(0);
        assert_string_equal(rig_run(rig, "", bodies[i], 2, 1)->error.message, "");
        assert_memory_equal(rig->bytes, ((uint32_t[]){i == 1 ? 7 : 5, 7}), 8);
        assert_int_equal(rig->device.observer->unchecked >> UNCHECKED_MEMORY_ORDER & 1, i < 2);
        rig_destroy(rig);
    }
}

/* The other blocks add their words to the first one's. Only they have %p4. */
#define REDUCE_IF(guard, receive)                                                                  \
    "mov.u32 %r20, tile; mad.lo.u32 %r21, %t, 4, %r20; mad.lo.u32 %r3, %b, 100, %t;"               \
    "setp.ne.u32 %p4, %b, 0;" guard "st.shared.u32 [%r21], %r3; fence.proxy.async;" BEGIN          \
    "@!%p4 bra RECEIVE; mov.u32 %r1, full;"                                                        \
    "mapa.shared::cluster.u32 %r1, %r1, 0; mapa.shared::cluster.u32 %r2, %r20, 0;"                 \
    "@%p1 cp.reduce.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes.add.u32"   \
    "[%r2], [tile], 128, [%r1]; bra END; RECEIVE:" receive                                         \
    "END: barrier.cluster.arrive; barrier.cluster.wait;"
#define REDUCE(wait) REDUCE_IF("", EXPECT(128) "" wait)

TEST(bulk_reductions_do_not_race_with_each_other)
{
    Rig *rig = create(0);
    rig->cluster = 3;
    const char *body = REDUCE_IF("", EXPECT(256) AWAIT(0) PASS_ON);
    assert_string_equal(rig_run(rig, SHARED, body, 3, 32)->error.message, "");
    assert_int_equal(((const uint32_t *)rig->bytes)[31], 393);
    assert_int_equal(rig->device.observer->unchecked, 0);
    rig_destroy(rig);
}

TEST(a_bulk_reduction_reaches_another_block)
{
    const char *bodies[] = {REDUCE(AWAIT(0) PASS_ON), REDUCE(PASS_ON AWAIT(0))};
    for (size_t i = 0; i < 4 * COUNT_OF(bodies); i++) {
        Rig *rig = create(i / 2);
        rig->cluster = 2;
        const Finding *fault = rig_run(rig, SHARED, bodies[i % 2], 2, 32);
        assert_int_equal(fault->kind, i % 2 ? FINDING_RACE : FINDING_NONE);
        assert_true(i % 2 || ((const uint32_t *)rig->bytes)[31] == 162);
        rig_destroy(rig);
    }
}

/* The store is ordered before the landing, but not before the issue. */
TEST(a_bulk_reduction_may_land_as_soon_as_it_is_issued)
{
    const char *body =
        REDUCE("@%p1 st.shared.u32 [tile], 5; fence.proxy.async; bar.sync 0;" AWAIT(0));
    for (uint64_t seed = 0; seed < 4; seed++) {
        Rig *rig = create(seed);
        rig->cluster = 2;
        assert_int_equal(rig_run(rig, SHARED, body, 2, 32)->kind, FINDING_RACE);
        rig_destroy(rig);
    }
}

TEST(a_reduction_initialises_no_shared_memory)
{
    assert_false(stores_unset(REDUCE(AWAIT(0) PASS_ON), 2, 32));
    assert_true(stores_unset(REDUCE_IF("@%p4 ", EXPECT(128) AWAIT(0) PASS_ON), 2, 32));
}

TEST(a_reduction_initialises_no_output)
{
    const char *body =
        "st.shared.v4.u32 [tile], {1, 2, 3, 4}; fence.proxy.async;"
        "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%base], [tile], 16;"
        "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;";
    for (int is_fresh = 0; is_fresh < 2; is_fresh++) {
        Rig *rig = create(0);
        const Region *region = watch(rig, is_fresh ? TAINT_FRESH : taint_of_buffer(1));
        Observer *observer = rig->device.observer;
        assert_string_equal(rig_run(rig, SHARED, body, 1, 1)->error.message, "");
        assert_int_equal(observer->flow.uninitialised.kind != ERROR_NONE, is_fresh);
        assert_int_equal(observer_taint(observer, region, (AddressRange){0, 16}),
                         is_fresh ? TAINT_UNSET : taint_of_buffer(1));
        rig_destroy(rig);
    }
}

TEST(a_load_rounds_to_tf32)
{
    Rig *rig = create(0);
    const Region *region = watch(rig, taint_of_buffer(0));
    TensorMap map = {.magic = TENSOR_MAP_MAGIC,
                     .address = rig->address + TENSOR_AT,
                     .rank = 1,
                     .element_bytes = 4,
                     .sizes = {4},
                     .strides = {4},
                     .box = {4},
                     .steps = {1},
                     .data_type = TENSOR_MAP_TF32};
    memcpy((char *)rig->bytes + MAP_AT, &map, sizeof map);
    memcpy((char *)rig->bytes + TENSOR_AT,
           (uint32_t[]){0x3f801000, 0x3f801001, 0xbf803000, 0x7f800001}, 16);
    const char *body = BEGIN EXPECT(
        16) "@%p1 cp.async.bulk.tensor.1d.shared::cta.global.mbarrier::complete_tx::bytes [tile], "
            "[%base+1024, {0}], [full];" AWAIT(0) PASS_ON;
    assert_string_equal(rig_run(rig, SHARED, body, 1, 4)->error.message, "");
    assert_memory_equal(rig->bytes, ((uint32_t[]){0x3f800000, 0x3f802000, 0xbf804000, 0x7fffe000}),
                        16);
    assert_int_equal(rig->device.observer->flow.narrowed_to[0], NARROWED_TO_TF32);
    assert_true(observer_taint(rig->device.observer, region, (AddressRange){0, 4}) &
                TAINT_ELEVEN_BITS);
    rig_destroy(rig);
}

TEST(padded_nibbles_take_twice_their_room)
{
    TensorMap map = {.rank = 1,
                     .element_bytes = 1,
                     .sizes = {256},
                     .strides = {1},
                     .box = {128},
                     .steps = {1},
                     .data_type = TENSOR_MAP_PADDED_NIBBLES};
    check_tile(map, "1d [tile], [%d1, {128}], [full]", 64, (uint32_t[]){17, 19, 21, 23}, 4);
}

TEST(a_swizzle_may_move_32_bytes_together)
{
    TensorMap map = {.rank = 2,
                     .element_bytes = 4,
                     .sizes = {32, 2},
                     .strides = {4, 128},
                     .box = {32, 2},
                     .steps = {1, 1},
                     .swizzle_bytes = 128,
                     .atom_shift = 1};
    check_tile(map, "2d [tile], [%d1, {0, 0}], [full]", 256,
               (uint32_t[]){1, 5, 9, 13, 17, 21, 25, 29, 41, 45, 33, 37}, 12);
}

/* The odd block reaches the even one by clearing a bit of its own addresses. */
TEST(a_store_to_another_block_lands_at_its_barrier)
{
    Rig *rig = create(0);
    rig->cluster = 2;
    const char *body = BEGIN
        "setp.eq.u32 %p2, %b, 0; @%p2 bra RECEIVE; mov.u32 %r1, full;"
        "and.b32 %r1, %r1, 0xfeffffff; and.b32 %r2, %r21, 0xfeffffff; add.u32 %r3, %t, 5;"
        "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.u32 [%r2], %r3, [%r1]; exit;"
        "RECEIVE:" EXPECT(128) AWAIT(0) PASS_ON;
    assert_string_equal(rig_run(rig, SHARED, body, 2, 32)->error.message, "");
    assert_int_equal(((const uint32_t *)rig->bytes)[31], 36);
    rig_destroy(rig);
}

/* Each block adds 1 to the word of its own number, and 1 << 16 to that of each that it takes over.
 */
TEST(each_cluster_runs_or_is_taken_over_once)
{
    enum { BLOCKS = 40 };
    Rig *rig = create(1);
    rig->cluster = 2;
    const char *body =
        BEGIN ".reg .b128 %answer; mov.u32 %r1, %b; mov.u32 %r2, 1; mov.u32 %r3, 0;"
              "mov.u32 %r4, %cluster_ctarank; setp.eq.u32 %p2, %r4, 0;"
              "NEXT: mad.wide.u32 %d1, %r1, 4, %base; red.global.add.u32 [%d1], %r2;"
              "mbarrier.arrive.expect_tx.shared.b64 _, [full], 16;"
              "barrier.cluster.arrive; barrier.cluster.wait;"
              "@%p2 clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::"
              "bytes.multicast::cluster::all.b128 [tile], [full];"
              "AGAIN: mbarrier.try_wait.parity.shared.b64 %p3, [full], %r3; @!%p3 bra AGAIN;"
              "xor.b32 %r3, %r3, 1; ld.shared.b128 %answer, [tile];"
              "clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 %p4, %answer; @!%p4 exit;"
              "clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128 {%r1, _, _, _},"
              "%answer; add.u32 %r1, %r1, %r4; mov.u32 %r2, 65536; bra NEXT;";
    assert_string_equal(rig_run(rig, SHARED, body, BLOCKS, 1)->error.message, "");
    unsigned taken = 0;
    for (const uint32_t *word = rig->bytes; word < (const uint32_t *)rig->bytes + BLOCKS; word++) {
        assert_true(*word == 1 || *word == 1 << 16);
        taken += *word != 1;
    }
    assert_in_range(taken, 2, BLOCKS - 2);
    rig_destroy(rig);
}

RUN_TESTS(T(a_barrier_must_expect_the_bytes_that_come),
          T(a_wait_for_the_wrong_phase_orders_nothing), T(a_gather_takes_any_four_rows),
          T(im2col_walks_through_the_places_of_a_filter),
          T(wide_im2col_keeps_to_one_row_of_each_image), T(a_bulk_copy_may_leave_out_bytes),
          T(a_discarded_line_is_written_with_garbage), T(ignored_bytes_are_uninitialised),
          T(discarded_bytes_are_uninitialised), T(a_discarded_output_is_not_written),
          T(the_last_of_three_bytes_is_followed),
          T(a_bulk_reduction_may_land_as_soon_as_it_is_issued),
          T(a_reduction_initialises_no_shared_memory), T(a_reduction_initialises_no_output),
          T(bulk_reductions_do_not_race_with_each_other),
          T(an_asynchronous_release_publishes_but_is_not_awaited),
          T(a_bulk_reduction_reaches_another_block), T(a_load_rounds_to_tf32),
          T(padded_nibbles_take_twice_their_room), T(a_swizzle_may_move_32_bytes_together),
          T(a_store_to_another_block_lands_at_its_barrier),
          T(each_cluster_runs_or_is_taken_over_once))
