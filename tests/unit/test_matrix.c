/* How tensor cores round, and what they demand of a warp. tests/programs has their layouts. */
#include "operands.h"
#include "rig.h"
#include "testing.h"
#include "vgpu/ops/tensor_sum.h"

#include <math.h>
#include <stdio.h>

#define MMA "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
#define ON_ONES "{%r0, %r1, %r2, %r3}, {%r4, %r4, %r4, %r4}, {%r4, %r4}, {0, 0, 0, 0};"
#define ONES "mov.b32 %r4, 0x3c003c00;"
#define WGMMA "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%r0, %r1, %r2, %r3}, "

/* D[0, 0] when every register of A holds `a` and of B `b`, and C is `c`. */
static uint32_t first_sum(int architecture, const char *spelling, uint32_t a, uint32_t b,
                          uint32_t c)
{
    char body[512];
    snprintf(body, sizeof body,
             "mov.b32 %%r4, %#x; mov.b32 %%r5, %#x; mov.b32 %%r6, %#x; mma.sync.aligned.%s "
             "{%%r0, %%r1, %%r2, %%r3}, {%%r4, %%r4, %%r4, %%r4}, {%%r5, %%r5}, "
             "{%%r6, %%r6, %%r6, %%r6}; st.u32 [%%own], %%r0;",
             a, b, c, spelling);
    Rig *rig = rig_create(128, false, 0);
    rig->device.model = gpu_model(architecture);
    assert_int_equal(rig_run(rig, "", body, 1, WARP_LANES)->kind, FINDING_NONE);
    uint32_t sum = *(uint32_t *)rig->bytes;
    rig_destroy(rig);
    return sum;
}

TEST(terms_are_cut_where_the_architecture_cuts_them)
{
    const char *halves = "m16n8k16.row.col.f32.f16.f16.f32";
    const uint32_t one = 0x3f800000;
    /* Sixteen products of 2^-24, 2^-25 and 2^-26 beside 1, whose last place is 2^-23. */
    assert_int_equal(first_sum(80, halves, 0x0c000c00, 0x0c000c00, one), one + 8);
    assert_int_equal(first_sum(80, halves, 0x0c000c00, 0x08000800, one), one);
    assert_int_equal(first_sum(90, halves, 0x0c000c00, 0x08000800, one), one + 4);
    assert_int_equal(first_sum(90, halves, 0x08000800, 0x08000800, one), one);
    /* Thirty-two of 2^-14, which Ada's fp8 adder drops. */
    const char *bytes = "m16n8k32.row.col.f32.e5m2.e5m2.f32";
    assert_int_equal(first_sum(89, bytes, 0x20202020, 0x20202020, one), one);
    assert_int_equal(first_sum(90, bytes, 0x20202020, 0x20202020, one), one + (1 << 14));
    /* The low bits of a tf32 operand are ignored. */
    assert_int_equal(first_sum(80, "m16n8k8.row.col.f32.tf32.tf32.f32", one + 0x1fff, one, 0),
                     float_to_bits(8));
}

TEST(integer_sums_wrap_or_saturate)
{
    assert_int_equal(first_sum(80, "m16n8k32.row.col.s32.u8.s8.s32", 0xff, 0xff, 0), -2040U);
    assert_int_equal(first_sum(80, "m16n8k32.row.col.s32.u8.u8.s32", 1, 1, INT32_MAX), 0x80000007);
    assert_int_equal(first_sum(80, "m16n8k32.row.col.satfinite.s32.u8.u8.s32", 1, 1, INT32_MAX),
                     INT32_MAX);
}

