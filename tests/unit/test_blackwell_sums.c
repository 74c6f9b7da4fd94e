/* The products of Blackwell, and sparse and 4-bit ones. */
#include "products.h"
#include "testing.h"
#include "vgpu/ops/scalar.h"

#include <math.h>

#define MMA(architecture, kind, ...)                                                               \
    {                                                                                              \
        architecture, false, kind, __VA_ARGS__                                                     \
    }
#define TCGEN05(kind, ...)                                                                         \
    {                                                                                              \
        100, true, kind, __VA_ARGS__                                                               \
    }
#define UNSCALED PTX_NONE, 0

static ProductData data;

/* Each digest is of sums that agreed, bit for bit, with those of MMA-Sim 2.1.1. */
static const struct {
    ProductForm form;
    uint64_t digest;
} recorded[] = {
    {TCGEN05("f16", PTX_F16, PTX_F16, PTX_F16, UNSCALED, false), 0x97de01391d308e07},
    {TCGEN05("f16", PTX_BF16, PTX_BF16, PTX_F32, UNSCALED, false), 0x213903526661a802},
    {TCGEN05("tf32", PTX_TF32, PTX_TF32, PTX_F32, UNSCALED, false), 0xdf010eaad68efb6a},
    {TCGEN05("f8f6f4", PTX_E4M3, PTX_E5M2, PTX_F32, UNSCALED, false), 0x43da81f75b4f4ad1},
    {TCGEN05("f8f6f4", PTX_E2M3, PTX_E2M1, PTX_F16, UNSCALED, false), 0x2686217643c3b604},
    {TCGEN05("mxf8f6f4", PTX_E4M3, PTX_E3M2, PTX_F32, PTX_UE8M0, 1, false), 0xeccd71b12ae3cbda},
    {TCGEN05("mxf4", PTX_E2M1, PTX_E2M1, PTX_F32, PTX_UE8M0, 2, false), 0xd484825768885890},
    {TCGEN05("mxf4nvf4", PTX_E2M1, PTX_E2M1, PTX_F32, PTX_UE4M3, 4, false), 0xdef0e8b16528ae73},
    {MMA(120, NULL, PTX_E4M3, PTX_E4M3, PTX_F32, UNSCALED, false), 0x9f0f810e895db105},
    {MMA(120, "f8f6f4", PTX_E2M1, PTX_E3M2, PTX_F32, UNSCALED, false), 0xca1d4ed802688dcd},
    {MMA(120, "mxf8f6f4", PTX_E5M2, PTX_E2M1, PTX_F32, PTX_UE8M0, 1, false), 0x686c6708e8395bd2},
    {MMA(120, "mxf4", PTX_E2M1, PTX_E2M1, PTX_F32, PTX_UE8M0, 2, false), 0xfc0d998d57346ef6},
    {MMA(120, "mxf4nvf4", PTX_E2M1, PTX_E2M1, PTX_F32, PTX_UE4M3, 4, false), 0xbc226913fdf2bd3f},
};

static uint64_t digest_of(const ProductForm *form)
{
    uint64_t digest = 0;
    for (unsigned spread = 1; spread <= 8; spread++) {
        product_draw(form, spread, spread, &data);
        product_run(form, &data);
        for (unsigned i = 0; i < PRODUCT_ROWS * PRODUCT_COLUMNS; i++) {
            digest = random_mix(digest + data.sums[i / PRODUCT_COLUMNS][i % PRODUCT_COLUMNS]);
        }
    }
    return digest;
}

TEST(sums_round_as_recorded)
{
    bool agree = true;
    for (size_t i = 0; i < COUNT_OF(recorded); i++) {
        uint64_t digest = digest_of(&recorded[i].form);
        if (digest != recorded[i].digest) {
            print_error("row %zu has the digest %#lx\n", i, digest);
            agree = false;
        }
    }
    assert_true(agree);
}

static double value_of(PtxType type, uint32_t bits)
{
    return is_float(type) ? float_value(bits, type, 0) : (double)integer_value(bits, type);
}

