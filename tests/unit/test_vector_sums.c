/* The vector code for tensor cores, in every instruction set, gives the definition's bits. */
#include "base/text.h"
#include "products.h"
#include "rig.h"
#include "testing.h"
#include "vgpu/ops/scalar.h"

#include <math.h>
#include <stdlib.h>

static const char *const variants[] = {"baseline", "avx2", "avx512"};

/* How values are drawn: around two to the power `centre`, within `spread` powers either way. */
typedef struct {
    int centre;
    int spread;
    unsigned zeros;    /* in 256 */
    unsigned oddities; /* in 256: NaN, infinities, subnormal numbers and other boundary values */
    bool is_full;      /* positive and nearly a power of two, which makes the largest totals */
} Climate;

/* For operands and for sums. A narrow type clamps the exponents to its own range. */
static const Climate climates[][2] = {
    {{0, 2, 0, 0, false}, {2, 4, 0, 0, false}},
    {{0, 12, 30, 0, false}, {0, 30, 30, 0, false}},
    {{0, 0, 0, 0, true}, {0, 0, 0, 0, true}},
    {{0, 0, 0, 0, true}, {0, 3, 100, 0, false}},
    {{0, 3, 230, 0, false}, {-120, 30, 128, 0, false}},
    {{-12, 6, 20, 0, false}, {-22, 6, 60, 0, false}},
    {{-56, 12, 100, 0, false}, {-120, 25, 128, 0, false}},
    {{56, 8, 0, 0, false}, {110, 17, 20, 0, false}},
    {{0, 140, 50, 0, false}, {0, 150, 50, 0, false}},
    {{5, 2, 20, 4, false}, {13, 3, 20, 20, false}},
    {{0, 8, 60, 60, false}, {0, 8, 60, 60, false}},
};

static uint32_t draw_oddity(Random *random, NarrowFormat format)
{
    uint32_t hidden = 1U << format.fraction_bits;
    uint32_t all = (hidden << format.exponent_bits) - 1;
    uint32_t choices[] = {all, all + 1 - hidden, all - hidden, 1, hidden - 1, hidden, 0};
    return choices[random_below(random, COUNT_OF(choices))] | random_below(random, 2) * (all + 1);
}

static uint32_t draw_value(Random *random, PtxType type, Climate climate)
{
    NarrowFormat format = format_of(type);
    int highest = ilogb(narrow_largest(format));
    int lowest = ilogb(narrow_smallest_normal(format)) - format.fraction_bits;
    int exponent = MIN(MAX(climate.centre, lowest), highest) - climate.spread +
                   (int)random_below(random, 2 * (uint64_t)climate.spread + 1);
    double fraction = (double)random_below(random, 1 << 23) / (1 << 23);
    double value = climate.is_full ? 2 - fraction / 64 : 1 + fraction;
    value *= climate.is_full || random_below(random, 2) ? 1 : -1;
    value *= random_below(random, 256) >= climate.zeros;
    uint32_t bits =
        random_below(random, 256) < climate.oddities
            ? draw_oddity(random, format)
            : narrow_encode(format, ldexp(value, MIN(exponent, highest)), ROUND_TO_ZERO);
    return type == PTX_TF32 ? bits << 13 | (uint32_t)random_below(random, 1 << 13) : bits;
}

static void fill(Random *random, uint32_t *words, size_t count, PtxType type, Climate climate)
{
    for (size_t i = 0; i < count; i++) {
        words[i] = 0;
        for (unsigned at = 0; at < 32; at += bits_of(type)) {
            words[i] |= draw_value(random, type, climate) << at;
        }
    }
}

/* Each thread has %r0 to %r23 from the buffer, and leaves %r24 to %r31 there. */
enum { THREADS = 128, OPERAND_WORDS = 16 * THREADS, SUM_WORDS = 8 * THREADS };

typedef struct {
    uint32_t operands[OPERAND_WORDS]; /* they are in shared memory too, as `tile` */
    uint32_t starts[SUM_WORDS];
    uint32_t results[SUM_WORDS];
} Buffer;

