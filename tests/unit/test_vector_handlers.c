/* Every vector handler, in every instruction set, and native code give the plain handler's bits. */
#include "base/text.h"
#include "operands.h"
#include "testing.h"
#include "vgpu/ops/scalar.h"

#include <math.h>
#include <stdlib.h>

static bool same_result(const char *instruction, uint64_t left, uint64_t right)
{
    /* Which NaN a double-precision operation passes on is the processor's choice. */
    return left == right || (strstr(instruction, "f64") && isnan(double_from_bits(left)) &&
                             isnan(double_from_bits(right)));
}

static void compare_variants(const char *instruction, PtxType operands)
{
    static const char *const variants[] = {"baseline", "avx2", "avx512", "native"};
    Row expected[ROWS];
    Row actual[ROWS];
    draw_rows(expected, operands, strlen(instruction));
    Row drawn[ROWS];
    memcpy(drawn, expected, sizeof drawn);
    setenv("KERNVET_SIMD", "none", 1);
    run_rows(instruction, expected, ROWS);
    for (size_t variant = 0; variant < COUNT_OF(variants); variant++) {
        setenv("KERNVET_SIMD", variants[variant], 1);
        setenv("KERNVET_HOT", text_equal(variants[variant], "native") ? "1" : "0", 1);
        memcpy(actual, drawn, sizeof actual);
        run_rows(instruction, actual, ROWS);
        for (size_t i = 0; i < ROWS; i++) {
            if (!same_result(instruction, actual[i].out, expected[i].out)) {
                fail_msg("%s with %s on %#lx, %#lx, %#lx gives %#lx, not %#lx", instruction,
                         variants[variant], actual[i].in[0], actual[i].in[1], actual[i].in[2],
                         actual[i].out, expected[i].out);
            }
        }
    }
}

/* Each of the words of `spellings`, with each of those of `types`; then again for half of the
 * lanes. */
static void check(const char *spellings, const char *types, const char *operands)
{
    for (const char *spelling = spellings; *spelling; spelling += strspn(spelling, " ")) {
        int length = (int)strcspn(spelling, " ");
        for (const char *type = types; *type; type += strspn(type, " ")) {
            char name[16];
            char instruction[128];
            text_format(name, sizeof name, "%.*s", (int)strcspn(type, " "), type);
            text_format(instruction, sizeof instruction, "@%%p3 %.*s.%s %s", length, spelling, name,
                        operands);
            PtxType drawn = text_equal(name, "pred") ? PTX_B32 : ptx_type_find(name);
            compare_variants(instruction + strlen("@%p3 "), drawn);
            compare_variants(instruction, drawn);
            type += strlen(name);
        }
        spelling += length;
    }
}

TEST(integers)
{
    check("add sub mul.lo mul.hi div rem min max shr", "u32 s32", "%r0, %r1, %r2");
    check("and or xor shl", "b32", "%r0, %r1, %r2");
    check("mad.lo", "s32", "%r0, %r1, %r2, %r3");
    check("mov not neg abs", "s32", "%r0, %r1");
    check("add sub mul.lo min max div rem", "u16 s16", "%h0, %h1, %h2");
    check("and or xor", "b16", "%h0, %h1, %h2");
    check("shl shr", "u16 s16", "%h0, %h1, %r2");
    check("mul.wide", "u16 s16", "%r0, %h1, %h2");
    check("bfe", "u32 s32", "%r0, %r1, %r2, %r3");
    check("bfe", "u32 s32", "%r0, %r1, 5, 27");
    check("bfe", "u32 s32", "%r0, %r1, 0, 9");
    check("prmt", "b32", "%r0, %r1, %r2, %r3");
    check("prmt", "b32", "%r0, %r1, %r2, 0x2570");
    check("lop3", "b32", "%r0, %r1, %r2, %r3, 0xe9");
    check("mov", "b64", "{_, %r0}, %d1");
    check("mul.wide", "u32 s32", "%d0, %r1, %r2");
    check("mad.wide", "u32 s32", "%d0, %r1, %r2, %d3");
    check("add sub mul.lo and or xor", "s64", "%d0, %d1, %d2");
    check("mad.lo", "s64", "%d0, %d1, %d2, %d3");
    check("mov neg", "s64", "%d0, %d1");
    check("shl shr", "u64 s64", "%d0, %d1, %r2");
    check("and or xor", "pred", "%p0, %p1, %p2");
    check("mov not", "pred", "%p0, %p1");
    check("mov", "b32", "%r0, {%h1, %h2}");
    check("mov", "b32", "{_, %h0}, %r1");
    check("mov", "b64", "%d0, {%r1, %r2}");
}

