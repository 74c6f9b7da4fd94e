/* A library's work on the virtual GPU, and the spoiling of kernels' results. */
#include "base/text.h"
#include "rig.h"
#include "testing.h"

enum { BYTES = 128, X = 0, Y = 1 };

static RuntimeReply call(Rig *rig, RuntimeCall which, uint64_t stream, uint64_t first,
                         uint64_t second)
{
    return device_call(&rig->device, &(RuntimeRequest){which, stream, {first, second, 0}});
}

/* Watches a read-only x, and the rig's buffer as y. Returns the address of x. */
static uint64_t begin(Rig *rig, bool library, Spoiling spoiling)
{
    uint64_t x = call(rig, CALL_ALLOCATE, 0, REGION_DEVICE, BYTES).results[0];
    ControlRequest settings = {.observed = true,
                               .traced = true,
                               .library = library,
                               .spoiling = spoiling,
                               .budget = 1000000,
                               .key = {{7, 3, 9, 1, 4, 5, 2, 8}},
                               .watched_count = 2};
    const WatchedBuffer buffers[] = {
        {x, BYTES, true, taint_of_buffer(0), "x", .contents.fill = 1},
        {rig->address, BYTES, false, TAINT_FRESH, "y", .contents.fill = 0}};
    device_begin(&rig->device, &settings, buffers);
    return x;
}

static uint8_t touch_of(Rig *rig, size_t buffer, uint64_t byte)
{
    return *observer_touches(rig->device.observer, device_watched(&rig->device, buffer),
                             (AddressRange){byte, 1});
}

static void name_operator(Rig *rig, const char *name, uint64_t flops)
{
    text_copy(rig->device.staging, VGPU_STAGING_BYTES, name);
    assert_int_equal(call(rig, CALL_LIBRARY_OPERATOR, 0, flops, 0).status, STATUS_SUCCESS);
}

static const DeviceReport *operate(Rig *rig, uint64_t from)
{
    assert_int_equal(call(rig, CALL_LIBRARY_READ, 0, from, BYTES).status, STATUS_SUCCESS);
    name_operator(rig, "mul", 32);
    assert_int_equal(call(rig, CALL_LIBRARY_WRITE, 0, rig->address, BYTES).status, STATUS_SUCCESS);
    device_end(&rig->device);
    return &rig->device.report;
}

TEST(it_counts_as_the_device_and_carries_provenance)
{
    Rig *rig = rig_create(BYTES, true, 0);
    const DeviceReport *report = operate(rig, begin(rig, true, SPOIL_NOTHING));
    assert_int_equal(report->bytes_to_host + report->bytes_from_host, 0);
    assert_memory_equal(&report->counts, (&(Counts){32, BYTES, BYTES}), sizeof(Counts));
    assert_memory_equal(&report->library.counts, &report->counts, sizeof(Counts));
    assert_int_equal(report->kernels.flops, 0);
    assert_string_equal(report->library.operators[0].name, "mul");
    assert_int_equal(touch_of(rig, X, BYTES - 1), TOUCH_DEVICE_READ);
    assert_int_equal(touch_of(rig, Y, BYTES - 1), TOUCH_DEVICE_WRITE);
    assert_int_equal(rig->device.watch.reports[Y].taint, taint_of_buffer(0));
    rig_destroy(rig);
}

TEST(without_leave_it_is_the_hosts_traffic)
{
    Rig *rig = rig_create(BYTES, true, 0);
    const DeviceReport *report = operate(rig, begin(rig, false, SPOIL_NOTHING));
    assert_int_equal(report->bytes_to_host, BYTES);
    assert_int_equal(report->bytes_from_host, BYTES);
    assert_memory_equal(&report->counts, &(Counts){0}, sizeof(Counts));
    assert_int_equal(touch_of(rig, X, 0), TOUCH_HOST_READ);
    assert_int_equal(touch_of(rig, Y, 0), TOUCH_HOST_WRITE);
    rig_destroy(rig);
}

TEST(fresh_memory_among_its_operands_is_no_finding)
{
    Rig *rig = rig_create(BYTES, true, 0);
    begin(rig, true, SPOIL_NOTHING);
    const DeviceReport *report =
        operate(rig, call(rig, CALL_ALLOCATE, 0, REGION_DEVICE, BYTES).results[0]);
    assert_int_equal(report->flow.uninitialised.kind, ERROR_NONE);
    assert_int_equal(rig->device.watch.reports[Y].taint, 0);
    rig_destroy(rig);
}

