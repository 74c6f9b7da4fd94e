/* Native code changes no value, count, finding or reached way. */
#include "base/text.h"
#include "operands.h"
#include "rig.h"
#include "testing.h"
#include "vgpu/fast/select.h"
#include "vgpu/native/segment.h"

#include <stdlib.h>

enum {
    THREADS = 96,
    BLOCKS = 24,
    INPUT_BYTES = 1 << 16,
    RESULT_BYTES = 128, /* of a thread */
    BUFFER_BYTES = INPUT_BYTES + THREADS * BLOCKS * RESULT_BYTES,
    TEXT_BYTES = 1 << 16,
    PROGRAMS = 60,
};

typedef struct {
    char *bytes;
    Counts counts;
    Finding fault;
    Reached reached;
    size_t native_instructions;
    size_t native_loads;
} Outcome;

static void count_native_code(const Rig *rig, Outcome *outcome)
{
    const Program *program = timeline_current(&rig->device.timeline)->program;
    for (size_t i = 0; i < program->length; i++) {
        const Segment *segment = (const Segment *)program->code[i].shortcut;
        if (segment && segment->shortcut.run == segment_run) {
            outcome->native_instructions += segment->length;
            outcome->native_loads += segment->load_count;
        }
    }
}

/* A traced launch goes an instruction at a time, even through a branch that idle warps skip. */
typedef enum { UNCHECKED, CHECKED, TRACED } Scrutiny;

static Outcome *run(const char *body, bool is_native, Scrutiny scrutiny)
{
    setenv("KERNVET_SIMD", is_native ? "avx512" : "none", 1);
    setenv("KERNVET_HOT", "2", 1);
    setenv("KERNVET_THREADS", "1", 1);
    Rig *rig = scrutiny == TRACED ? rig_create_for(90, BUFFER_BYTES, true, 1)
                                  : rig_create(BUFFER_BYTES, scrutiny == CHECKED, 1);
    Random random = {7};
    uint32_t *words = rig->bytes;
    for (size_t i = 0; i < INPUT_BYTES / sizeof *words; i++) {
        words[i] = (uint32_t)draw_operand(&random, i % 3 ? PTX_F32 : PTX_S32, words[i / 2]);
    }
    Outcome *outcome = allocate_zeroed(sizeof *outcome);
    outcome->fault = *rig_run(rig, ".shared .align 16 .b8 tile[4096];", body, BLOCKS, THREADS);
    outcome->bytes = memcpy(allocate_zeroed(BUFFER_BYTES), rig->bytes, BUFFER_BYTES);
    outcome->counts = rig->device.report.counts;
    reach_report(&rig->device.reach, &outcome->reached);
    count_native_code(rig, outcome);
    rig_destroy(rig);
    return outcome;
}

static void discard(Outcome *outcome)
{
    free(outcome->bytes);
    free(outcome);
}

/* Returns the native run's, which is the caller's to discard. */
static Outcome *compare(const char *body, Scrutiny scrutiny)
{
    Outcome *plain = run(body, false, scrutiny);
    Outcome *native = run(body, true, MIN(scrutiny, CHECKED));
    assert_int_equal(plain->native_instructions, 0);
    assert_string_equal(native->fault.error.message, plain->fault.error.message);
    if (memcmp(native->bytes, plain->bytes, BUFFER_BYTES) != 0) {
        fail_msg("native code gives other values for\n%s", body);
    }
    if (plain->fault.kind == FINDING_NONE) {
        assert_memory_equal(&native->counts, &plain->counts, sizeof plain->counts);
        assert_memory_equal(&native->reached, &plain->reached, sizeof plain->reached);
    }
    discard(plain);
    return native;
}