static void run_product(int architecture, const char *product, Buffer *buffer)
{
    char body[4096] = "mov.u32 %r30, tile; cvt.u64.u32 %d1, %r30; shr.u64 %d1, %d1, 4;"
                      "or.b64 %d1, %d1, 0x1000080000; add.u64 %d2, %d1, 256;"
                      "mad.lo.u32 %r30, %t, 4, %r30;";
    for (int i = 0; i < 24; i++) {
        text_append(body, sizeof body, "ld.u32 %%r%d, [%%own+%d];", i, i * 4 * THREADS);
    }
    for (int i = 0; i < 16; i++) {
        text_append(body, sizeof body, "st.shared.u32 [%%r30+%d], %%r%d;", i * 4 * THREADS, i);
    }
    for (int i = 0; i < 8; i++) {
        text_append(body, sizeof body, "mov.b32 %%r%d, %%r%d;", 24 + i, 16 + i);
    }
    text_append(body, sizeof body, "bar.sync 0; %s", product);
    for (int i = 24; i < 32; i++) {
        text_append(body, sizeof body, "st.u32 [%%own+%d], %%r%d;", i * 4 * THREADS, i);
    }
    Rig *rig = rig_create_for(architecture, sizeof *buffer, false, 0);
    memcpy(rig->bytes, buffer, sizeof *buffer);
    const Finding *fault = rig_run(rig, ".shared .align 1024 .b8 tile[8192];", body, 1, THREADS);
    if (fault->kind != FINDING_NONE) {
        fail_msg("%s gives '%s'", product, fault->error.message);
    }
    memcpy(buffer, rig->bytes, sizeof *buffer);
    rig_destroy(rig);
}

static void assert_same(const uint32_t *actual, const uint32_t *expected, size_t count,
                        const char *what, size_t climate)
{
    for (size_t i = 0; i < count; i++) {
        if (actual[i] != expected[i]) {
            fail_msg("%s with %s in climate %zu: word %zu is %#x, not %#x", what,
                     getenv("KERNVET_SIMD"), climate, i, actual[i], expected[i]);
        }
    }
}

static void compare(int architecture, PtxType operand, PtxType sum, const char *product)
{
    Random random = {strlen(product) + (uint64_t)architecture};
    for (size_t i = 0; i < COUNT_OF(climates); i++) {
        Buffer expected = {0};
        fill(&random, expected.operands, OPERAND_WORDS, operand, climates[i][0]);
        fill(&random, expected.starts, SUM_WORDS, sum, climates[i][1]);
        setenv("KERNVET_SIMD", "none", 1);
        run_product(architecture, product, &expected);
        for (size_t variant = 0; variant < COUNT_OF(variants); variant++) {
            Buffer actual = expected;
            setenv("KERNVET_SIMD", variants[variant], 1);
            run_product(architecture, product, &actual);
            assert_same(actual.results, expected.results, SUM_WORDS, product, i);
        }
    }
}

#define A4 "{%r0, %r1, %r2, %r3}"
#define A8 "{%r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7}"
#define B2 "{%r8, %r9}"
#define B4 "{%r8, %r9, %r10, %r11}"
#define B8 "{%r8, %r9, %r10, %r11, %r12, %r13, %r14, %r15}"
#define D2 "{%r24, %r25}"
#define D4 "{%r24, %r25, %r26, %r27}"
#define D8 "{%r24, %r25, %r26, %r27, %r28, %r29, %r30, %r31}"
#define D8_BACKWARDS "{%r31, %r30, %r29, %r28, %r27, %r26, %r25, %r24}"
#define MMA(shape, types, d, a, b)                                                                 \
    "mma.sync.aligned." shape ".row.col." types " " d "," a "," b "," d ";"

TEST(mma)
{
    for (int architecture = 80; architecture <= 90; architecture += 10) {
        compare(architecture, PTX_F16, PTX_F32, MMA("m16n8k16", "f32.f16.f16.f32", D4, A4, B2));
        compare(architecture, PTX_F16, PTX_F16, MMA("m16n8k16", "f16.f16.f16.f16", D2, A4, B2));
        compare(architecture, PTX_BF16, PTX_F32, MMA("m16n8k16", "f32.bf16.bf16.f32", D4, A4, B2));
        compare(architecture, PTX_TF32, PTX_F32, MMA("m16n8k8", "f32.tf32.tf32.f32", D4, A4, B2));
    }
    compare(90, PTX_BF16, PTX_F32, MMA("m16n8k8", "f32.bf16.bf16.f32", D4, "{%r0, %r1}", "{%r8}"));
    compare(90, PTX_TF32, PTX_F32, MMA("m16n8k4", "f32.tf32.tf32.f32", D4, "{%r0, %r1}", "{%r8}"));
}

TEST(mma_of_bytes)
{
    static const int architectures[] = {89, 90, 120};
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        int architecture = architectures[i];
        compare(architecture, PTX_E4M3, PTX_F32, MMA("m16n8k32", "f32.e4m3.e4m3.f32", D4, A4, B2));
        compare(architecture, PTX_E5M2, PTX_F16, MMA("m16n8k32", "f16.e5m2.e4m3.f16", D2, A4, B2));
    }
}

#define WMMA(shape, types) "wmma.mma.sync.aligned.row.col." shape "." types " "