TEST(it_keeps_to_bounds_and_leaves_inputs_alone)
{
    for (int writes = 0; writes <= 1; writes++) {
        Rig *rig = rig_create(BYTES, true, 0);
        uint64_t x = begin(rig, true, SPOIL_NOTHING);
        call(rig, writes ? CALL_LIBRARY_WRITE : CALL_LIBRARY_READ, 0, x + !writes, BYTES);
        assert_int_equal(rig->device.report.fault.kind,
                         writes ? FINDING_READ_ONLY : FINDING_BOUNDS);
        rig_destroy(rig);
    }
}

TEST(it_is_ordered_on_its_stream)
{
    for (int apart = 0; apart <= 1; apart++) {
        Rig *rig = rig_create(BYTES, true, 0);
        begin(rig, true, SPOIL_NOTHING);
        uint64_t other = call(rig, CALL_CREATE_STREAM, 0, false, 0).results[0];
        rig_run(rig, "", "st.u32 [%own], %t;", 1, 32);
        call(rig, CALL_LIBRARY_READ, apart ? other : 0, rig->address, BYTES);
        assert_int_equal(rig->device.report.fault.kind, apart ? FINDING_RACE : FINDING_NONE);
        rig_destroy(rig);
    }
}

TEST(many_operators_and_huge_claims_fit)
{
    Rig *rig = rig_create(BYTES, true, 0);
    begin(rig, true, SPOIL_NOTHING);
    for (int i = 0; i < MAX_LIBRARY_OPERATORS + 8; i++) {
        name_operator(rig, (char[]){(char)('A' + i), '\0'}, UINT64_MAX / 2);
    }
    const LibraryWork *work = &rig->device.report.library;
    assert_int_equal(work->operator_count, MAX_LIBRARY_OPERATORS);
    assert_string_equal(work->operators[MAX_LIBRARY_OPERATORS - 1].name, "others");
    assert_int_equal(work->operators[MAX_LIBRARY_OPERATORS - 1].calls, 9);
    assert_int_equal(work->counts.flops, 1ULL << 60);
    rig_destroy(rig);
}

static uint32_t word_after(Spoiling spoiling, const char *body)
{
    Rig *rig = rig_create(BYTES, true, 0);
    begin(rig, true, spoiling);
    assert_int_equal(rig_run(rig, "", body, 1, 32)->kind, FINDING_NONE);
    uint32_t word = *(const uint32_t *)rig->bytes;
    rig_destroy(rig);
    return word;
}

TEST(spoiling_spares_only_copies_and_constants)
{
    static const char blind[] = "st.u32 [%own], 5;";
    static const char computed[] = "ld.u32 %r1, [%own]; add.u32 %r1, %r1, 5; st.u32 [%own], %r1;";
    static const char like_x[] = "ld.u32 %r1, [%own]; st.u32 [%own], 0x01010101;";
    static const char unchanged[] = "ld.u32 %r1, [%own]; st.u32 [%own], %r1;";
    assert_int_equal(word_after(SPOIL_NOTHING, computed), 5);
    assert_int_equal(word_after(SPOIL_COMPUTED, computed), 0x7b7b7b7b);
    assert_int_equal(word_after(SPOIL_COMPUTED, "red.add.u32 [%own], 5;"), 0x7b7b7b7b);
    assert_int_equal(word_after(SPOIL_COMPUTED, blind), 5);
    assert_int_equal(word_after(SPOIL_COMPUTED, like_x), 0x01010101);
    assert_int_equal(word_after(SPOIL_COMPUTED, unchanged), 0);
    assert_int_equal(word_after(SPOIL_ALL, like_x), 0x7b7b7b7b);
}

RUN_TESTS(T(it_counts_as_the_device_and_carries_provenance),
          T(without_leave_it_is_the_hosts_traffic),
          T(fresh_memory_among_its_operands_is_no_finding),
          T(it_keeps_to_bounds_and_leaves_inputs_alone), T(it_is_ordered_on_its_stream),
          T(many_operators_and_huge_claims_fit), T(spoiling_spares_only_copies_and_constants))
