/*
 * The screen must change nothing but the time. Random programs, sound and faulty, run under the
 * exact checkers with no shortcut, and then with the screen on one host thread and on several.
 */
#include "base/text.h"
#include "rig.h"
#include "testing.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    BLOCKS = 16,
    THREADS = 128,
    WIDEST = 16,
    AREAS = 3, /* of global memory, and of shared; the last of each starts uninitialised */
    GLOBAL_AREA = (BLOCKS + 1) * THREADS * WIDEST,
    SHARED_AREA = (THREADS + 1) * WIDEST,
    BYTES = AREAS * GLOBAL_AREA,
    TEXT = 1 << 14,
};

typedef struct {
    Random random;
    unsigned daring; /* of 32 choices, so many stray from what is sure to be sound */
    unsigned sizes[AREAS];
    int line;
    char *text;
} Writer;

static unsigned draw(Writer *writer, unsigned count)
{
    return (unsigned)random_below(&writer->random, count);
}

static bool strays(Writer *writer)
{
    return draw(writer, 32) < writer->daring;
}

#define WRITE(writer, ...) text_append((writer)->text, TEXT, __VA_ARGS__)

/* Leaves an element's number in %r1. Each thread's own is its number in the block or the grid. */
static void write_index(Writer *writer, bool is_global)
{
    static const char *const others[] = {"xor.b32 %r1, %r1, 1;",   "xor.b32 %r1, %r1, 32;",
                                         "add.u32 %r1, %r1, 1;",   "and.b32 %r1, %r1, -32;",
                                         "shr.u32 %r1, %r1, 1;",   "mov.u32 %r1, %t;",
                                         "xor.b32 %r1, %r1, 127;", "mov.u32 %r1, %b;"};
    WRITE(writer, "mad.lo.u32 %%r1, %%b, %d, %%t; %s", is_global ? THREADS : 0,
          strays(writer) ? others[draw(writer, COUNT_OF(others))] : "");
}

/* Returns the size of the access, and leaves its address in %d1. */
static unsigned write_address(Writer *writer, bool is_global, unsigned area, unsigned size)
{
    write_index(writer, is_global);
    size = size ? size : writer->sizes[area];
    unsigned stride = size;
    if (strays(writer)) {
        size = size == 4 ? size : 1U << draw(writer, 5);
        stride = size > stride || draw(writer, 2) ? size : stride;
    }
    WRITE(writer, "mov.u64 %%d2, %s; add.u64 %%d2, %%d2, %u; mad.wide.u32 %%d1, %%r1, %u, %%d2;",
          is_global ? "%base" : "s", area * (is_global ? GLOBAL_AREA : SHARED_AREA), stride);
    return size;
}

static const char *type_of(unsigned size)
{
    static const char *const types[] = {"u8", "u16", "u32", "v2.u32", "v4.u32"};
    return types[__builtin_ctz(size)];
}

static const char *registers_of_size(unsigned size)
{
    static const char *const lists[] = {"%r4", "%r4", "%r4", "{%r4, %r5}", "{%r4, %r5, %r6, %r7}"};
    return lists[__builtin_ctz(size)];
}

/*
 * Where several lines of an earlier launch have read a byte, a race may name any of them. So loads
 * have one line for each area, as atomics do. %r3 sums what is loaded and used.
 */
static void write_access(Writer *writer, bool is_global, bool stores)
{
    static const char *const guards[] = {"", "", "", "@%p1", "@%p2"};
    unsigned area = draw(writer, stores || strays(writer) ? AREAS : AREAS - 1);
    unsigned size = write_address(writer, is_global, area, 0);
    const char *guard = guards[draw(writer, COUNT_OF(guards))];
    const char *space = is_global ? "global" : "shared";
    const char *manner = strays(writer) && draw(writer, 4) == 0 && size <= 4 ? ".volatile" : "";
    if (stores) {
        WRITE(writer, "add.u32 %%r4, %s, %u;\n.loc 1 %d 1\n%s st%s.%s.%s [%%d1], %s;\n",
              strays(writer) ? "0" : "%r3", draw(writer, 3), ++writer->line, guard, manner, space,
              type_of(size), registers_of_size(size));
        return;
    }
    WRITE(writer, "\n.loc 1 %d 1\n%s ld%s.%s.%s %s, [%%d1];\n",
          is_global ? 100 + (int)area : ++writer->line, guard, manner, space, type_of(size),
          registers_of_size(size));
    if (draw(writer, 4)) {
        WRITE(writer, "mad.lo.u32 %%r3, %%r3, 3, %s;", size == WIDEST ? "%r6" : "%r4");
    }
}

