/* Launches of which only some blocks run, and the record of the bytes that those have computed. */
#include "base/text.h"
#include "rig.h"
#include "testing.h"
#include "vgpu/exec/sampler.h"

#include <sys/param.h>

enum { BLOCKS = 1 << 20, BYTES = 4 * BLOCKS, EFFORT = 1000000 };

/* Puts the block's number in the grid in %r1, and the address of the word of that number in %d1. */
#define NUMBER                                                                                     \
    "mov.u32 %r1, %ctaid.z; mov.u32 %r2, %nctaid.y; mov.u32 %r3, %ctaid.y;"                        \
    "mad.lo.u32 %r1, %r1, %r2, %r3; mov.u32 %r2, %nctaid.x; mad.lo.u32 %r1, %r1, %r2, %b;"         \
    "mad.wide.u32 %d1, %r1, 4, %base;"
#define STORE_NUMBER NUMBER "st.u32 [%d1], %r1;"

static RuntimeReply call(Rig *rig, RuntimeCall which, uint64_t first, uint64_t second)
{
    return device_call(&rig->device, &(RuntimeRequest){which, 0, {first, second, 0}});
}

static const Computed *computed_at(Rig *rig, uint64_t address)
{
    return &memory_region(&rig->device.memory, address)->computed;
}

static bool has_word(Rig *rig, uint64_t buffer, uint64_t number)
{
    return computed_has(computed_at(rig, buffer), (AddressRange){buffer + 4 * number, 4});
}

static uint32_t word_at(Rig *rig, uint64_t buffer, uint64_t number)
{
    assert_int_equal(call(rig, CALL_READ, buffer + 4 * number, 4).status, STATUS_SUCCESS);
    return *(const uint32_t *)rig->device.staging;
}

static SampleReport report_of(Rig *rig)
{
    return *sampler_report(rig->device.sampler);
}

static void run(Rig *rig, const char *body, uint32_t blocks)
{
    assert_string_equal(rig_run(rig, "", body, blocks, 1)->error.message, "");
}

TEST(the_corners_run_and_only_what_ran_is_computed)
{
    enum { X = 128, Y = 256, Z = BLOCKS / X / Y };
    Rig *rig = rig_create_sampling(BYTES, EFFORT, 1);
    rig->grid_y = Y;
    rig->grid_z = Z;
    run(rig, STORE_NUMBER, X);
    for (int far = 0; far < 8; far++) {
        int number =
            ((far >> 2) * (Z - 1) * Y + (far >> 1 & 1) * (Y - 1)) * X + (far & 1) * (X - 1);
        assert_true(has_word(rig, rig->address, number));
    }
    size_t count = 0;
    for (uint32_t number = 0; number < BLOCKS; number++) {
        if (has_word(rig, rig->address, number)) {
            assert_int_equal(word_at(rig, rig->address, number), number);
            count++;
        }
    }
    assert_in_range(count, 100, BLOCKS / 100);
    assert_false(report_of(rig).has_guessed);
    rig_destroy(rig);
}

static uint64_t digest_of_draw(uint64_t key)
{
    Rig *rig = rig_create_sampling(BYTES, EFFORT, key);
    run(rig, STORE_NUMBER, BLOCKS);
    const Ranges *known = &computed_at(rig, rig->address)->known;
    uint64_t digest = 0;
    for (size_t i = 0; i < known->count; i++) {
        digest = random_mix(digest + known->items[i].address - rig->address);
    }
    rig_destroy(rig);
    return digest;
}

TEST(the_key_alone_decides_the_draw)
{
    assert_int_equal(digest_of_draw(1), digest_of_draw(1));
    assert_int_not_equal(digest_of_draw(1), digest_of_draw(2));
}

TEST(a_cheap_launch_runs_each_block_once)
{
    enum { FEW = 5000 };
    Rig *rig = rig_create_sampling(4 * FEW, EFFORT, 1);
    run(rig, NUMBER "ld.u32 %r2, [%d1]; add.u32 %r2, %r2, 2; st.u32 [%d1], %r2;", FEW);
    assert_false(computed_at(rig, rig->address)->is_partial);
    for (uint32_t number = 0; number < FEW; number++) {
        assert_int_equal(word_at(rig, rig->address, number), 1); /* fresh words are all ones */
    }
    assert_int_equal(computed_at(rig, rig->address)->most_stored, 4 * FEW);
    rig_destroy(rig);
}

TEST(a_fault_of_the_last_block_alone_is_found)
{
    Rig *rig = rig_create_sampling(BYTES - 4, EFFORT, 1);
    assert_int_equal(rig_run(rig, "", STORE_NUMBER, BLOCKS, 1)->kind, FINDING_BOUNDS);
    rig_destroy(rig);
}

