#include "vgpu/ops/tensor_sum.h"

#include <math.h>
#include <sys/param.h>

#define INLINE static inline __attribute__((always_inline))
#define EVERY_COLUMN(j) for (size_t j = 0; (j) < STRIP; (j)++)

#define SIGN_BIT 0x80000000U
#define EXPONENT_BITS 0x7f800000U
#define DOUBLE_EXPONENT_BITS 0x7ff0000000000000ULL
#define LARGEST_F16 65504.0F

/* The exponent of the smallest normal number, which the subnormal ones share. */
static int least_exponent_of(PtxType type)
{
    return 2 - (1 << (format_of(type).exponent_bits - 1));
}

static int exponent_of(double value, PtxType type)
{
    return MAX(ilogb(value), least_exponent_of(type));
}

static float round_to(NarrowFormat format, double sum, Rounding rounding)
{
    if (fabs(sum) >= 0x1p128) {
        return copysignf(INFINITY, (float)sum); /* although the result is otherwise truncated */
    }
    float rounded = (float)narrow_decode(format, narrow_encode(format, sum, rounding));
    return rounded == 0 ? 0 : rounded;
}

float tensor_sum_truncate(double sum)
{
    return round_to(FORMAT_F32, sum, ROUND_TO_ZERO);
}

static float round_sum(const Product *product, const SumRule *rule, double sum)
{
    if (product->d.type == PTX_F16) {
        return round_to(FORMAT_F16, sum, ROUND_NEAREST);
    }
    return round_to(FORMAT_IEEE(8, rule->result_bits), sum, ROUND_TO_ZERO);
}

static float add_terms(const Product *product, const SumRule *rule, const float *row,
                       const float *column, size_t step, float start)
{
    double rough = start;
    for (size_t k = 0; k < rule->terms; k++) {
        rough += (double)row[k] * column[k * step];
    }
    if (!isfinite(rough)) {
        return isnan(rough) ? float_from_bits(~SIGN_BIT) : (float)rough;
    }
    int largest = rule->least_exponent;
    largest = start != 0 ? MAX(largest, exponent_of(start, PTX_F32)) : largest;
    for (size_t k = 0; k < rule->terms; k++) {
        if (row[k] != 0 && column[k * step] != 0) {
            /* A product is not normalised: its significand may be 2 or more. */
            int exponent = exponent_of(row[k], product->a.type) +
                           exponent_of(column[k * step], product->b.type) + rule->shift;
            largest = MAX(largest, exponent);
        }
    }
    double scale = ldexp(1, rule->aligned_bits - largest);
    double shifted_scale = ldexp(scale, rule->shift);
    int64_t total = (int64_t)(start * scale);
    for (size_t k = 0; k < rule->terms; k++) {
        total += (int64_t)((double)row[k] * column[k * step] * shifted_scale);
    }
    return round_sum(product, rule, (double)total / scale);
}

float tensor_sum_element(const Product *product, const SumRule *rule, const float *row,
                         const float *column, size_t step, float start)
{
    for (size_t k = 0; k < product->shape.k; k += rule->terms) {
        start = add_terms(product, rule, row + k, column + k * step, step, start);
    }
    return start;
}