/* In a form, R, H, D and P stand for any register of that kind, and N for a number below 40. */
static void add_form(char *text, Random *random, const char *form)
{
    for (; *form; form++) {
        unsigned any = (unsigned)random_below(random, 120);
        switch (*form) {
        case 'R': text_append(text, TEXT_BYTES, "%%r%u", any % 20); break;
        case 'H': text_append(text, TEXT_BYTES, "%%h%u", any % 4); break;
        case 'D': text_append(text, TEXT_BYTES, "%%d%u", any % 4); break;
        case 'P': text_append(text, TEXT_BYTES, "%%p%u", any % 4); break;
        case 'N': text_append(text, TEXT_BYTES, "%u", any % 40); break;
        default: text_append(text, TEXT_BYTES, "%c", *form);
        }
    }
    text_append(text, TEXT_BYTES, ";\n");
}

static void add_arithmetic(char *text, Random *random)
{
    static const char *const forms[] = {
        "add.s32 R, R, R",
        "@P sub.s32 R, R, N",
        "mad.lo.s32 R, R, R, R",
        "mul.hi.u32 R, R, R",
        "rem.u32 R, R, N",
        "div.s32 R, R, R",
        "xor.b32 R, R, R",
        "shr.s32 R, R, N",
        "prmt.b32 R, R, R, 0x5140",
        "bfe.s32 R, R, N, N",
        "mov.b32 R, R",
        "@!P mov.b32 R, R",
        "selp.b32 R, R, R, P",
        "selp.b64 D, D, N, !P",
        "mov.b32 {H, _}, R",
        "mov.b32 {_, H}, R",
        "mov.b32 R, {H, H}",
        "mov.b64 D, {R, R}",
        "mov.b64 {%r0, %r1}, D",
        "@P add.s64 D, D, D",
        "mad.wide.s32 D, R, R, D",
        "shr.s64 D, D, N",
        "cvt.u32.u64 R, D",
        "cvt.s32.s16 R, H",
        "mul.lo.u16 H, H, H",
        "setp.lt.s32 P, R, R",
        "setp.ge.or.u64 P, D, D, !P",
        "@P setp.ltu.f32 P, R, R",
        "xor.pred P, P, P",
        "add.f32 R, R, R",
        "mul.ftz.f32 R, R, R",
        "fma.rn.f32 R, R, R, R",
        "fma.rn.ftz.f32 R, R, R, R",
        "@P mul.f32 R, R, R",
        "max.f32 R, R, R",
        "neg.f32 R, R",
        "ex2.approx.ftz.f32 R, R",
        "div.full.f32 R, R, R",
        "rsqrt.approx.f32 R, R",
        "cvt.f32.bf16 R, H",
        "cvt.rn.f16x2.f32 R, R, R",
        "cvt.rn.f32.s32 R, R",
        "{ .reg .b32 %a; add.f32 %a, R, R; fma.rn.f32 R, %a, R, %a; } mov.b32 R, N",
    };
    add_form(text, random, forms[random_below(random, COUNT_OF(forms))]);
}

/* Leaves an index below 256 in %r21. The later ones are spread otherwise in some warps. */
static void add_index(char *text, Random *random)
{
    static const char *const forms[] = {
        "add.s32 %r21, %t, %b",         "mov.b32 %r21, %b",          "sub.s32 %r21, 100, %t",
        "mad.lo.s32 %r21, %t, 2, %r20", "shr.u32 %r21, %t, 2",       "xor.b32 %r21, %t, N",
        "xor.b32 %r21, %t, %b",         "mul.lo.s32 %r21, %t, %r20", "and.b32 %r21, R, 255",
        "min.u32 %r21, %t, 70",
    };
    add_form(text, random, forms[random_below(random, COUNT_OF(forms))]);
}