/* An even block copies its own word of the first launch, and an odd one a word that is far off. */
TEST(a_block_that_reads_what_is_not_computed_yields_nothing)
{
    enum { FAR = BLOCKS / 2 + 12344 };
    Rig *rig = rig_create_sampling(BYTES, EFFORT, 1);
    uint64_t copy = call(rig, CALL_ALLOCATE, REGION_DEVICE, BYTES).results[0];
    char body[512];
    text_format(body, sizeof body,
                "and.b32 %%r1, %%b, 1; mul.lo.u32 %%r1, %%r1, %d; xor.b32 %%r1, %%r1, %%b;"
                "mad.wide.u32 %%d1, %%r1, 4, %%base; ld.u32 %%r2, [%%d1]; mov.u64 %%d2, %llu;"
                "mad.wide.u32 %%d2, %%b, 4, %%d2; st.u32 [%%d2], %%r2;",
                FAR, (unsigned long long)copy);
    run(rig, STORE_NUMBER, BLOCKS);
    run(rig, body, BLOCKS);
    assert_true(has_word(rig, copy, 0));
    assert_false(has_word(rig, copy, BLOCKS - 1));
    for (uint32_t number = 0; number < BLOCKS; number++) {
        if (has_word(rig, copy, number)) {
            assert_int_equal(word_at(rig, copy, number), number % 2 ? number ^ FAR : number);
        }
    }
    assert_true(report_of(rig).has_guessed);
    assert_int_equal(computed_at(rig, copy)->most_stored, SAMPLE_UNBOUNDED);
    assert_false(report_of(rig).host_guessed);
    word_at(rig, copy, BLOCKS - 1);
    assert_true(report_of(rig).host_guessed);
    rig_destroy(rig);
}

/* Only the even blocks do anything. */
TEST(an_estimate_lies_between_the_truth_and_the_busiest_block)
{
    Rig *rig = rig_create_sampling(BYTES, EFFORT, 1);
    run(rig,
        NUMBER "and.b32 %r2, %b, 1; setp.eq.u32 %p1, %r2, 1; @%p1 bra end; cvt.rn.f32.u32 %r3, %b;"
               "fma.rn.f32 %r3, %r3, %r3, %r3; st.f32 [%d1], %r3; end: ret;",
        BLOCKS);
    assert_in_range(computed_at(rig, rig->address)->most_stored, BYTES / 2, BYTES / 4 * 3);
    assert_in_range(report_of(rig).most_flops, BLOCKS, BLOCKS / 2 * 3);
    rig_destroy(rig);
}

/* The last block is idle, so at first the whole launch seems cheap. */
TEST(a_dear_block_among_idle_ones_is_computed)
{
    Rig *rig = rig_create_sampling(BYTES, 100 * EFFORT, 1);
    run(rig,
        "setp.ne.u32 %p1, %b, 0; @%p1 bra end; mov.u32 %r1, 0; again: add.u32 %r1, %r1, 1;"
        "setp.lt.u32 %p1, %r1, 100000; @%p1 bra again; st.u32 [%base], %r1; end: ret;",
        BLOCKS);
    assert_true(computed_at(rig, rig->address)->is_partial);
    assert_true(has_word(rig, rig->address, 0));
    rig_destroy(rig);
}

TEST(a_fault_from_a_guessed_index_is_not_reported)
{
    Rig *rig = rig_create_sampling(BYTES, EFFORT, 1);
    run(rig, STORE_NUMBER, BLOCKS);
    run(rig, "ld.u32 %r1, [%base+2000004]; mad.wide.u32 %d1, %r1, 4, %base; st.u32 [%d1], %r1;", 1);
    assert_true(report_of(rig).has_guessed);
    rig_destroy(rig);
}

TEST(blocks_that_add_to_one_word_leave_it_not_computed)
{
    Rig *rig = rig_create_sampling(BYTES, EFFORT, 1);
    run(rig, "red.add.u32 [%base], 1;", BLOCKS);
    assert_false(has_word(rig, rig->address, 0));
    rig_destroy(rig);
}

TEST(a_block_that_is_cut_short_is_no_hang_and_gives_no_estimate)
{
    Rig *rig = rig_create_sampling(BYTES, EFFORT / 100, 1);
    run(rig,
        "mov.u32 %r1, 0; again: mad.wide.u32 %d1, %r1, 4, %base; st.u32 [%d1], %r1;"
        "add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 0x100000; @%p1 bra again;",
        1);
    assert_true(report_of(rig).has_cut);
    assert_true(has_word(rig, rig->address, 0));
    assert_false(has_word(rig, rig->address, BLOCKS - 1));
    assert_int_equal(computed_at(rig, rig->address)->most_stored, SAMPLE_UNBOUNDED);
    rig_destroy(rig);
}