/* Turns each element's bits into the float of the same value, with `sign` flipped. */
INLINE void widen(Matrix *matrix, const Fragment *fragment, uint32_t sign)
{
    NarrowFormat format = format_of(fragment->type);
    unsigned count = fragment->rows * fragment->columns;
    unsigned shift = 32 - bits_of(fragment->type);
    if (format.exponent_bits == 8) {
        uint32_t kept = UINT32_MAX << (23 - format.fraction_bits);
        for (uint32_t *cells = matrix->bits; cells < matrix->bits + count; cells += STRIP) {
            EVERY_COLUMN(j)
            {
                cells[j] = ((cells[j] << shift) & kept) ^ sign;
            }
        }
        return;
    }
    int32_t hidden = 1 << format.fraction_bits;
    int32_t all_ones = (hidden << format.exponent_bits) - 1;
    int32_t overflow = format.no_infinity ? all_ones + format.no_nan : all_ones + 1 - hidden;
    uint32_t overflowed = format.no_infinity ? ~SIGN_BIT : EXPONENT_BITS;
    uint32_t rebias = (uint32_t)(126 + least_exponent_of(fragment->type)) << 23;
    float least = float_from_bits(rebias + (1U << 23)) / (float)hidden;
    for (uint32_t *cells = matrix->bits; cells < matrix->bits + count; cells += STRIP) {
        EVERY_COLUMN(j)
        {
            int32_t magnitude = (int32_t)cells[j] & all_ones;
            uint32_t normal = ((uint32_t)magnitude << (23 - format.fraction_bits)) + rebias;
            uint32_t subnormal = float_to_bits((float)magnitude * least);
            uint32_t is_small = -(uint32_t)(magnitude < hidden);
            uint32_t bits = (subnormal & is_small) | (normal & ~is_small);
            bits |= -(uint32_t)(magnitude >= overflow) & overflowed;
            cells[j] = bits | (((cells[j] << shift) & SIGN_BIT) ^ sign);
        }
    }
}

/* The reverse, for floats that f16 holds exactly. */
INLINE void narrow_to_halves(Matrix *matrix, unsigned count)
{
    for (uint32_t *cells = matrix->bits; cells < matrix->bits + count; cells += STRIP) {
        EVERY_COLUMN(j)
        {
            int32_t magnitude = (int32_t)(cells[j] & ~SIGN_BIT);
            int32_t normal = MIN((magnitude >> 13) - ((127 - 15) << 10), 0x7c00);
            /* Beside one half, a float's last place is that of an f16 subnormal. */
            int32_t subnormal = (int32_t)float_to_bits(float_from_bits(magnitude) + 0.5F) & 0x3ff;
            int32_t is_small = -(normal < 0x400);
            int32_t bits = (subnormal & is_small) | (normal & ~is_small);
            bits |= -(magnitude > (int32_t)EXPONENT_BITS) & 0x3ff;
            cells[j] = (uint32_t)bits | (cells[j] >> 16 & 0x8000);
        }
    }
}

/* Whether each element is zero or between 1/limit and limit. */
INLINE bool is_moderate(const Matrix *matrix, const Fragment *fragment, float limit)
{
    int32_t highest = (int32_t)float_to_bits(limit);
    int32_t lowest = (int32_t)float_to_bits(1 / limit);
    int32_t outside[STRIP] = {0};
    for (size_t at = 0; at < fragment->rows * fragment->columns; at += STRIP) {
        EVERY_COLUMN(j)
        {
            int32_t magnitude = (int32_t)(matrix->bits[at + j] & ~SIGN_BIT);
            outside[j] |= (magnitude > highest) | ((magnitude < lowest) & (magnitude > 0));
        }
    }
    int32_t any = 0;
    EVERY_COLUMN(j)
    {
        any |= outside[j];
    }
    return !any;
}

/* Two to the power of each element's exponent; zero for zero. */
INLINE void find_units(const Matrix *restrict matrix, const Fragment *fragment,
                       Matrix *restrict units)
{
    int32_t least = (127 + least_exponent_of(fragment->type)) << 23;
    size_t count = fragment->rows * fragment->columns;
    for (size_t at = 0; at < count; at += STRIP) {
        EVERY_COLUMN(j)
        {
            int32_t unit = (int32_t)(matrix->bits[at + j] & EXPONENT_BITS);
            units->bits[at + j] = (uint32_t)(MAX(unit, least) & -(unit > 0));
        }
    }
}

/* A row of A and a strip of B's columns, each from some k on. */
typedef struct {
    const float *row;
    const float *row_units;
    const float *columns;
    const float *column_units;
    size_t step;
} Terms;

