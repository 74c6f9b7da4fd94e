/*
 * How a tensor core adds 4-bit floats that have several scales along k. Each quarter of k is summed
 * exactly and multiplied by its two scales. The four results and the sum so far are aligned to the
 * largest exponent, where a quarter's is that of its scales alone, cut short, and added.
 */
#include "vgpu/ops/tensor_sum.h"

#include <math.h>

enum { QUARTERS = 4, ALIGNED_BITS = 35 };

#define LEAST_UNIT 0x1p-139 /* that terms are ever aligned to */

typedef struct {
    double value;
    double unit; /* two to the power of its exponent; zero for zero */
} Scale;

/* The exact sums of one row and a strip of columns, in fourths. */
typedef struct {
    int16_t sums[QUARTERS][STRIP];
    int16_t any[QUARTERS][STRIP]; /* not zero if one of the products is not */
} Quarters;

static double unit_of(double value, double least)
{
    double unit = double_from_bits(double_to_bits(value) & 0x7ff0000000000000ULL);
    return value == 0 ? 0 : MAX(unit, least);
}

static void decode_scales(const Scales *scales, MatrixRole role, unsigned line,
                          Scale decoded[QUARTERS])
{
    bool is_power = scales->type == PTX_UE8M0;
    for (unsigned i = 0; i < QUARTERS; i++) {
        uint8_t bits = scales->of[role][line][i * scales->count / QUARTERS];
        double value = float_value(is_power ? bits : bits & 0x7f, scales->type, 0);
        decoded[i] = (Scale){value, unit_of(value, is_power ? 0 : 0x1p-6)};
    }
}

/* Twice the value, which is an integer. */
static int16_t doubled(uint32_t bits)
{
    static const int16_t values[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
    return values[bits % COUNT_OF(values)];
}

static Quarters sum_quarters(const int16_t *row, const int16_t *columns, TileShape shape)
{
    Quarters quarters;
    for (unsigned i = 0; i < QUARTERS; i++) {
        int16_t sums[STRIP] = {0};
        int16_t any[STRIP] = {0};
        for (unsigned k = 0; k < shape.k / QUARTERS; k++, row++, columns += shape.n) {
            for (unsigned j = 0; j < STRIP; j++) {
                int16_t product = (int16_t)(*row * columns[j]);
                sums[j] = (int16_t)(sums[j] + product);
                any[j] = (int16_t)(any[j] | product);
            }
        }
        memcpy(quarters.sums[i], sums, sizeof sums);
        memcpy(quarters.any[i], any, sizeof any);
    }
    return quarters;
}

static float add_quarters(const Quarters *quarters, unsigned column, const Scale *of_a,
                          const Scale *of_b, float start)
{
    double terms[QUARTERS];
    double rough = start;
    double largest = MAX(unit_of(start, 0x1p-126), LEAST_UNIT);
    for (unsigned i = 0; i < QUARTERS; i++) {
        double unit = quarters->any[i][column] ? of_a[i].unit * of_b[i].unit : 0;
        terms[i] = quarters->sums[i][column] * 0.25 * of_a[i].value * of_b[i].value;
        rough += terms[i];
        largest = MAX(largest, unit);
    }
    if (!isfinite(rough)) {
        return isnan(rough) ? float_from_bits(INT32_MAX) : (float)rough;
    }
    double scale = (double)(1ULL << ALIGNED_BITS) / largest;
    int64_t total = (int64_t)(start * scale);
    for (unsigned i = 0; i < QUARTERS; i++) {
        total += (int64_t)(terms[i] * scale);
    }
    return tensor_sum_truncate((double)total / scale);
}

void scaled_sum(const Product *product, const Matrix *a, const Matrix *b, Matrix *sums)
{
    enum { WIDEST = 256, DEEPEST = 128 };
    TileShape shape = product->shape;
    int16_t columns[MAX_MATRIX_ELEMENTS];
    Scale of_b[WIDEST][QUARTERS];
    for (unsigned i = 0; i < shape.k * shape.n; i++) {
        columns[i] = doubled(b->bits[i]);
    }
    for (unsigned j = 0; j < shape.n; j++) {
        decode_scales(&product->scales, ROLE_B, j, of_b[j]);
    }
    for (unsigned i = 0; i < shape.m; i++) {
        int16_t row[DEEPEST];
        Scale of_a[QUARTERS];
        decode_scales(&product->scales, ROLE_A, i, of_a);
        for (unsigned k = 0; k < shape.k; k++) {
            row[k] = doubled(a->bits[i * shape.k + k] ^ (product->negated ? 8 : 0));
        }
        for (unsigned first = 0; first < shape.n; first += STRIP) {
            Quarters quarters = sum_quarters(row, columns + first, shape);
            float *results = &sums->f32[i * shape.n + first];
            for (unsigned j = 0; j < STRIP; j++) {
                results[j] = add_quarters(&quarters, j, of_a, of_b[first + j], results[j]);
            }
        }
    }
}