TEST(wmma)
{
    compare(80, PTX_F16, PTX_F32,
            WMMA("m16n16k16", "f32.f32") D8_BACKWARDS "," A8 "," B8 "," D8 ";");
    compare(80, PTX_F16, PTX_F16, WMMA("m16n16k16", "f32.f16") D8 "," A8 "," B8 "," D4 ";");
    compare(90, PTX_F16, PTX_F32, WMMA("m32n8k16", "f16.f32") D4 "," A8 "," B8 "," D8 ";");
    compare(90, PTX_F16, PTX_F32, WMMA("m8n32k16", "f32.f32") D8 "," A8 "," B8 "," D8 ";");
    compare(90, PTX_TF32, PTX_F32,
            WMMA("m16n16k8", "f32.tf32.tf32.f32") D8 "," A4 "," B4 "," D8 ";");
}

#define WGMMA(form, operands)                                                                      \
    "wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n16" form " " operands ";"          \
    "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"

TEST(wgmma)
{
    compare(90, PTX_F16, PTX_F32, WGMMA("k16.f32.f16.f16", D8 ", %d1, %d2, 1, 1, 1, 0, 1"));
    compare(90, PTX_BF16, PTX_F32, WGMMA("k16.f32.bf16.bf16", D8 ", %d1, %d2, 1, -1, 1, 1, 0"));
    compare(90, PTX_F16, PTX_F16, WGMMA("k16.f16.f16.f16", D4 "," A4 ", %d2, 1, 1, 1, 0"));
    compare(90, PTX_TF32, PTX_F32, WGMMA("k8.f32.tf32.tf32", D8 "," A4 ", %d2, 0, 1, -1"));
    compare(90, PTX_E4M3, PTX_F32, WGMMA("k32.f32.e4m3.e5m2", D8 ", %d1, %d2, 1, 1, 1"));
}

static void draw_product(Random *random, const ProductForm *form, size_t climate, ProductData *data)
{
    product_draw(form, climate, 1 + climate % 8, data);
    for (size_t row = 0; row < PRODUCT_ROWS; row++) {
        for (size_t k = 0; k < 64; k++) {
            data->a[row][k] = draw_value(random, form->a, climates[climate][0]);
            data->b[row % PRODUCT_COLUMNS][k] = draw_value(random, form->b, climates[climate][0]);
            data->sums[row][k % PRODUCT_COLUMNS] =
                draw_value(random, form->d, climates[climate][1]);
        }
        if (climates[climate][0].oddities || abs(climates[climate][0].centre) > 50) {
            data->a_scales[row][0] = (uint8_t)(row % 7 ? random_below(random, 256) : 255);
        }
    }
}

static void compare_form(ProductForm form)
{
    Random random = {form.a + form.d};
    ProductData *data = allocate_zeroed(3 * sizeof *data);
    for (size_t i = 0; i < COUNT_OF(climates); i++) {
        draw_product(&random, &form, i, &data[0]);
        data[1] = data[0];
        setenv("KERNVET_SIMD", "none", 1);
        product_run(&form, &data[1]);
        for (size_t variant = 0; variant < COUNT_OF(variants); variant++) {
            data[2] = data[0];
            setenv("KERNVET_SIMD", variants[variant], 1);
            product_run(&form, &data[2]);
            assert_same((uint32_t *)data[2].sums, (uint32_t *)data[1].sums,
                        (size_t)PRODUCT_ROWS * PRODUCT_COLUMNS, ptx_types[form.a].spelling, i);
        }
    }
    free(data);
}

TEST(tensor_memory_and_sparse_or_scaled_products)
{
    compare_form((ProductForm){100, true, "f16", PTX_BF16, PTX_BF16, PTX_F32, 0, 0, false});
    compare_form((ProductForm){100, true, "f16", PTX_F16, PTX_F16, PTX_F16, 0, 0, true});
    compare_form((ProductForm){100, true, "tf32", PTX_TF32, PTX_TF32, PTX_F32, 0, 0, true});
    compare_form((ProductForm){100, true, "f8f6f4", PTX_E4M3, PTX_E4M3, PTX_F32, 0, 0, true});
    compare_form((ProductForm){100, true, "f8f6f4", PTX_E2M3, PTX_E2M1, PTX_F32, 0, 0, false});
    compare_form(
        (ProductForm){100, true, "mxf8f6f4", PTX_E4M3, PTX_E5M2, PTX_F32, PTX_UE8M0, 1, false});
    compare_form(
        (ProductForm){120, false, "mxf8f6f4", PTX_E3M2, PTX_E4M3, PTX_F32, PTX_UE8M0, 1, true});
}

RUN_TESTS(T(mma), T(mma_of_bytes), T(wmma), T(wgmma),
          T(tensor_memory_and_sparse_or_scaled_products))
