/* Single instructions on operands whose results were worked out from the PTX ISA. */
#include "operands.h"
#include "rig.h"
#include "testing.h"

typedef struct {
    const char *instruction;
    Row row;
} Example;

static void check(const Example *examples, size_t count)
{
    for (const Example *example = examples; example < examples + count; example++) {
        Row row = example->row;
        run_rows(example->instruction, &row, 1);
        if (row.out != example->row.out) {
            fail_msg("%s gives %#lx, not %#lx", example->instruction, row.out, example->row.out);
        }
    }
}

TEST(integer_arithmetic)
{
    static const Example examples[] = {
        {"add.sat.s32 %r0, %r1, %r2", {{0x7fffffff, 5}, 0x7fffffff}},
        {"div.s32 %r0, %r1, %r2", {{(uint32_t)-7, 2}, (uint32_t)-3}},
        {"rem.s32 %r0, %r1, %r2", {{(uint32_t)-7, 2}, (uint32_t)-1}},
        {"mul.hi.u64 %d0, %d1, %d2", {{UINT64_MAX, UINT64_MAX}, UINT64_MAX - 1}},
        {"mul.hi.s64 %d0, %d1, %d2", {{UINT64_MAX, 2}, UINT64_MAX}},
        {"mul.wide.s16 %r0, %h1, %h2", {{0xffff, 3}, (uint32_t)-3}},
        {"mul24.hi.u32 %r0, %r1, %r2", {{0xff800000, 0x10}, 0x800}},
        {"sad.u32 %r0, %r1, %r2, %r3", {{3, 10, 100}, 107}},
        {"min.s16x2 %r0, %r1, %r2", {{0xffff0005, 0x00010002}, 0xffff0002}},
        {"dp4a.s32.u32 %r0, %r1, %r2, %r3",
         {{0x01ff0203, 0x02ff0101, 1000}, 1000 + 2 - 255 + 2 + 3}},
        {"dp2a.hi.u32.u32 %r0, %r1, %r2, %r3", {{0x00030002, 0x05040000, 1}, 1 + 8 + 15}},
        {"add.cc.u32 %r4, %r1, %r2; addc.u32 %r0, %r3, 0", {{0xffffffff, 1, 7}, 8}},
        {"sub.cc.u32 %r4, %r1, %r2; subc.u32 %r0, %r3, 0", {{0, 1, 7}, 6}},
        {"sub.cc.u32 %r4, %r1, %r2; subc.u32 %r0, %r3, 0", {{1, 1, 7}, 7}},
        {"sub.cc.u32 %r4, %r1, %r2; addc.u32 %r0, %r3, 0", {{0, 1, 7}, 7}},
        {"sub.cc.u32 %r4, %r1, %r2; addc.u32 %r0, %r3, 0", {{1, 0, 7}, 8}},
    };
    check(examples, COUNT_OF(examples));
}

TEST(bit_operations)
{
    static const Example examples[] = {
        {"shr.s32 %r0, %r1, %r2", {{0x80000000, 40}, 0xffffffff}},
        {"shl.b32 %r0, %r1, %r2", {{1, 32}, 0}},
        {"shf.l.wrap.b32 %r0, %r1, %r2, %r3", {{0xf0000000, 0x1, 36}, 0x1f}},
        {"shf.r.clamp.b32 %r0, %r1, %r2, %r3", {{1, 2, 99}, 2}},
        {"lop3.b32 %r0, %r1, %r2, %r3, 0xea", {{0xc, 0xa, 0x1}, 0x9}},
        {"prmt.b32 %r0, %r1, %r2, %r3", {{0x33221180, 0x77665544, 0x8741}, 0xff774411}},
        {"prmt.b32.f4e %r0, %r1, %r2, %r3", {{0x33221100, 0x77665544, 1}, 0x44332211}},
        {"bfe.s32 %r0, %r1, %r2, %r3", {{0x00000e00, 8, 4}, 0xfffffffe}},
        {"bfi.b32 %r0, %r1, %r2, 4, 8", {{0xabc, 0xffffffff}, 0xfffffbcf}},
        {"bfind.shiftamt.u32 %r0, %r1", {{0x100}, 23}},
        {"bfind.s32 %r0, %r1", {{0xffffffff}, 0xffffffff}},
        {"clz.b64 %r0, %d1", {{1}, 63}},
        {"brev.b32 %r0, %r1", {{3}, 0xc0000000}},
        {"fns.b32 %r0, %r1, %r2, %r3", {{0xaa, 2, 2}, 5}},
        {"bmsk.clamp.b32 %r0, %r1, %r2", {{4, 40}, 0xfffffff0}},
        {"szext.wrap.s32 %r0, %r1, %r2", {{0x8, 4}, 0xfffffff8}},
    };
    check(examples, COUNT_OF(examples));
}