/* Where the i-th element that a sparse row keeps belongs. */
static unsigned place_in_row(const ProductForm *form, unsigned row, unsigned i)
{
    const uint8_t *groups = data.metadata[row];
    switch (form->is_sparse ? product_element_bits(form) : 0) {
    case 0: return i;
    case 32: return 2 * i + (groups[i] == 14);
    case 4: return i / 4 * 8 + (groups[i / 4] >> (i & 2) & 3) * 2 + i % 2;
    default: return i / 2 * 4 + (groups[i / 2] >> i % 2 * 2 & 3);
    }
}

static double scale_of(const ProductForm *form, const uint8_t *scales, unsigned k, unsigned depth)
{
    if (!form->scale_count) {
        return 1;
    }
    return fabs(value_of(form->scale, scales[k * form->scale_count / depth]));
}

static void compare_with_formula(ProductForm form)
{
    static ProductData result;
    unsigned kept = 256 / product_element_bits(&form);
    product_draw(&form, 7, 1, &data);
    for (unsigned i = 0; form.d == PTX_S32 && i < PRODUCT_ROWS; i++) {
        memset(data.sums[i], 1, sizeof data.sums[i]);
    }
    result = data;
    product_run(&form, &result);
    for (unsigned at = 0; at < (form.in_tensor_memory ? PRODUCT_ROWS : 16) * 8; at++) {
        unsigned row = at / 8;
        unsigned column = at % 8;
        double sum = value_of(form.d, data.sums[row][column]);
        for (unsigned i = 0; i < kept; i++) {
            sum += value_of(form.a, data.a[row][i]) * scale_of(&form, data.a_scales[row], i, kept) *
                   value_of(form.b, data.b[column][place_in_row(&form, row, i)]) *
                   scale_of(&form, data.b_scales[column], i, kept);
        }
        double error = fabs(value_of(form.d, result.sums[row][column]) - sum);
        if (!(error <= 1e-4)) {
            fail_msg("%s is off by %g at %u, %u", ptx_types[form.a].spelling, error, row, column);
        }
    }
}

TEST(integers_are_summed_exactly)
{
    compare_with_formula((ProductForm)MMA(80, NULL, PTX_S4, PTX_U4, PTX_S32, UNSCALED, false));
    compare_with_formula((ProductForm)TCGEN05("i8", PTX_U8, PTX_S8, PTX_S32, UNSCALED, false));
}

TEST(a_sparse_row_meets_the_rows_of_b_that_its_metadata_names)
{
    static const ProductForm forms[] = {
        MMA(80, NULL, PTX_F16, PTX_F16, PTX_F32, UNSCALED, true),
        MMA(80, NULL, PTX_TF32, PTX_TF32, PTX_F32, UNSCALED, true),
        MMA(80, NULL, PTX_S8, PTX_S8, PTX_S32, UNSCALED, true),
        MMA(80, NULL, PTX_U4, PTX_S4, PTX_S32, UNSCALED, true),
        MMA(90, NULL, PTX_E4M3, PTX_E4M3, PTX_F32, UNSCALED, true),
        MMA(120, "mxf8f6f4", PTX_E2M1, PTX_E4M3, PTX_F32, PTX_UE8M0, 1, true),
        MMA(120, "mxf4nvf4", PTX_E2M1, PTX_E2M1, PTX_F32, PTX_UE4M3, 4, true),
        TCGEN05("f16", PTX_BF16, PTX_BF16, PTX_F32, UNSCALED, true),
        TCGEN05("tf32", PTX_TF32, PTX_TF32, PTX_F32, UNSCALED, true),
        TCGEN05("f8f6f4", PTX_E2M3, PTX_E4M3, PTX_F32, UNSCALED, true),
        TCGEN05("mxf4", PTX_E2M1, PTX_E2M1, PTX_F32, PTX_UE8M0, 2, true),
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        compare_with_formula(forms[i]);
    }
}

RUN_TESTS(T(sums_round_as_recorded), T(integers_are_summed_exactly),
          T(a_sparse_row_meets_the_rows_of_b_that_its_metadata_names))