TEST(single_bits_are_counted)
{
    /* A row of A, and a column of B, is eight such words. */
    assert_int_equal(
        first_sum(80, "m16n8k256.row.col.s32.b1.b1.s32.and.popc", 0x8000000f, 0x80000036, 5),
        8 * 3 + 5);
    assert_int_equal(
        first_sum(80, "m16n8k256.row.col.s32.b1.b1.s32.xor.popc", 0x8000000f, 0x80000036, 5),
        8 * 4 + 5);
    /* Each lane's word of A is its number, and B's only bits meet those of a row's last lane. */
    Rig *rig = rig_create(128, false, 0);
    const char *body = "and.b32 %r2, %t, 3; setp.eq.u32 %p1, %r2, 3; selp.b32 %r3, -1, 0, %p1;"
                       "mma.sync.aligned.m8n8k128.row.col.s32.b1.b1.s32.and.popc {%r0, %r1}, {%t},"
                       "{%r3}, {0, 0}; st.u32 [%own], %r1;";
    assert_int_equal(rig_run(rig, "", body, 1, WARP_LANES)->kind, FINDING_NONE);
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        assert_int_equal(((uint32_t *)rig->bytes)[lane], __builtin_popcount(lane | 3));
    }
    rig_destroy(rig);
}

/* Fills a matrix with random bits; the higher `wildness`, the more extreme. Notes their values. */
static void draw_matrix(Random *random, const Fragment *fragment, unsigned wildness, Matrix *matrix,
                        float *values)
{
    PtxType stored = fragment->type == PTX_TF32 ? PTX_F32 : fragment->type;
    for (unsigned i = 0; i < fragment->rows * fragment->columns; i++) {
        double tame = ldexp((double)random_below(random, 1 << 24) - (1 << 23),
                            (int)random_below(random, 1 + 8 * wildness) - 22 - 5 * (int)wildness);
        matrix->bits[i] = wildness == 4 && random_below(random, 32) == 0
                              ? (uint32_t)draw_operand(random, stored, 0)
                              : narrow_encode(format_of(stored), tame, ROUND_TO_ZERO);
        values[i] = (float)float_value(matrix->bits[i], fragment->type, 0);
    }
}

static void compare_with_definition(PtxType operand, PtxType sum, SumRule rule)
{
    enum { SIDE = 16, DEPTH = 32 };
    TileShape shape = {SIDE, SIDE, DEPTH};
    Fragment sums = fragment_outline(ROLE_ACCUMULATOR, shape, sum);
    Product product = {.shape = shape,
                       .a = fragment_outline(ROLE_A, shape, operand),
                       .b = fragment_outline(ROLE_B, shape, operand),
                       .c = sums,
                       .d = sums};
    Random random = {1};
    for (unsigned round = 0; round < 100; round++) {
        Matrix matrices[3];
        float values[3][SIDE * DEPTH] = {{0}};
        draw_matrix(&random, &product.a, round % 5, &matrices[0], values[0]);
        draw_matrix(&random, &product.b, round % 5, &matrices[1], values[1]);
        draw_matrix(&random, &product.c, round / 5 % 5, &matrices[2], values[2]);
        tensor_sum(&product, &rule, &matrices[0], &matrices[1], &matrices[2]);
        for (size_t i = 0; i < (size_t)SIDE * SIDE; i++) {
            float expected = tensor_sum_element(&product, &rule, &values[0][i / SIDE * DEPTH],
                                                &values[1][i % SIDE], SIDE, values[2][i]);
            assert_int_equal(matrices[2].bits[i],
                             narrow_encode(format_of(sum), expected, ROUND_NEAREST));
        }
    }
}

TEST(vector_sums_follow_the_definition)
{
    compare_with_definition(PTX_F16, PTX_F32, (SumRule){8, 24, 23, -132, 0});
    compare_with_definition(PTX_F16, PTX_F16, (SumRule){16, 25, 23, -21, 0});
    compare_with_definition(PTX_BF16, PTX_F32, (SumRule){16, 25, 23, -133, 0});
    compare_with_definition(PTX_TF32, PTX_F32, (SumRule){4, 24, 23, -132, 0});
    compare_with_definition(PTX_E4M3, PTX_F32, (SumRule){32, 13, 13, -133, 0});
    compare_with_definition(PTX_E5M2, PTX_F16, (SumRule){16, 13, 13, -20, 0});
}