INLINE void find_largest_units(const Terms *terms, const SumRule *rule, const float sums[STRIP],
                               float largest[STRIP])
{
    /* Moderate terms lose no bits to a floor of 2^-100, which keeps the scale finite. */
    float least = float_from_bits((uint32_t)(127 + MAX(rule->least_exponent, -100)) << 23);
    EVERY_COLUMN(j)
    {
        float unit = float_from_bits(float_to_bits(sums[j]) & EXPONENT_BITS);
        largest[j] = MAX(unit, least);
    }
    for (size_t k = 0; k < rule->terms; k += 4) {
        const float *row = terms->row_units + k;
        const float *columns = terms->column_units + k * terms->step;
        EVERY_COLUMN(j)
        {
            float first = MAX(row[0] * columns[j], row[1] * columns[terms->step + j]);
            float second =
                MAX(row[2] * columns[2 * terms->step + j], row[3] * columns[3 * terms->step + j]);
            float both = MAX(first, second);
            largest[j] = MAX(largest[j], both);
        }
    }
}

/* add_terms, but for its last rounding. Floats hold every product of moderate operands exactly. */
INLINE void add_strip(const Terms *terms, const SumRule *rule, const float sums[STRIP],
                      double totals[STRIP])
{
    float largest[STRIP];
    float scales[STRIP];
    find_largest_units(terms, rule, sums, largest);
    uint32_t aligned = (uint32_t)rule->aligned_bits << 23;
    EVERY_COLUMN(j)
    {
        scales[j] = float_from_bits((254U << 23) - float_to_bits(largest[j]) + aligned);
        totals[j] = (int32_t)(sums[j] * scales[j]);
    }
    /* Four terms fit 32 bits; sixteen may not. */
    for (size_t k = 0; k < rule->terms; k += 4) {
        const float *row = terms->row + k;
        const float *columns = terms->columns + k * terms->step;
        EVERY_COLUMN(j)
        {
            totals[j] += (int32_t)(row[0] * columns[j] * scales[j]) +
                         (int32_t)(row[1] * columns[terms->step + j] * scales[j]) +
                         (int32_t)(row[2] * columns[2 * terms->step + j] * scales[j]) +
                         (int32_t)(row[3] * columns[3 * terms->step + j] * scales[j]);
        }
    }
    EVERY_COLUMN(j)
    {
        totals[j] *= float_from_bits(float_to_bits(largest[j]) - aligned);
    }
}

/* Returns false if an f16 sum overflows. */
INLINE bool round_strip(const Product *product, const SumRule *rule, const double totals[STRIP],
                        float sums[STRIP])
{
    if (product->d.type == PTX_F32) {
        uint64_t kept = UINT64_MAX << (52 - rule->result_bits);
        EVERY_COLUMN(j)
        {
            sums[j] = (float)double_from_bits(double_to_bits(totals[j]) & kept);
        }
        return true;
    }
    int32_t overflows = 0;
    EVERY_COLUMN(j)
    {
        /* Adding a number whose last place is the f16's rounds there. */
        int64_t unit = (int64_t)(double_to_bits(totals[j]) & DOUBLE_EXPONENT_BITS);
        double shifter = 0x1.8p42 * double_from_bits(MAX(unit, (int64_t)double_to_bits(0x1p-14)));
        sums[j] = (float)((totals[j] + shifter) - shifter);
    }
    EVERY_COLUMN(j)
    {
        overflows |= fabsf(sums[j]) > LARGEST_F16;
    }
    return !overflows;
}

/* Leaves `results` as they were if it returns false. */
INLINE bool sum_strip(const Product *product, const SumRule *rule, Terms terms, float *results)
{
    float sums[STRIP];
    memcpy(sums, results, sizeof sums);
    for (size_t k = 0; k < product->shape.k; k += rule->terms) {
        double totals[STRIP];
        add_strip(&terms, rule, sums, totals);
        if (!round_strip(product, rule, totals, sums)) {
            return false;
        }
        terms.row += rule->terms;
        terms.row_units += rule->terms;
        terms.columns += rule->terms * terms.step;
        terms.column_units += rule->terms * terms.step;
    }
    memcpy(results, sums, sizeof sums);
    return true;
}