TEST(floats)
{
    check("add sub mul div.rn div.approx min max add.ftz sub.ftz mul.ftz div.rn.ftz div.approx.ftz "
          "div.full div.full.ftz min.ftz max.ftz",
          "f32", "%r0, %r1, %r2");
    check("fma.rn fma.rm fma.rn.ftz fma.rm.ftz", "f32", "%r0, %r1, %r2, %r3");
    check("rcp.rn sqrt.rn rsqrt.approx ex2.approx neg abs rcp.approx.ftz sqrt.approx.ftz "
          "rsqrt.approx.ftz ex2.approx.ftz rcp.approx sqrt.approx neg.ftz abs.ftz",
          "f32", "%r0, %r1");
    check("add sub mul div.rn", "f64", "%d0, %d1, %d2");
    check("fma.rn", "f64", "%d0, %d1, %d2, %d3");
    check("add sub mul max", "f16 bf16", "%h0, %h1, %h2");
    check("neg", "f16 bf16", "%h0, %h1");
    check("neg", "f16x2 bf16x2", "%r0, %r1");
    check("fma.rn", "f16 bf16", "%h0, %h1, %h2, %h3");
    check("add sub mul max", "f16x2 bf16x2", "%r0, %r1, %r2");
    check("fma.rn", "f16x2 bf16x2", "%r0, %r1, %r2, %r3");
}

TEST(conversions)
{
    check("cvt.sat.f32 cvt.ftz.sat.f32 cvt.rni.f32 cvt.rzi.s32", "f32", "%r0, %r1");
    check("cvt.rn.f32", "s32 u32", "%r0, %r1");
    check("cvt.f32 cvt.u32", "f16 bf16 u16", "%r0, %h1");
    check("cvt.rn.f16 cvt.rn.bf16 cvt.u16", "f32 u32", "%h0, %r1");
    check("cvt.u16 cvt.s16 cvt.s8 cvt.u8", "u32 s32 s16 u8", "%r0, %r1");
    check("cvt.ftz.f32", "bf16", "%r0, %h1");
    check("cvt.rn.f16x2 cvt.rn.bf16x2", "f32", "%r0, %r1, %r2");
    check("cvt.f64 cvt.u64 cvt.s64", "f32 u32 s32", "%d0, %r1");
    check("cvt.rn.f32 cvt.u32", "f64 u64", "%r0, %d1");
}

TEST(comparisons)
{
    check("setp.lt setp.ne setp.ge", "u16 s16", "%p0, %h1, %h2");
    check("setp.eq setp.le setp.gt", "u32 s32 f32", "%p0, %r1, %r2");
    check("setp.ne setp.ltu setp.geu setp.num setp.nan setp.lt.ftz setp.equ.ftz", "f32",
          "%p0, %r1, %r2");
    check("setp.lt setp.eq setp.ge", "u64 s64 f64", "%p0, %d1, %d2");
    check("setp.lt.and setp.ne.or setp.ge.xor", "u32 f32", "%p0, %r1, %r2, !%p3");
    check("selp", "b32", "%r0, %r1, %r2, %p2");
    check("selp", "b64", "%d0, %d1, %d2, %p2");
}

TEST(shuffles)
{
    compare_variants("shfl.sync.up.b32 %r0, %r1, %r2, %r3, -1", PTX_B32);
    compare_variants("shfl.sync.down.b32 %r0, %r1, %r2, %r3, -1", PTX_B32);
    compare_variants("shfl.sync.idx.b32 %r0, %r1, %r2, %r3, -1", PTX_B32);
    compare_variants("shfl.sync.bfly.b32 %r4|%p0, %r1, %r2, %r3, -1", PTX_B32);
}

/* Addresses within a window of each size that the gather treats differently. */
TEST(loads_and_stores)
{
    for (int window = 4; window <= 1024; window *= 4) {
        char instruction[512];
        text_format(instruction, sizeof instruction,
                    ".shared .align 4 .b8 s[4096]; mov.u32 %%r4, s; mad.lo.u32 %%r5, %%t, 64, %%r4;"
                    "st.shared.v4.u32 [%%r5], {%%r1, %%r2, %%r3, %%t}; st.shared.v2.u64 [%%r5+16], "
                    "{%%d1, %%d2}; @%%p1 st.shared.u16 [%%r5+34], %%h3; bar.sync 0;"
                    "and.b32 %%r6, %%r2, %d; and.b32 %%r7, %%t, 7; setp.eq.u32 %%p4, %%r7, 0; "
                    "selp.b32 %%r6, 0, %%r6, %%p4; add.u32 %%r6, %%r6, %%r4;"
                    "ld.shared.u32 %%r0, [%%r6+1024]; @%%p2 ld.shared.u16 %%h0, [%%r6+2]",
                    window - 4);
        compare_variants(instruction, PTX_B64);
    }
}

/* The lanes of a random mask write between their neighbours, which must keep their words. */
TEST(consecutive_words)
{
    compare_variants(".shared .align 4 .b8 s[260]; mov.u32 %r4, s; mad.lo.u32 %r4, %t, 4, %r4;"
                     "st.shared.u32 [%r4], %r1; bar.sync 0; @%p1 st.shared.u32 [%r4+4], %r2;"
                     "bar.sync 0; mov.b32 %r0, %r3; @%p2 ld.shared.u32 %r0, [%r4]",
                     PTX_B32);
    compare_variants("mad.wide.u32 %d4, %b, 2048, %own; bar.sync 0; @%p1 st.u32 [%d4], %r2;"
                     "bar.sync 0; mov.b32 %r0, %r3; @%p2 ld.global.u32 %r0, [%d4+4]; bar.sync 0",
                     PTX_B32);
}

RUN_TESTS(T(integers), T(floats), T(conversions), T(comparisons), T(shuffles), T(loads_and_stores),
          T(consecutive_words))