static void add_load(char *text, Random *random)
{
    static const struct {
        const char *form;
        unsigned size;
    } loads[] = {{"u32 R", 4},
                 {"u32 R", 4},
                 {"s16 R", 2},
                 {"u8 R", 1},
                 {"b16 H", 2},
                 {"u64 D", 8},
                 {"v2.u32 {%r2, R}", 8},
                 {"v4.u16 {%h3, %h2, %h1, %h0}", 8},
                 {"v4.s8 {%r3, %r4, %r5, %r6}", 4},
                 {"v4.f32 {%r7, %r8, %r9, %r10}", 16}};
    size_t choice = random_below(random, COUNT_OF(loads));
    unsigned size = loads[choice].size;
    bool is_shared = size < 16 && random_below(random, 2);
    add_index(text, random);
    text_append(text, TEXT_BYTES,
                is_shared ? "mov.u32 %%r22, tile; mad.lo.s32 %%r22, %%r21, %u, %%r22;"
                          : "mul.wide.s32 %%d8, %%r21, %u; add.s64 %%d8, %%d8, %%base;",
                size);
    for (uint64_t count = 1 + random_below(random, 3); count-- > 0;) {
        static const char *const guards[] = {"", "", "", "@P", "@%p6", "@!%p7"};
        char form[128];
        text_format(form, sizeof form, "%s ld.%s.%s, [%s+%u]",
                    guards[random_below(random, COUNT_OF(guards))], is_shared ? "shared" : "global",
                    loads[choice].form, is_shared ? "%r22" : "%d8",
                    size * (unsigned)random_below(random, 9));
        add_form(text, random, form);
    }
}

static void add_start(char *text)
{
    text_copy(text, TEXT_BYTES,
              "mad.lo.u32 %r23, %b, 96, %t; mad.wide.u32 %d9, %r23, 16, %base; mov.u32 %r20, 0;"
              "setp.ne.u32 %p6, %r23, 1500; setp.eq.u32 %p7, %b, 99; mov.u32 %r22, tile;"
              "mad.lo.u32 %r22, %t, 32, %r22;\n");
    for (int i = 0; i < 20; i++) {
        text_append(text, TEXT_BYTES, "ld.global.u32 %%r%d, [%%d9+%d];", i, 4 * i);
    }
    for (int i = 0; i < 4; i++) {
        text_append(text, TEXT_BYTES,
                    "mov.b64 %%d%d, {%%r%d, %%r9}; cvt.u16.u32 %%h%d, %%r%d;"
                    "setp.lt.s32 %%p%d, %%r%d, 0; st.shared.u64 [%%r22+%d], %%d%d;\n",
                    i, i, i, i + 4, i, i + 12, 8 * i, i);
    }
    text_append(text, TEXT_BYTES, "bar.sync 0; AGAIN:\n");
}

static void add_end(char *text)
{
    text_append(text, TEXT_BYTES,
                "add.u32 %%r20, %%r20, 1; setp.lt.u32 %%p5, %%r20, 3; @%%p5 bra AGAIN;"
                "mad.wide.u32 %%d9, %%r23, %d, %%base; add.s64 %%d9, %%d9, %d;\n",
                RESULT_BYTES, INPUT_BYTES);
    for (int i = 0; i < 20; i++) {
        text_append(text, TEXT_BYTES, "st.global.u32 [%%d9+%d], %%r%d;", 4 * i, i);
    }
    for (int i = 0; i < 4; i++) {
        text_append(text, TEXT_BYTES,
                    "st.global.u64 [%%d9+%d], %%d%d; st.global.u16 [%%d9+%d], %%h%d;"
                    "@%%p%d st.global.u8 [%%d9+%d], 1;\n",
                    80 + 8 * i, i, 112 + 2 * i, i, i, 120 + i);
    }
}

static void write_program(char *text, Random *random)
{
    add_start(text);
    for (unsigned left = 5 + (unsigned)random_below(random, 150); left > 0; left--) {
        uint64_t kind = random_below(random, 40);
        if (kind == 0) {
            text_append(text, TEXT_BYTES, "bar.sync 0; @%%p%u bra OVER%u;", left % 8 & 6, left);
            add_arithmetic(text, random);
            text_append(text, TEXT_BYTES, "OVER%u: bar.sync 0;\n", left);
        } else {
            (kind < 7 ? add_load : add_arithmetic)(text, random);
        }
    }
    add_end(text);
}

static bool has_native_code(void)
{
    unsetenv("KERNVET_SIMD");
    return fast_instruction_set() >= SET_AVX2;
}