TEST(float_modifiers_and_narrow_types)
{
    static const Example examples[] = {
        {"min.f32 %r0, %r1, %r2", {{0x7fc00000, 0x3f800000}, 0x3f800000}},
        {"min.NaN.f32 %r0, %r1, %r2", {{0x7fc00000, 0x3f800000}, 0x7fffffff}},
        {"max.f32 %r0, %r1, %r2", {{0x80000000, 0}, 0}},
        {"max.xorsign.abs.f32 %r0, %r1, %r2", {{0xc0000000, 0x3f800000}, 0xc0000000}},
        {"add.ftz.f32 %r0, %r1, %r2", {{1, 1}, 0}},
        {"add.sat.f32 %r0, %r1, %r2", {{0x3f800000, 0x3f800000}, 0x3f800000}},
        {"fma.rn.relu.f16x2 %r0, %r1, %r2, %r3", {{0x3c00bc00, 0x40004000, 0}, 0x40000000}},
        {"set.gt.f16x2.f16x2 %r0, %r1, %r2", {{0x40003c00, 0x3c004000}, 0x3c000000}},
        {"setp.lt.and.s32 %p4|%p0, %r1, %r2, !%p3", {{2, 1, 0}, 1}},
        {"cvt.rna.tf32.f32 %r0, %r1", {{0x3f801000}, 0x3f802000}},
        {"cvt.rn.satfinite.e4m3x2.f32 %h0, %r1, %r2", {{0x7f800000, 0x3f800000}, 0x7e38}},
        {"cvt.rn.f16x2.e5m2x2 %r0, %h1", {{0x3cc0}, 0x3c00c000}},
        {"cvt.sat.u8.s32 %r0, %r1", {{300}, 255}},
        {"cvt.pack.sat.s8.s32.b32 %r0, %r1, %r2, %r3", {{300, (uint32_t)-2, 0x1234}, 0x12347ffe}},
    };
    check(examples, COUNT_OF(examples));
}

TEST(video_instructions)
{
    static const Example examples[] = {
        {"vabsdiff4.u32.u32.u32 %r0, %r1, %r2, %r3", {{0x00ff0510, 0xff000703, 9}, 0xffff020d}},
        {"vabsdiff4.u32.u32.u32.add %r0, %r1, %r2, %r3", {{0x00ff0510, 0xff000703, 9}, 534}},
        {"vadd2.s32.s32.s32.sat %r0, %r1, %r2, %r3", {{0x7fff8000, 0x0001ffff}, 0x7fff8000}},
        {"vsub4.u32.u32.u32.sat %r0, %r1, %r2, %r3", {{0x0105, 0x0203}, 0x0002}},
        {"vavrg2.s32.s32.s32 %r0, %r1, %r2, %r3", {{0x0001ffff, 0x0002fffe}, 0x0002fffe}},
        {"vmin.s32.s32.u32.max %r0, %r1, %r2, %r3", {{(uint32_t)-9, 4, (uint32_t)-5}, 0xfffffffb}},
        {"vshr.s32.s32.u32.clamp.add %r0, %r1, %r2, %r3", {{0x80000000, 40, 10}, 9}},
        {"vshl.u32.u32.u32.sat.wrap %r0, %r1, %r2", {{0x40000000, 34}, 0xffffffff}},
    };
    check(examples, COUNT_OF(examples));
}