static void write_local_access(Writer *writer)
{
    WRITE(writer, "st.local.u32 [l], %%r3; ld.local.u32 %%r4, [l+%d]; add.u32 %%r3, %%r3, %%r4;",
          strays(writer) ? 4 : 0);
}

static void write_statement(Writer *writer, bool stays_in_block)
{
    switch (stays_in_block ? 7 + draw(writer, 7) : draw(writer, 16)) {
    case 0 ... 3: write_access(writer, true, false); break;
    case 4 ... 6: write_access(writer, true, true); break;
    case 7 ... 8: write_access(writer, false, false); break;
    case 9 ... 10: write_access(writer, false, true); break;
    case 11 ... 12: WRITE(writer, "bar.sync 0;"); break;
    case 13:
        WRITE(writer, "%s",
              draw(writer, 2) ? "bar.warp.sync -1;" : "shfl.sync.bfly.b32 %r3, %r3, 1, 31, -1;");
        break;
    case 14: write_local_access(writer); break;
    default:
        write_address(writer, true, draw(writer, strays(writer) ? AREAS : AREAS - 1), 4);
        WRITE(writer, "\n.loc 1 200 1\nred%s.global.add.u32 [%%d1], %%r3;\n",
              strays(writer) ? ".cta" : "");
    }
}

/* Some statements, which at times are a loop's body, or are skipped by some of the threads. */
static void write_stretch(Writer *writer)
{
    unsigned form = draw(writer, 6);
    int label = ++writer->line;
    WRITE(writer, "mov.u32 %%r8, 0; again%d:", label);
    if (form == 0) {
        WRITE(writer, "@%%p1 bra on%d;", label);
        write_access(writer, false, draw(writer, 2));
        WRITE(writer, "on%d:", label);
    }
    for (unsigned i = 1 + draw(writer, 4); i > 0; i--) {
        write_statement(writer, form == 1);
    }
    if (form == 1) {
        WRITE(writer, "add.u32 %%r8, %%r8, 1; setp.lt.u32 %%p3, %%r8, 2; @%%p3 bra again%d;",
              label);
    }
}

static void write_kernel(Writer *writer, char text[TEXT])
{
    writer->text = text;
    text_copy(text, TEXT,
              ".local .align 4 .b8 l[8]; setp.lt.u32 %p1, %t, 77; setp.eq.u32 %p2, %b, 5;"
              "mad.lo.u32 %r3, %b, 1000, %t; mov.u32 %r4, 1; mov.u32 %r5, 2; mov.u32 %r6, 3;"
              "mov.u32 %r7, 4; mov.u32 %r0, s; mad.lo.u32 %r0, %t, 16, %r0;");
    for (int area = 0; area < AREAS - 1; area++) {
        WRITE(writer, "st.shared.v4.u32 [%%r0+%d], {%%r3, %%r5, %%r6, %%r7};", area * SHARED_AREA);
    }
    WRITE(writer, "bar.sync 0;");
    for (unsigned i = 1 + draw(writer, 3); i > 0; i--) {
        write_stretch(writer);
    }
}

enum { KERNELS = 3 };

typedef struct {
    uint64_t seed;
    bool traces; /* else the buffer is watched, for its coverage */
    char kernels[KERNELS][TEXT];
    uint64_t streams[KERNELS + 1]; /* the last is for a copy */
    bool waits[KERNELS];
} Scenario;

static void write_scenario(Scenario *scenario, uint64_t seed)
{
    static const unsigned darings[] = {0, 1, 3, 8};
    Writer writer = {.random = {random_mix(seed)}};
    *scenario = (Scenario){.seed = seed, .traces = draw(&writer, 2)};
    for (int area = 0; area < AREAS; area++) {
        writer.sizes[area] = draw(&writer, 2) ? 4 : 1U << draw(&writer, 5);
    }
    for (int i = 0; i < KERNELS; i++) {
        writer.daring = darings[draw(&writer, COUNT_OF(darings))];
        write_kernel(&writer, scenario->kernels[i]);
        scenario->streams[i + 1] = draw(&writer, 4) == 0;
        scenario->waits[i] = draw(&writer, 3) == 0;
    }
}