TEST(random_programs_give_the_handlers_results)
{
    Random random = {1};
    char *text = allocate_zeroed(TEXT_BYTES);
    size_t instructions = 0;
    size_t loads = 0;
    for (int i = 0; i < PROGRAMS; i++) {
        write_program(text, &random);
        Outcome *outcome = compare(text, i % 5 ? UNCHECKED : TRACED);
        assert_string_equal(outcome->fault.error.message, "");
        instructions += outcome->native_instructions;
        loads += outcome->native_loads;
        discard(outcome);
    }
    free(text);
    assert_true(!has_native_code() || (instructions > 100 * PROGRAMS && loads > 20 * PROGRAMS));
}

/* The first blocks make the segment, and a later one breaks its bet or a rule. */
static void expect(const char *body, Scrutiny scrutiny, FindingKind kind)
{
    Outcome *outcome = compare(body, scrutiny);
    assert_int_equal(outcome->fault.kind, kind);
    assert_true(!has_native_code() || outcome->native_loads > 0);
    discard(outcome);
}

#define IN_LAST_PASS(usual, last, rest)                                                            \
    "mov.u32 %r1, 0; AGAIN: setp.lt.u32 %p1, %r1, 8; selp.b32 %r2, " usual ", " last ", %p1;" rest \
    "add.u32 %r1, %r1, 1; @%p1 bra AGAIN; mad.lo.u32 %r5, %b, 96, %t;"                             \
    "mad.wide.u32 %d2, %r5, 4, %base; add.u32 %r4, %r4, 1; st.u32 [%d2+65536], %r4;"

TEST(a_load_in_a_segment_faults_as_its_handler_does)
{
#define GLOBAL_LOAD "cvt.s64.s32 %d1, %r2; add.s64 %d1, %d1, %own; ld.global.u32 %r4, [%d1+4];"
#define SHARED_LOAD                                                                                \
    "mov.u32 %r3, tile; mad.lo.u32 %r3, %t, 4, %r3; add.u32 %r3, %r3, %r2;"                        \
    "ld.shared.u32 %r4, [%r3]; ld.shared.u32 %r4, [%r3+4];"
    expect(IN_LAST_PASS("0", "360060", GLOBAL_LOAD), UNCHECKED, FINDING_NONE);
    expect(IN_LAST_PASS("0", "360064", GLOBAL_LOAD), UNCHECKED, FINDING_BOUNDS);
    expect(IN_LAST_PASS("0", "-8", GLOBAL_LOAD), UNCHECKED, FINDING_BOUNDS);
    expect(IN_LAST_PASS("0", "2", GLOBAL_LOAD), UNCHECKED, FINDING_ALIGNMENT);
    expect(IN_LAST_PASS("0", "3708", SHARED_LOAD), UNCHECKED, FINDING_NONE);
    expect(IN_LAST_PASS("0", "3712", SHARED_LOAD), UNCHECKED, FINDING_BOUNDS);
    expect(IN_LAST_PASS("0", "65536", GLOBAL_LOAD), CHECKED, FINDING_RACE);
}

/* The first lane's address is sound, and only some later lanes of its warp wrap. */
TEST(an_index_that_wraps_within_a_warp_is_found)
{
#define WRAPPING_LOAD(type)                                                                        \
    "add.s32 %r3, %t, %r2; mul.wide." type " %d1, %r3, 4; mul.wide." type " %d3, %r2, 4;"          \
    "sub.s64 %d1, %d1, %d3; add.s64 %d1, %d1, %base; ld.global.u32 %r4, [%d1];"
    expect(IN_LAST_PASS("0", "2147483552", WRAPPING_LOAD("s32")), UNCHECKED, FINDING_NONE);
    expect(IN_LAST_PASS("0", "2147483553", WRAPPING_LOAD("s32")), UNCHECKED, FINDING_BOUNDS);
    expect(IN_LAST_PASS("0", "-96", WRAPPING_LOAD("u32")), UNCHECKED, FINDING_NONE);
    expect(IN_LAST_PASS("0", "-95", WRAPPING_LOAD("u32")), UNCHECKED, FINDING_BOUNDS);
}

RUN_TESTS(T(random_programs_give_the_handlers_results),
          T(a_load_in_a_segment_faults_as_its_handler_does),
          T(an_index_that_wraps_within_a_warp_is_found))