static void expect(const char *body, uint32_t threads, FindingKind kind, const char *message)
{
    for (uint64_t seed = 0; seed < 4; seed++) {
        Rig *rig = rig_create(1024, true, seed);
        const Finding *fault = rig_run(rig, ".shared .align 16 .b8 tile[256];", body, 1, threads);
        assert_contains(fault->error.message, message);
        assert_int_equal(fault->kind, kind);
        rig_destroy(rig);
    }
}

TEST(lanes_wait_for_the_whole_warp)
{
    Rig *rig = rig_create(128, false, 0);
    const char *body = ONES "setp.lt.u32 %p1, %t, 7; @%p1 bra detour; back: " MMA ON_ONES
                            "st.u32 [%own], %r0; ret; detour: bra back;";
    assert_int_equal(rig_run(rig, "", body, 1, WARP_LANES)->kind, FINDING_NONE);
    for (int lane = 0; lane < WARP_LANES; lane++) {
        assert_true(((float *)rig->bytes)[lane] == 16);
    }
    assert_int_equal(rig->device.report.counts.flops, 2 * 16 * 8 * 16);
    rig_destroy(rig);
}

TEST(missing_lanes_are_a_fault)
{
    expect(ONES MMA ON_ONES, 16, FINDING_SYNC, "needs all 32 lanes");
    expect(ONES "setp.lt.u32 %p1, %t, 7; @%p1 " MMA ON_ONES, 32, FINDING_SYNC, "deadlock: mma");
    expect(WGMMA "0, 0, 0, 1, 1, 0, 0;", 64, FINDING_SYNC, "a whole warpgroup");
}

#define STORE "wmma.store.d.sync.aligned.row.m16n16k16.f32 "
#define ZEROS ", {0, 0, 0, 0, 0, 0, 0, 0}"

TEST(accesses_are_checked)
{
    expect(STORE "[%base]" ZEROS ";", 32, FINDING_NONE, "");
    expect(STORE "[%base]" ZEROS ", 20;", 32, FINDING_BOUNDS, "64-byte write");
    expect(STORE "[%base]" ZEROS ", 15;", 32, FINDING_ALIGNMENT, "misaligned");
    expect(STORE "[%own]" ZEROS ";", 32, FINDING_SYNC, "the same address");
    expect(STORE "[%base], {%t, 0, 0, 0, 0, 0, 0, 0};", 64, FINDING_RACE, "races with a write");
    expect("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [tile+256];", 32, FINDING_BOUNDS,
           "tile");
}

#define PRODUCT_OF_TILE                                                                            \
    "mov.u64 %d1, tile; shr.u64 %d1, %d1, 4; wgmma.fence.sync.aligned;" WGMMA                      \
    "{0, 0, 0, 0}, %d1, 0, 1, 1, 0;"                                                               \
    "wgmma.commit_group.sync.aligned;"
#define OVERWRITE_TILE "setp.eq.u32 %p1, %t, 0; @%p1 st.shared.u32 [tile], 1;"

TEST(a_warpgroup_is_done_with_its_operands_after_waiting)
{
    expect(PRODUCT_OF_TILE "wgmma.wait_group.sync.aligned 0;" OVERWRITE_TILE, 128, FINDING_NONE,
           "");
    expect(PRODUCT_OF_TILE OVERWRITE_TILE, 128, FINDING_RACE, "shared tile");
}

RUN_TESTS(T(terms_are_cut_where_the_architecture_cuts_them), T(integer_sums_wrap_or_saturate),
          T(single_bits_are_counted), T(vector_sums_follow_the_definition),
          T(lanes_wait_for_the_whole_warp), T(missing_lanes_are_a_fault), T(accesses_are_checked),
          T(a_warpgroup_is_done_with_its_operands_after_waiting))