static void call(Rig *rig, RuntimeCall which, uint64_t first, uint64_t second, uint64_t third)
{
    device_call(&rig->device, &(RuntimeRequest){which, rig->stream, {first, second, third}});
}

static Rig *create_rig(uint64_t seed, bool traces, int host_threads)
{
    Rig *rig = rig_create_for(90, BYTES, true, seed);
    if (!traces) {
        ControlRequest settings = {.observed = true,
                                   .schedule = seed,
                                   .fill = 0xff,
                                   .budget = 1000000,
                                   .watched_count = 1};
        device_begin(&rig->device, &settings,
                     &(WatchedBuffer){rig->address, BYTES, false, 0, "y", .contents.fill = 9});
    }
    rig->device.observer->is_reference = host_threads == 0;
    rig->device.host_threads = host_threads ? host_threads : 1;
    call(rig, CALL_FILL, rig->address, 0x01020304, BYTES - GLOBAL_AREA);
    call(rig, CALL_HOST_WAITS_FOR_ALL, 0, 0, 0);
    call(rig, CALL_CREATE_STREAM, false, 0, 0);
    return rig;
}

static uint64_t digest_of(const void *bytes, size_t size)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < size / sizeof digest; i++) {
        digest = random_mix(digest + ((const uint64_t *)bytes)[i]);
    }
    return digest;
}

/* All that can be told of a run. */
static void describe(Rig *rig, bool traces, char text[TEXT])
{
    Device *device = &rig->device;
    const Region *region = memory_region(&device->memory, rig->address);
    const DeviceReport *report = &device->report;
    device_end(device);
    Error last_store = {0};
    if (region->last_store) {
        error_locate_instruction(&last_store, region->last_store);
    }
    const uint8_t *touches =
        traces ? NULL : observer_touches(device->observer, region, (AddressRange){0, BYTES});
    text_format(text, TEXT,
                "fault %d, unchecked %x, values %" PRIx64 ", coverage %" PRIx64 ", code %" PRIx64
                ", read %" PRIu64 ", written %" PRIu64 ", last by line %d\n",
                report->fault.kind, (unsigned)report->unchecked, digest_of(rig->bytes, BYTES),
                digest_of(touches, touches ? BYTES : 0),
                digest_of(report->reached.way_bits, sizeof report->reached.way_bits),
                report->counts.bytes_read, report->counts.bytes_written, last_store.line);
    const Error *errors[] = {&report->fault.error, &report->warning, &report->flow.uninitialised,
                             &report->flow.oddity};
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        text_append(text, TEXT, "%d: %s\n", errors[i]->line, errors[i]->message);
    }
}

typedef struct {
    uint64_t launches;
    uint64_t screened;
    FindingKind fault;
    char text[TEXT];
} Result;

/* With no host threads, it runs without the screen. */
static Result run(const Scenario *scenario, int host_threads)
{
    char shared[64];
    text_format(shared, sizeof shared, ".shared .align 16 .b8 s[%d];", AREAS * SHARED_AREA);
    Rig *rig = create_rig(scenario->seed, scenario->traces, host_threads);
    for (int i = 0; i < KERNELS; i++) {
        rig_run(rig, shared, scenario->kernels[i], BLOCKS, THREADS);
        if (scenario->waits[i]) {
            call(rig, CALL_HOST_WAITS_FOR_STREAM, 0, 0, 0);
        }
        rig->stream = scenario->streams[i + 1];
    }
    call(rig, scenario->seed % 2 ? CALL_READ : CALL_WRITE, rig->address, BYTES, 0);
    Result result = {.launches = rig->device.report.launches,
                     .screened = rig->device.observer->screened_launches,
                     .fault = rig->device.report.fault.kind};
    describe(rig, scenario->traces, result.text);
    rig_destroy(rig);
    return result;
}

static void expect_same(const Scenario *scenario, const Result *exact, const Result *screened)
{
    if (!text_equal(exact->text, screened->text)) {
        print_error("exact: %s", exact->text);
        print_error("screened: %s", screened->text);
        fail_msg("scenario %" PRIu64 " differs", scenario->seed);
    }
}

