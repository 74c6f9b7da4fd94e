#include "vgpu/ops/tensor_core.h"

#include "vgpu/ops/tensor_sum.h"

#include <fenv.h>
#include <math.h>
#include <sys/param.h>

/* Against the instruction budget: a warp would need several times as many without a tensor core. */
enum { PRODUCTS_PER_INSTRUCTION = 256 };

static bool is_fp8(PtxType type)
{
    return type == PTX_E4M3 || type == PTX_E5M2;
}

static bool is_byte(PtxType type)
{
    return type == PTX_S8 || type == PTX_U8;
}

static bool accumulates(PtxType operand, PtxType sum)
{
    switch (operand) {
    case PTX_S8:
    case PTX_U8: return sum == PTX_S32;
    case PTX_E4M3:
    case PTX_E5M2:
    case PTX_F16: return sum == PTX_F16 || sum == PTX_F32;
    case PTX_BF16:
    case PTX_TF32: return sum == PTX_F32;
    default: return operand == PTX_F64 && sum == PTX_F64;
    }
}

void decode_product_types(Decoder *decoder, PtxType d, PtxType a, PtxType b, PtxType c)
{
    require(decoder, a == b || (is_fp8(a) && is_fp8(b)) || (is_byte(a) && is_byte(b)));
    require(decoder, accumulates(a, c) && accumulates(a, d));
    decoder->instruction->type = d;
    decoder->instruction->source_type = a;
    if (d == PTX_S32) {
        take_flag(decoder, "satfinite", FLAG_SATFINITE);
    } else if (d == PTX_F64) {
        take_rounding(decoder);
        require(decoder, decoder->instruction->rounding != ROUND_NEAREST_AWAY);
    }
}

/* As measured on the hardware; docs/reference/virtual-gpu.md has the table and its source. */
static SumRule rule_of(const Product *product, bool hopper)
{
    SumRule rule = {.terms = (hopper ? 16 : 8) / (product->a.type == PTX_TF32 ? 2 : 1),
                    .aligned_bits = hopper ? 25 : 24,
                    .result_bits = 23,
                    .least_exponent = (product->d.type == PTX_F16 ? -20 : -132) - hopper};
    rule.terms = MIN(rule.terms, product->shape.k);
    return rule;
}

/* Moves the first two of every four along k to the front half, and the others to the back. */
static void deal_pairs(uint32_t *line, size_t step, unsigned length)
{
    uint32_t dealt[32];
    for (unsigned k = 0; k < length; k++) {
        dealt[k / 2 % 2 * (length / 2) + k / 4 * 2 + k % 2] = line[k * step];
    }
    for (unsigned k = 0; k < length; k++) {
        line[k * step] = dealt[k];
    }
}

/*
 * Hopper's mma has no fp8 of its own. Each half of a register is widened to f16 and multiplied in
 * a pass of its own, from zero; an ordinary addition then brings in C.
 */
static void sum_fp8_as_halves(const Product *product, Matrix *a, Matrix *b, Matrix *sums)
{
    TileShape shape = product->shape;
    for (unsigned i = 0; i < shape.m; i++) {
        deal_pairs(&a->bits[i * shape.k], 1, shape.k);
    }
    for (unsigned j = 0; j < shape.n; j++) {
        deal_pairs(&b->bits[j], shape.n, shape.k);
    }
    SumRule rule = rule_of(product, true);
    rule.terms = shape.k / 2;
    Matrix dots;
    memset(&dots, 0, sizeof *dots.bits * shape.m * shape.n);
    tensor_sum(product, &rule, a, b, &dots);
    for (unsigned i = 0; i < shape.m * shape.n; i++) {
        double sum = sum_to_odd(float_value(dots.bits[i], product->d.type, 0),
                                float_value(sums->bits[i], product->c.type, 0), ROUND_NEAREST);
        sums->bits[i] = narrow_encode(format_of(product->d.type), sum, ROUND_NEAREST);
    }
}

static void sum_floats(const Instruction *instruction, const Product *product, bool hopper,
                       Matrix *a, Matrix *b, Matrix *sums)
{
    SumRule rule = rule_of(product, hopper);
    if (is_fp8(product->a.type)) {
        if (hopper && instruction->opcode == OP_MMA) {
            sum_fp8_as_halves(product, a, b, sums);
            return;
        }
        rule.terms = MIN(2 * rule.terms, product->shape.k);
        rule.aligned_bits = rule.result_bits = 13;
    }
    tensor_sum(product, &rule, a, b, sums);
}

static void extend_bytes(Matrix *matrix, const Fragment *fragment)
{
    uint32_t sign = fragment->type == PTX_S8 ? 0x80 : 0;
    for (unsigned i = 0; i < fragment->rows * fragment->columns; i++) {
        matrix->bits[i] = (matrix->bits[i] ^ sign) - sign;
    }
}

static void sum_integers(const Product *product, Matrix *a, Matrix *b, Matrix *sums, bool saturates)
{
    TileShape shape = product->shape;
    extend_bytes(a, &product->a);
    extend_bytes(b, &product->b);
    for (unsigned at = 0; at < shape.m * shape.n; at += STRIP) {
        const uint32_t *row = &a->bits[at / shape.n * shape.k];
        const uint32_t *columns = &b->bits[at % shape.n];
        uint32_t dots[STRIP] = {0};
        for (unsigned k = 0; k < shape.k; k++, columns += shape.n) {
            for (unsigned j = 0; j < STRIP; j++) {
                dots[j] += row[k] * columns[j];
            }
        }
        for (unsigned j = 0; j < STRIP; j++) {
            int64_t sum = (int64_t)(int32_t)sums->bits[at + j] + (int32_t)dots[j];
            sums->bits[at + j] = (uint32_t)(saturates ? MAX(MIN(sum, INT32_MAX), INT32_MIN) : sum);
        }
    }
}

/* Not inlined, so that the compiler cannot move it out from between the changes of rounding. */
static __attribute__((noinline)) void sum_doubles(TileShape shape, const Matrix *a, const Matrix *b,
                                                  Matrix *sums)
{
    for (unsigned at = 0; at < shape.m * shape.n; at++) {
        for (unsigned k = 0; k < shape.k; k++) {
            sums->f64[at] = fma(a->f64[at / shape.n * shape.k + k],
                                b->f64[k * shape.n + at % shape.n], sums->f64[at]);
        }
    }
}

void tensor_core_run(Warp *warp, const Instruction *instruction, const Product *product, Matrix *a,
                     Matrix *b, Matrix *sums)
{
    static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    unsigned products = product->shape.m * product->shape.n * product->shape.k;
    warp->fuel -= products / PRODUCTS_PER_INSTRUCTION;
    if (product->d.type == PTX_S32) {
        sum_integers(product, a, b, sums, instruction->flags & FLAG_SATFINITE);
        return;
    }
    warp->counts.flops += 2 * products;
    if (product->d.type == PTX_F64) {
        fesetround(modes[instruction->rounding]);
        sum_doubles(product->shape, a, b, sums);
        fesetround(FE_TONEAREST);
        return;
    }
    sum_floats(instruction, product, warp->launch->model->architecture >= 90, a, b, sums);
}