/*
 * One scale for a whole row and one for a whole column make a power of two, so the sum so far can
 * be scaled down instead, and the result up again. Returns false where that might lose bits.
 */
INLINE bool sum_shifted_strip(const Product *product, const SumRule *rule, Terms terms,
                              const int shifts[STRIP], float *results)
{
    enum { WIDEST_SHIFT = 40 };
    float sums[STRIP];
    bool fits = true;
    EVERY_COLUMN(j)
    {
        sums[j] = results[j] * float_from_bits((uint32_t)(127 - shifts[j]) << 23);
        fits &= abs(shifts[j]) <= WIDEST_SHIFT && fabsf(sums[j]) <= 0x1p86F &&
                (fabsf(sums[j]) >= 0x1p-70F || results[j] == 0);
    }
    if (!fits || !sum_strip(product, rule, terms, sums)) {
        return false;
    }
    EVERY_COLUMN(j)
    {
        results[j] = sums[j] * float_from_bits((uint32_t)(127 + shifts[j]) << 23);
    }
    return true;
}

INLINE void sum_scaled_strip(const Product *product, const SumRule *rule, Terms terms,
                             bool moderate, size_t row, size_t first, float *results)
{
    enum { BIAS = 127, NOT_A_NUMBER = 255, NO_SHIFT = 1000 };
    int own = product->scales.of[ROLE_A][row][0];
    int shifts[STRIP];
    EVERY_COLUMN(j)
    {
        int other = product->scales.of[ROLE_B][first + j][0];
        shifts[j] = MAX(own, other) == NOT_A_NUMBER ? NO_SHIFT : own + other - 2 * BIAS;
    }
    if (moderate && sum_shifted_strip(product, rule, terms, shifts, results)) {
        return;
    }
    SumRule shifted = *rule;
    EVERY_COLUMN(j)
    {
        shifted.shift = shifts[j];
        results[j] = tensor_sum_element(product, &shifted, terms.row, terms.columns + j, terms.step,
                                        shifts[j] == NO_SHIFT ? NAN : results[j]);
    }
}

INLINE void sum_tile(const Product *product, const SumRule *rule, Matrix *a, Matrix *b,
                     Matrix *sums)
{
    TileShape shape = product->shape;
    widen(a, &product->a, product->negated ? SIGN_BIT : 0);
    widen(b, &product->b, 0);
    widen(sums, &product->c, 0);
    bool moderate = is_moderate(a, &product->a, 0x1p40F) && is_moderate(b, &product->b, 0x1p40F) &&
                    is_moderate(sums, &product->c, 0x1p86F);
    Matrix a_units;
    Matrix b_units;
    find_units(a, &product->a, &a_units);
    find_units(b, &product->b, &b_units);
    for (size_t i = 0; i < shape.m; i++) {
        for (size_t first = 0; first < shape.n; first += STRIP) {
            Terms terms = {&a->f32[i * shape.k], &a_units.f32[i * shape.k], &b->f32[first],
                           &b_units.f32[first], shape.n};
            float *results = &sums->f32[i * shape.n + first];
            if (product->scales.count) {
                sum_scaled_strip(product, rule, terms, moderate, i, first, results);
                continue;
            }
            if (moderate && sum_strip(product, rule, terms, results)) {
                continue;
            }
            EVERY_COLUMN(j)
            {
                results[j] = tensor_sum_element(product, rule, terms.row, terms.columns + j,
                                                terms.step, results[j]);
            }
        }
    }
    if (product->d.type == PTX_F16) {
        narrow_to_halves(sums, shape.m * shape.n);
    }
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static void
sum_tile_avx2(const Product *product, const SumRule *rule, Matrix *a, Matrix *b, Matrix *sums)
{
    sum_tile(product, rule, a, b, sums);
}
#endif

void tensor_sum(const Product *product, const SumRule *rule, Matrix *a, Matrix *b, Matrix *sums)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        sum_tile_avx2(product, rule, a, b, sums);
        return;
    }
#endif
    sum_tile(product, rule, a, b, sums);
}
