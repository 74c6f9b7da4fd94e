/* Buffers far larger than the host's memory, of which only the touched pages are made. */
#include "base/channel.h"
#include "base/text.h"
#include "rig.h"
#include "testing.h"

#include <unistd.h>

#define BYTES (4ULL << 32) /* 2^32 words */
#define PAGE (1ULL << PAGE_SHIFT)

/* Block b's threads point at neighbouring words, 5 GiB further on for each block. */
#define FAR "cvt.u64.u32 %d1, %b; mad.lo.u64 %d1, %d1, 0x140000000, %own;"
#define STRIDE 0x140000000ULL

static RuntimeReply call(Rig *rig, RuntimeCall which, uint64_t first, uint64_t second,
                         uint64_t third)
{
    return device_call(&rig->device, &(RuntimeRequest){which, 0, {first, second, third}});
}

static uint32_t word_at(Rig *rig, uint64_t offset)
{
    assert_int_equal(call(rig, CALL_READ, rig->address + offset, 4, 0).status, STATUS_SUCCESS);
    return *(const uint32_t *)rig->device.staging;
}

static Rig *watch(Taint taint, uint8_t fill)
{
    Rig *rig = rig_create_sparse(BYTES, true, 1 << 20);
    ControlRequest settings = {
        .observed = true, .traced = true, .budget = 1000000, .watched_count = 1};
    WatchedBuffer buffer = {rig->address, BYTES, false, taint, "y", .contents.fill = fill};
    device_begin(&rig->device, &settings, &buffer);
    return rig;
}

static uint8_t touch_at(Rig *rig, uint64_t offset)
{
    return *observer_touches(rig->device.observer, device_watched(&rig->device, 0),
                             (AddressRange){offset, 1});
}

TEST(a_kernel_pays_only_for_the_pages_that_it_touches)
{
    Rig *rig = watch(taint_of_buffer(2), 1);
    const char *body = FAR "ld.u32 %r1, [%d1]; add.u32 %r1, %r1, %b; st.u32 [%d1], %r1;";
    assert_int_equal(rig_run(rig, "", body, 4, 64)->kind, FINDING_NONE);
    assert_int_equal(rig->device.memory.budget.used, 4 * PAGE);
    assert_int_equal(touch_at(rig, 3 * STRIDE + 255), TOUCH_DEVICE_READ | TOUCH_DEVICE_WRITE);
    assert_int_equal(touch_at(rig, 3 * STRIDE + 256), 0);
    assert_int_equal(touch_at(rig, 3 * STRIDE % (1ULL << 32)), 0);
    assert_int_equal(word_at(rig, 3 * STRIDE + 252), 0x01010104);
    assert_int_equal(word_at(rig, 3 * STRIDE + 256), 0x01010101);
    device_end(&rig->device);
    assert_int_equal(rig->device.watch.reports[0].taint, taint_of_buffer(2));
    assert_int_equal(rig->device.report.unchecked, 0);
    device_forget(&rig->device);
    assert_int_equal(rig->device.memory.budget.used, 0);
    rig_destroy(rig);
}