TEST(random_programs_give_the_same_results_and_findings)
{
    enum { SCENARIOS = 400 };
    const char *setting = getenv("KERNVET_TEST_SEED");
    uint64_t first = SCENARIOS * (setting ? strtoull(setting, NULL, 10) : 0);
    uint64_t launches = 0;
    uint64_t screened = 0;
    uint64_t races = 0;
    Scenario scenario;
    for (uint64_t seed = first; seed < first + SCENARIOS; seed++) {
        write_scenario(&scenario, seed);
        Result exact = run(&scenario, 0);
        Result alone = run(&scenario, 1);
        Result together = run(&scenario, 3);
        assert_true(exact.fault == FINDING_NONE || exact.fault == FINDING_RACE);
        expect_same(&scenario, &exact, &alone);
        expect_same(&scenario, &exact, &together);
        assert_int_equal(exact.screened, 0);
        assert_int_equal(alone.screened, together.screened);
        launches += exact.launches;
        screened += together.screened;
        races += exact.fault == FINDING_RACE;
    }
    assert_in_range(screened, launches / 3, launches * 9 / 10);
    assert_in_range(races, SCENARIOS / 5, SCENARIOS * 4 / 5);
}

#define OWN "mad.lo.u32 %r1, %b, 128, %t; mad.wide.u32 %d1, %r1, 4, %base;"
#define INCREMENT "ld.u32 %r2, [%d1]; add.u32 %r2, %r2, 1; st.u32 [%d1], %r2;"

TEST(common_sound_kernels_pass_the_screen)
{
    static const char *const kernels[] = {
        OWN INCREMENT,
        OWN "st.u32 [%d1], %t; bar.sync 0; xor.b64 %d2, %d1, 128; ld.u32 %r2, [%d2];",
        OWN "ld.u32 %r2, [%d1+4]; red.add.u32 [%base], %r2;",
        OWN "add.u64 %d1, %d1, 69632; st.u32 [%d1], %t;" INCREMENT, /* of fresh memory */
        /* Its trail is ended early. */
        OWN "mov.u32 %r3, 0; mad.wide.u32 %d2, %t, 8, %base; setp.gt.u32 %p1, %b, 0; @%p1 ret;"
            "again: ld.u32 %r2, [%d2+8192]; add.u32 %r3, %r3, 1; setp.lt.u32 %p1, %r3, 4000;"
            "@%p1 bra again;" INCREMENT,
    };
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        Rig *rig = create_rig(i, true, 3);
        assert_int_equal(rig_run(rig, "", kernels[i], BLOCKS, THREADS)->kind, FINDING_NONE);
        assert_int_equal(rig->device.observer->screened_launches, 1);
        rig_destroy(rig);
    }
}

TEST(an_uninitialised_load_is_seen_in_place_and_where_reads_are_quiet)
{
    static const char *const kernels[] = {
        OWN "add.u64 %d1, %d1, 69632;" INCREMENT,
        OWN "setp.eq.u32 %p1, %t, 0; @%p1 st.shared.u32 [s], 1; bar.sync 0;"
            "ld.shared.u32 %r2, [s+4]; st.global.u32 [%d1], %r2;",
    };
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        Rig *rig = create_rig(i, true, 3);
        rig_run(rig, ".shared .b32 s[2];", kernels[i], BLOCKS, THREADS);
        assert_contains(rig->device.observer->flow.oddity.message, "was never written");
        rig_destroy(rig);
    }
}

/* There are too many launches for their footprints to be kept, so the first has reached the cells.
 */
TEST(a_race_with_a_screened_launch_names_its_line)
{
    Rig *rig = create_rig(0, true, 3);
    rig_run(rig, "", OWN "\n.loc 1 7 1\nst.u32 [%d1], %t;", BLOCKS, THREADS);
    for (int i = 0; i < 20; i++) {
        rig_run(rig, "", OWN "\n.loc 1 8 1\nst.u32 [%d1+8192], %t;", BLOCKS, THREADS);
    }
    assert_int_equal(rig->device.observer->screened_launches, 21);
    rig->stream = 1;
    assert_contains(rig_run(rig, "", "ld.u32 %r2, [%base+8188]; st.u32 [%base+20000], %r2;", 1, 1)
                        ->error.message,
                    "races with a write by kernel test at kernel.cu:7, on another stream");
    rig_destroy(rig);
}

