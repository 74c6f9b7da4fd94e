#include "vgpu/ops/tensor_sum.h"

#include <math.h>
#include <sys/param.h>

#define SIGN_BIT 0x80000000U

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

static void widen(Matrix *matrix, const Fragment *fragment, bool negated)
{
    for (unsigned i = 0; i < fragment->rows * fragment->columns; i++) {
        float value = (float)float_value(matrix->bits[i], fragment->type, 0);
        matrix->f32[i] = negated ? -value : value;
    }
}

/* False if a scale is a NaN. */
static bool find_shift(const Scales *scales, size_t row, size_t column, int *shift)
{
    enum { BIAS = 127, NOT_A_NUMBER = 255 };
    int own = scales->count ? scales->of[ROLE_A][row][0] : BIAS;
    int other = scales->count ? scales->of[ROLE_B][column][0] : BIAS;
    *shift = own + other - 2 * BIAS;
    return MAX(own, other) != NOT_A_NUMBER;
}

static void sum_each_element(const Product *product, SumRule rule, Matrix *a, Matrix *b,
                             Matrix *sums)
{
    TileShape shape = product->shape;
    widen(a, &product->a, product->negated);
    widen(b, &product->b, false);
    widen(sums, &product->c, false);
    for (size_t i = 0; i < (size_t)shape.m * shape.n; i++) {
        size_t row = i / shape.n;
        size_t column = i % shape.n;
        float start = find_shift(&product->scales, row, column, &rule.shift) ? sums->f32[i] : NAN;
        float sum = tensor_sum_element(product, &rule, &a->f32[row * shape.k], &b->f32[column],
                                       shape.n, start);
        sums->bits[i] = narrow_encode(format_of(product->d.type), sum, ROUND_NEAREST);
    }
}

/* From lines that are `line_step` cells apart, and whose elements are `step` apart. */
static inline void pack_square(Square *square, const uint32_t *cells, size_t line_step, size_t step,
                               unsigned bits)
{
    for (size_t line = 0; line < SQUARE_SIDE; line++, cells += line_step) {
        for (size_t j = 0; j < LINE_WORDS; j++) {
            square->words[line][j] =
                bits == 32 ? cells[j * step]
                           : (cells[2 * j * step] & UINT16_MAX) | cells[(2 * j + 1) * step] << 16;
        }
    }
}

/* Eight rows of eight sums. Those of f32 make two squares, of the even and of the odd columns. */
static void pack_sums(Square *restrict squares, const uint32_t *restrict cells, size_t row_step,
                      PtxType type)
{
    if (type == PTX_F16) {
        pack_square(squares, cells, row_step, 1, 16);
    } else {
        pack_square(&squares[0], cells, row_step, 2, 32);
        pack_square(&squares[1], cells + 1, row_step, 2, 32);
    }
}

// NOLINTBEGIN(clang-analyzer-core.uninitialized.Assign): a BandSum has filled the squares
static void unpack_sums(const Square *restrict squares, uint32_t *restrict cells, size_t row_step,
                        PtxType type)
{
    for (size_t line = 0; type == PTX_F16 && line < SQUARE_SIDE; line++) {
        for (size_t j = 0; j < SQUARE_SIDE; j++) {
            cells[line * row_step + j] = squares->halves[line][j];
        }
    }
    for (size_t line = 0; type != PTX_F16 && line < SQUARE_SIDE; line++) {
        for (size_t j = 0; j < LINE_WORDS; j++) {
            cells[line * row_step + 2 * j] = squares[0].words[line][j];
            cells[line * row_step + 2 * j + 1] = squares[1].words[line][j];
        }
    }
}
// NOLINTEND(clang-analyzer-core.uninitialized.Assign)

void tensor_sum_squares(const Product *product, const SumRule *rule, BandSum sum, unsigned bits,
                        Square *a, Square *b, Matrix *sums)
{
    size_t n = product->shape.n;
    size_t depth = product->shape.k * bits / (8 * LINE_BYTES);
    size_t c_squares = bits_of(product->c.type) / 16;
    size_t d_squares = bits_of(product->d.type) / 16;
    Square c[MAX_SQUARES];
    Square d[MAX_SQUARES];
    Square *lists[4][MAX_SQUARES];
    Band band = {product,
                 *rule,
                 bits,
                 0,
                 lists[0],
                 square_list(lists[1], b, depth * n / SQUARE_SIDE),
                 square_list(lists[2], c, n / 2),
                 square_list(lists[3], d, n / 2)};
    for (; band.first_row < product->shape.m; band.first_row += BAND_ROWS, a += 2 * depth) {
        uint32_t *rows = &sums->bits[band.first_row * n];
        square_list(lists[0], a, 2 * depth);
        for (size_t i = 0; i < 2 * n / SQUARE_SIDE; i++) {
            pack_sums(&c[i * c_squares], rows + (i % 2 * n + i / 2) * SQUARE_SIDE, n,
                      product->c.type);
        }
        sum(&band);
        for (size_t i = 0; i < 2 * n / SQUARE_SIDE; i++) {
            unpack_sums(&d[i * d_squares], rows + (i % 2 * n + i / 2) * SQUARE_SIDE, n,
                        product->d.type);
        }
    }
}

void tensor_sum(const Product *product, const SumRule *rule, Matrix *a, Matrix *b, Matrix *sums)
{
    BandSum sum = band_sum_select();
    if (!sum) {
        sum_each_element(product, *rule, a, b, sums);
        return;
    }
    size_t m = product->shape.m;
    size_t n = product->shape.n;
    size_t k = product->shape.k;
    size_t rows = roundup(m, BAND_ROWS);
    memset(&a->bits[m * k], 0, (rows - m) * k * sizeof *a->bits);
    memset(&sums->bits[m * n], 0, (rows - m) * n * sizeof *sums->bits);
    unsigned bits = product->a.type == PTX_TF32 ? 32 : 16;
    size_t length = 8 * LINE_BYTES / bits;
    Square squares[2][MAX_SQUARES];
    Square *next = squares[ROLE_A];
    for (size_t row = 0; row < rows; row += BAND_ROWS) {
        for (size_t at = 0; at < k; at += length) {
            pack_square(next++, &a->bits[row * k + at], k, 1, bits);
            pack_square(next++, &a->bits[(row + SQUARE_SIDE) * k + at], k, 1, bits);
        }
    }
    next = squares[ROLE_B];
    for (size_t column = 0; column < n; column += SQUARE_SIDE) {
        for (size_t at = 0; at < k; at += length) {
            pack_square(next++, &b->bits[at * n + column], 1, n, bits);
        }
    }
    tensor_sum_squares(product, rule, sum, bits, squares[ROLE_A], squares[ROLE_B], sums);
}