TEST(the_checkers_see_as_far_as_the_buffer_goes)
{
    static const struct {
        const char *body;
        FindingKind kind;
        const char *text;
    } cases[] = {
        {"st.u32 [%base+0x3fffffff0], %t;", FINDING_RACE, "byte 17179869168 of y"},
        {"add.u64 %d1, %own, 0x300000000; ld.u32 %r1, [%d1+128]; add.u32 %r1, %r1, 1; st.u32 "
         "[%d1], %r1;",
         FINDING_RACE, "of byte 12884902"},
        /* The second store splits the cells of the first. */
        {"st.u32 [%own+0x300000000], %t; st.u8 [%own+0x300000081], 9;", FINDING_RACE,
         "of byte 12884902"},
        {"st.u32 [%own+0x3ffffff80], %t;", FINDING_BOUNDS, "at byte 17179869184 of y"},
        /* Words 4 GiB apart are different words. */
        {"st.u32 [%own], %t; st.u32 [%own+0x100000080], %t;", FINDING_NONE, ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Rig *rig = watch(0, 0xff);
        const Finding *fault = rig_run(rig, "", cases[i].body, 1, 64);
        assert_int_equal(fault->kind, cases[i].kind);
        assert_contains(fault->error.message, cases[i].text);
        rig_destroy(rig);
    }
}

TEST(initialisation_is_followed_beyond_4_gib)
{
    const char *branches =
        "ld.u32 %r1, [%own+0x200000000]; setp.eq.u32 %p1, %r1, 5; @%p1 bra end; end: ret;";
    for (int sets = 0; sets <= 1; sets++) {
        Rig *rig = watch(TAINT_FRESH, 0xff);
        call(rig, CALL_FILL, rig->address, 0, sets ? BYTES : 1ULL << 32);
        rig_run(rig, "", branches, 1, 32);
        assert_int_equal(rig->device.observer->flow.uninitialised.kind == ERROR_NONE, sets);
        rig_destroy(rig);
    }
}

TEST(a_huge_memset_makes_no_pages)
{
    Rig *rig = watch(0, 1);
    assert_int_equal(word_at(rig, STRIDE), 0x01010101);
    assert_int_equal(call(rig, CALL_FILL, rig->address + 1, 0x04030201, BYTES - 2).status,
                     STATUS_SUCCESS);
    assert_int_equal(rig->device.memory.budget.used, PAGE);
    assert_int_equal(touch_at(rig, 2 * STRIDE), TOUCH_DEVICE_WRITE);
    assert_int_equal(word_at(rig, STRIDE), 0x03020104);
    assert_int_equal(word_at(rig, 2 * STRIDE), 0x03020104);
    assert_int_equal(word_at(rig, BYTES - 4), 0x01020104);
    rig_destroy(rig);
}

TEST(a_huge_memset_beside_other_streams_is_not_passed_as_checked)
{
    Rig *rig = watch(0, 1);
    call(rig, CALL_CREATE_STREAM, false, 0, 0);
    call(rig, CALL_FILL, rig->address, 0, BYTES);
    device_end(&rig->device);
    assert_int_equal(rig->device.report.unchecked, 1U << UNCHECKED_STREAM_ORDER);
    rig_destroy(rig);
}

TEST(host_threads_make_pages_together_up_to_the_limit)
{
    const char *body = "mad.wide.u32 %d1, %b, 0x1000000, %own; ld.u32 %r1, [%d1]; add.u32 %r1, "
                       "%r1, %b; st.u32 [%d1], %r1;";
    for (uint64_t pages = 255; pages <= 256; pages++) {
        Rig *rig = rig_create_sparse(10 * BYTES, false, pages * PAGE);
        rig->device.host_threads = 4;
        FindingKind kind = rig_run(rig, "", body, 256, 32)->kind;
        assert_int_equal(kind, pages == 256 ? FINDING_NONE : FINDING_UNDECIDED);
        if (kind == FINDING_NONE) {
            assert_int_equal(word_at(rig, 200ULL << 24), 199);
        }
        rig_destroy(rig);
    }
}

TEST(a_stored_tile_repeats_and_both_ends_return)
{
    enum { RETURNS_AT = 4096 };
    const uint32_t tile[] = {10, 20, 30};
    Error error;
    Rig *rig = rig_create_sparse(BYTES, true, 64 << 20);
    int store = rig->device.watch.store_file =
        shared_file_create("store", VGPU_SHARED_FILE_BYTES, &error);
    assert_int_equal(pwrite(store, tile, sizeof tile, 0), sizeof tile);
    WatchedBuffer buffer = {rig->address, BYTES, .name = "y", .returns = true,
                            .return_offset = RETURNS_AT};
    buffer.contents =
        (Contents){CONTENTS_STORED,
                   {.type = TYPE_F32, .rank = 1, .extent = {BYTES / 4}, .count = BYTES / 4},
                   .tile_extent = {3}};
    ControlRequest settings = {
        .budget = 1000000, .watched_count = 1, .store_bytes = RETURNS_AT + PIECES_ROOM};
    device_begin(&rig->device, &settings, &buffer);
    rig_run(rig, "", FAR "red.add.u32 [%d1], 1;", 3, 1);
    device_end(&rig->device);
    assert_int_equal(word_at(rig, 2 * STRIDE), tile[2 * STRIDE / 4 % 3] + 1);
    assert_int_equal(word_at(rig, 2 * STRIDE + 4), tile[(2 * STRIDE / 4 + 1) % 3]);
    const AddressRange *pieces = (const AddressRange *)(rig->device.watch.store + RETURNS_AT);
    const AddressRange *last = &pieces[rig->device.watch.reports[0].sampled.piece_count - 1];
    assert_int_equal(last->address + last->size, BYTES);
    assert_memory_equal(pieces + MAX_PIECES, ((uint32_t[]){11, 20, 30, 10}), 16);
    rig_destroy(rig);
    descriptor_close(&store);
}

TEST(thousands_of_buffers_can_be_watched)
{
    enum { COUNT = 4096 };
    static WatchedBuffer buffers[COUNT];
    Rig *rig = rig_create(256, true, 0);
    for (size_t i = 0; i < COUNT; i++) {
        uint64_t address = call(rig, CALL_ALLOCATE, REGION_DEVICE, 256, 0).results[0];
        buffers[i] = (WatchedBuffer){address, 256, .taint = TAINT_FRESH, .name = "y"};
    }
    ControlRequest settings = {
        .observed = true, .traced = true, .budget = 1000000, .watched_count = COUNT};
    device_begin(&rig->device, &settings, buffers);
    rig->address = buffers[COUNT - 1].address;
    assert_int_equal(rig_run(rig, "", "st.u32 [%own], %t;", 1, 64)->kind, FINDING_NONE);
    device_end(&rig->device);
    assert_int_equal(rig->device.watch.reports[COUNT - 2].taint, TAINT_FRESH);
    assert_int_equal(rig->device.watch.reports[COUNT - 1].taint, 0);
    rig_destroy(rig);
}

/* The launch ends with its second block, which races with the first. */
TEST(a_block_of_a_huge_grid_is_named_by_its_own_number)
{
    Rig *rig = rig_create(4096, true, 0);
    const Finding *fault = rig_run(rig, "", "st.u32 [%base], %b;", 1U << 30, 1);
    assert_int_equal(fault->kind, FINDING_RACE);
    uint32_t first = *(const uint32_t *)rig->bytes;
    assert_true(first >= 1U << 22);
    char name[64];
    text_format(name, sizeof name, "by thread 0 of block %u\n", first);
    assert_contains(fault->error.message, name);
    rig_destroy(rig);
}

RUN_TESTS(T(a_kernel_pays_only_for_the_pages_that_it_touches),
          T(the_checkers_see_as_far_as_the_buffer_goes), T(initialisation_is_followed_beyond_4_gib),
          T(a_huge_memset_makes_no_pages),
          T(a_huge_memset_beside_other_streams_is_not_passed_as_checked),
          T(host_threads_make_pages_together_up_to_the_limit),
          T(a_stored_tile_repeats_and_both_ends_return), T(thousands_of_buffers_can_be_watched),
          T(a_block_of_a_huge_grid_is_named_by_its_own_number))