/* The model of a set of ranges is a flag for each byte. */
enum { MODEL_BYTES = 200, ROUNDS = 2000 };

static AddressRange random_range(Random *random, uint64_t longest)
{
    uint64_t address = random_below(random, MODEL_BYTES);
    return (AddressRange){address, 1 + random_below(random, MIN(longest, MODEL_BYTES - address))};
}

static void assert_settled(const Ranges *ranges)
{
    for (size_t i = 1; i < ranges->count; i++) {
        const AddressRange *before = &ranges->items[i - 1];
        assert_true(before->address + before->size < ranges->items[i].address);
    }
}

static void assert_holds(const Ranges *ranges, const bool *model)
{
    bool held[MODEL_BYTES] = {0};
    assert_settled(ranges);
    for (size_t i = 0; i < ranges->count; i++) {
        assert_true(ranges->items[i].address + ranges->items[i].size <= MODEL_BYTES);
        memset(held + ranges->items[i].address, true, ranges->items[i].size);
    }
    assert_memory_equal(held, model, sizeof held);
}

TEST(ranges_agree_with_a_flag_for_each_byte)
{
    Random random = {1};
    for (int round = 0; round < ROUNDS; round++) {
        bool model[MODEL_BYTES] = {0};
        Computed computed = {.is_partial = true};
        for (uint64_t count = random_below(&random, 40); count > 0; count--) {
            AddressRange range = random_range(&random, 16);
            ranges_add(&computed.known, range);
            memset(model + range.address, true, range.size);
        }
        ranges_settle(&computed.known);
        assert_holds(&computed.known, model);
        AddressRange asked = random_range(&random, round % 2 ? 8 : MODEL_BYTES);
        assert_int_equal(computed_has(&computed, asked),
                         !memchr(model + asked.address, false, asked.size));
        bool within[MODEL_BYTES] = {0};
        memcpy(within + asked.address, model + asked.address, asked.size);
        Ranges pieces = computed_choose(&computed, asked, &random);
        assert_holds(&pieces, within);
        ranges_free(&pieces);
        computed_reset(&computed);
    }
}

/* Stretches of `length` bytes are computed, each after a gap as long. */
static void check_choice(uint64_t stretches, uint64_t length, Random *random)
{
    Computed computed = {.is_partial = true};
    for (uint64_t i = 0; i < stretches; i++) {
        ranges_add(&computed.known, (AddressRange){(2 * i + 1) * length, length});
    }
    uint64_t end = 2 * stretches * length;
    Ranges pieces = computed_choose(&computed, (AddressRange){length, end - length}, random);
    assert_settled(&pieces);
    assert_in_range(pieces.count, 1, MAX_PIECES);
    uint64_t bytes = 0;
    for (size_t i = 0; i < pieces.count; i++) {
        AddressRange piece = pieces.items[i];
        assert_int_equal(piece.address / length % 2, 1);
        assert_int_equal((piece.address + piece.size - 1) / length, piece.address / length);
        bytes += piece.size;
    }
    assert_in_range(bytes, 1, MAX_PIECE_BYTES);
    assert_int_equal(pieces.items[0].address, length);
    AddressRange last = pieces.items[pieces.count - 1];
    assert_int_equal(last.address + last.size, end);
    ranges_free(&pieces);
    computed_reset(&computed);
}

TEST(a_choice_from_too_much_fits_its_room_and_has_both_ends)
{
    static const uint64_t stretches[] = {1, 2, 1000, MAX_PIECES, 3 * MAX_PIECES + 1};
    static const uint64_t lengths[] = {4, 4100, MAX_PIECE_BYTES + 4, 1ULL << 34};
    Random random = {2};
    for (size_t i = 0; i < COUNT_OF(stretches); i++) {
        for (size_t j = 0; j < COUNT_OF(lengths); j++) {
            check_choice(stretches[i], lengths[j], &random);
        }
    }
}

RUN_TESTS(T(the_corners_run_and_only_what_ran_is_computed), T(the_key_alone_decides_the_draw),
          T(a_cheap_launch_runs_each_block_once), T(a_fault_of_the_last_block_alone_is_found),
          T(a_block_that_reads_what_is_not_computed_yields_nothing),
          T(an_estimate_lies_between_the_truth_and_the_busiest_block),
          T(a_dear_block_among_idle_ones_is_computed),
          T(a_fault_from_a_guessed_index_is_not_reported),
          T(blocks_that_add_to_one_word_leave_it_not_computed),
          T(a_block_that_is_cut_short_is_no_hang_and_gives_no_estimate),
          T(ranges_agree_with_a_flag_for_each_byte),
          T(a_choice_from_too_much_fits_its_room_and_has_both_ends))