TEST(vector_registers)
{
    static const Example examples[] = {
        {".reg .v2 .b32 pair; mov.v2.b32 pair, {%r1, %r2}; mov.b64 %d0, pair",
         {{1, 2}, 0x200000001}},
        {".reg .v4 .b32 v<2>; ld.v4.b32 v1, [%d9]; mov.b32 v1.x, 5; add.u32 %r0, v1.r, v1.z",
         {{1, 2}, 7}},
        {"mov.v2.b32 {%r1, %r2}, {%r2, %r1}; sub.u32 %r0, %r1, %r2", {{1, 5}, 4}},
        {"mov.v4.u32 {%r1, _, %r2, %r3}, %ntid; add.u32 %r0, %r1, %r2; add.u32 %r0, %r0, %r3",
         {{7, 7, 7}, 2}},
    };
    check(examples, COUNT_OF(examples));
}

TEST(parameters_in_registers_survive_recursion)
{
    Rig *rig = rig_create(WARP_LANES * sizeof(uint32_t), false, 0);
    const Finding *fault =
        rig_run(rig,
                ".func (.reg .b32 divisor, .reg .pred done) euclid(.reg .b32 b, .reg .b32 a) {"
                "  mov.b32 divisor, b; setp.eq.u32 done, a, 0; @done ret;"
                "  rem.u32 b, b, a; call (divisor, done), euclid, (a, b); ret; }",
                "call (%r1, %p1), euclid, (12, %t); @%p1 st.u32 [%own], %r1;", 1, WARP_LANES);
    assert_int_equal(fault->kind, FINDING_NONE);
    const uint32_t divisors[] = {12, 1, 2, 3, 4, 1, 6, 1, 4, 3, 2, 1, 12};
    assert_memory_equal(rig->bytes, divisors, sizeof divisors);
    rig_destroy(rig);
}

TEST(arithmetic_of_blackwell)
{
    static const Example examples[] = {
        {"fma.rn.f32x2 %d0, %d1, %d2, %d3",
         {{0x400000003f800000, 0x4040000040800000, 0x3f800000bf800000}, 0x40e0000040400000}},
        {"max.abs.f32 %r0, %r1, %r2, %r3", {{0x3f800000, 0x7fffffff, 0xc0000000}, 0x40000000}},
        {"min.NaN.f32 %r0, %r1, %r2, %r3", {{0, 0, 0x7fc00000}, 0x7fffffff}},
        {"fma.rn.f32.bf16 %r0, %h1, %h2, %r3", {{0x4000, 0x4040, 0x3f800000}, 0x40e00000}},
        {"sub.f32.f16 %r0, %h1, %r2", {{0x4000, 0x3f000000}, 0x3fc00000}},
        {"redux.sync.max.abs.f32 %r0, %r1, -1", {{0xc0000000}, 0x40000000}},
        /* 2.5 is a tie, and -100 is beyond the largest. */
        {"cvt.rn.satfinite.e2m1x2.f32 %h0, %r1, %r2", {{0x40200000, 0xc2c80000}, 0x4f}},
        {"cvt.rn.satfinite.e3m2x2.f32 %h0, %r1, %r2", {{0xbf800000, 0x7fc00000}, 0x2c1f}},
        {"cvt.rn.f16x2.e2m1x2 %r0, %h1", {{0x97}, 0xb8004600}},
        {"cvt.rn.f16x2.e2m3x2 %r0, %h1", {{0x011f}, 0x30004780}},
        {"cvt.rp.satfinite.ue8m0x2.f32 %h0, %r1, %r2", {{0x3f800001, 0x7f800000}, 0x80fe}},
        {"cvt.rn.bf16x2.ue8m0x2 %r0, %h1", {{0x7f00}, 0x3f800040}},
        {"cvt.rs.bf16x2.f32 %r0, %r1, %r2, %r3",
         {{0x3f804000, 0xbf804000, 0xbfffc000}, 0x3f80bf81}},
    };
    check(examples, COUNT_OF(examples));
}