/* Returns how many blocks ran under the checkers, which are those that leave a mark of coverage. */
static uint64_t run_in_portions(int host_threads, uint64_t *digest)
{
    Rig *rig = create_rig(5, false, host_threads);
    rig->device.is_session = true;
    rig->device.settings.launch_budget = UINT32_MAX;
    rig->device.settings.checked_budget = 8000;
    const char *body = OWN "and.b32 %r3, %b, 7; again: sub.u32 %r3, %r3, 1;"
                           "setp.ge.s32 %p1, %r3, 0; @%p1 bra again;" INCREMENT;
    assert_int_equal(rig_run(rig, "", body, 128, THREADS)->kind, FINDING_NONE);
    assert_int_equal(rig->device.report.partial_launches, 1);
    const uint8_t *touches = observer_touches(rig->device.observer, device_watched(&rig->device, 0),
                                              (AddressRange){0, BYTES});
    uint64_t checked = 0;
    for (size_t word = 0; word < (size_t)128 * THREADS; word++) {
        assert_int_equal(((const uint32_t *)rig->bytes)[word], 0x01020305);
        checked += word % THREADS == 0 && (touches[4 * word] & TOUCH_DEVICE_READ);
    }
    *digest = digest_of(touches, BYTES);
    rig_destroy(rig);
    return checked;
}

TEST(a_first_portion_is_the_same_on_any_threads_and_no_smaller_than_an_exact_one)
{
    uint64_t digests[3];
    uint64_t exact = run_in_portions(0, &digests[0]);
    assert_in_range(run_in_portions(1, &digests[1]), exact, 127);
    run_in_portions(3, &digests[2]);
    assert_int_equal(digests[1], digests[2]);
}

/* Odd blocks leave a value in a register and in local memory, and even ones look for it. */
TEST(a_block_sees_nothing_of_the_one_that_had_its_storage)
{
    Rig *rig = create_rig(0, false, 3);
    rig_run(rig, "",
            ".local .b32 l; mad.lo.u32 %r1, %b, 128, %t; mad.wide.u32 %d1, %r1, 16, %base;"
            "mov.u32 %r5, %clock; and.b32 %r1, %b, 1; setp.eq.u32 %p1, %r1, 0; @%p1 bra look;"
            "mov.u32 %r2, %b; @!%p1 mov.u32 %r3, %b; st.local.u32 [l], %b;"
            "look: ld.local.u32 %r4, [l]; st.v4.u32 [%d1], {%r2, %r3, %r4, %r5};",
            BLOCKS, THREADS);
    const uint32_t(*words)[THREADS][4] = rig->bytes;
    for (uint32_t block = 0; block < BLOCKS; block++) {
        for (int i = 0; i < 3; i++) {
            assert_int_equal(words[block][77][i], block % 2 ? block : UINT32_MAX);
        }
        assert_int_equal(words[block][77][3], words[0][77][3]);
    }
    rig_destroy(rig);
}

/* Launches that read other bytes come between, and the host waits for none. */
static void assert_read_is_remembered(const char *read, bool is_reference, int launches_between)
{
    Rig *rig = rig_create(4096, true, 0);
    rig->device.observer->is_reference = is_reference;
    rig_run(rig, ".shared .align 4 .b32 s[1];", read, 1, 1);
    for (int i = 0; i < launches_between; i++) {
        rig_run(rig, "", "ld.u32 %r2, [%base+2048];", 1, 1);
    }
    call(rig, CALL_CREATE_STREAM, false, 0, 0);
    rig->stream = 1;
    assert_contains(rig_run(rig, "", "st.u32 [%base], 7;", 1, 1)->error.message,
                    "on another stream");
    rig_destroy(rig);
}

TEST(a_read_races_with_a_stream_that_is_made_later)
{
    const char *const reads[] = {"ld.u32 %r2, [%base];", "ld.volatile.u32 %r2, [%base];",
                                 "cp.async.ca.shared.global [s], [%base], 4; cp.async.wait_all;"};
    for (size_t i = 0; i < 2 * COUNT_OF(reads); i++) {
        assert_read_is_remembered(reads[i / 2], i % 2, 1);
        assert_read_is_remembered(reads[i / 2], i % 2, 20);
    }
}

RUN_TESTS(T(a_read_races_with_a_stream_that_is_made_later),
          T(an_uninitialised_load_is_seen_in_place_and_where_reads_are_quiet),
          T(a_block_sees_nothing_of_the_one_that_had_its_storage),
          T(random_programs_give_the_same_results_and_findings),
          T(common_sound_kernels_pass_the_screen), T(a_race_with_a_screened_launch_names_its_line),
          T(a_first_portion_is_the_same_on_any_threads_and_no_smaller_than_an_exact_one))