TEST(four_numbers_in_a_register)
{
    static const Example examples[] = {
        {"add.u8x4 %r0, %r1, %r2", {{0xff7f0180, 0x02010280}, 0x01800300}},
        {"add.sat.s8x4 %r0, %r1, %r2", {{0xff7f0180, 0x02010280}, 0x017f0380}},
        {"sub.sat.u8x4 %r0, %r1, %r2", {{0xff7f0180, 0x02010281}, 0xfd7e0000}},
        {"min.s8x4 %r0, %r1, %r2", {{0xff7f0180, 0x02010281}, 0xff010180}},
        {"neg.s8x4 %r0, %r1", {{0xff7f0100}, 0x0181ff00}},
        /* From the top: 6 * 448, -0.5 * 2, 1.5 * 1.125 = 1.6875 which is a tie, and 1 * 1. */
        {"mul.rn.satfinite.e4m3x4.e2m1x4.e4m3x4 %r0, %h1, %r2", {{0x7932, 0x7e403938}, 0x7eb83e38}},
        {"mul.e4m3x4.e2m1p4x4.e4m3x4 %r0, %r1, %r2", {{0x17f90352, 0x7e403938}, 0x7fb83e38}},
        /* 2^100 overflows, and the others are 4 - 1, 1 - 1 and 0.5 - 1. */
        {"sub.e5m2x4.ue8m0x4 %r0, %r1, %r2", {{0xe3817f7e, 0x3c3c3c3c}, 0x7c4200b8}},
        /* 1.125 * 1.25 - 1.375 is lost if the product is rounded first. */
        {"fma.rn.e4m3x4.e2m3x4.e3m2x4 %r0, %r1, %r2, %r3", {{0x09, 0x0d, 0x400000bb}, 0x40000010}},
    };
    check(examples, COUNT_OF(examples));
}

TEST(conversions_to_and_from_small_types)
{
    static const Example examples[] = {
        /* 1.0625 lies half way, so the top random bit decides. The first of two reads backwards. */
        {"cvt.rs.satfinite.e4m3x4.f32 %r0, {%r1, %r1, %r1, %r1}, %r2",
         {{0x3f880000, 0x00018000}, 0x39383839}},
        {"cvt.rs.satfinite.e4m3x4.f32 %r0, {%r1, %r3, %r3, %r1}, %r2",
         {{0x3f880000, 0xfffe7fff, 0xc4000000}, 0x38fefe38}},
        /* Likewise 2.5. The first two take bytes 3 and 1. */
        {"cvt.rs.satfinite.e2m1x4.f32 %h0, {%r1, %r1, %r1, %r1}, %r2",
         {{0x40200000, 0x00800100}, 0x5445}},
        {"cvt.rn.scaled::n2::ue8m0.bf16x2.e4m3x2 %r0, %h1, %h2", {{0xbc38, 0x817e}, 0xc0c03f00}},
        {"cvt.rn.satfinite.scaled::n2::ue8m0.bf16x2.e2m1x2 %r0, %h1, %h2",
         {{0x72, 0xfeff}, 0x7f7f7fff}},
        {"cvt.pack.sat.s2.s32.b32 %r0, %r1, %r2, %r3", {{(uint32_t)-9, 5, 0x3}, 0x39}},
    };
    check(examples, COUNT_OF(examples));
}

/* The row itself is the memory: it holds 1 and 2, and its halves are added up afterwards. */
#define ON_128_BITS(operation)                                                                     \
    ".reg .b128 old, expected, new; mov.b128 expected, {%d1, %d3}; mov.b128 new, {16, 32};"        \
    "atom." operation "; mov.b128 {%d4, %d5}, old; ld.v2.u64 {%d6, %d7}, [%d9];"                   \
    "mad.lo.u64 %d0, %d5, 256, %d6; add.u64 %d0, %d0, %d7"

TEST(atomics_of_128_bits)
{
    static const Example examples[] = {
        {ON_128_BITS("cas.b128 old, [%d9], expected, new"), {{1, 2, 2}, 0x230}},
        {ON_128_BITS("cas.b128 old, [%d9], expected, new"), {{1, 2, 3}, 0x203}},
        {ON_128_BITS("exch.b128 old, [%d9], new"), {{1, 2, 3}, 0x230}},
    };
    check(examples, COUNT_OF(examples));
}

RUN_TESTS(T(four_numbers_in_a_register), T(conversions_to_and_from_small_types),
          T(atomics_of_128_bits), T(arithmetic_of_blackwell), T(integer_arithmetic),
          T(bit_operations), T(float_modifiers_and_narrow_types), T(video_instructions),
          T(vector_registers), T(parameters_in_registers_survive_recursion))
