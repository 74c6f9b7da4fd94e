#include "vgpu/ops/tensor_core.h"

#include "vgpu/ops/tensor_sum.h"

#include <fenv.h>
#include <math.h>
#include <sys/param.h>

/* Against the instruction budget: a warp would need several times as many without a tensor core. */
enum { PRODUCTS_PER_INSTRUCTION = 256 };

/* Those of 4 and 6 bits go through the same multipliers. */
static bool is_fp8(PtxType type)
{
    return type == PTX_E4M3 || type == PTX_E5M2 || (is_float(type) && bits_of(type) < 8);
}

static bool is_small_integer(PtxType type)
{
    return type == PTX_S8 || type == PTX_U8 || type == PTX_S4 || type == PTX_U4 || type == PTX_B1;
}

bool tensor_core_takes(PtxType d, PtxType a, PtxType b)
{
    if (is_small_integer(a)) {
        return is_small_integer(b) && bits_of(a) == bits_of(b) && d == PTX_S32;
    }
    if (is_fp8(a) || a == PTX_F16) {
        return (a == b || (is_fp8(a) && is_fp8(b))) && (d == PTX_F16 || d == PTX_F32);
    }
    return a == b && (a == PTX_BF16 || a == PTX_TF32 ? d == PTX_F32 : a == PTX_F64 && d == a);
}

void decode_product_types(Decoder *decoder, Product *product, PtxType d, PtxType a, PtxType b,
                          PtxType c)
{
    require(decoder, tensor_core_takes(c, a, b) && tensor_core_takes(d, a, b));
    decoder->instruction->type = d;
    decoder->instruction->source_type = a;
    if (a == PTX_B1) {
        product->compares = TAKE_REQUIRED(decoder, "and", "xor");
        require(decoder, take(decoder, "popc"));
    } else if (d == PTX_S32) {
        product->saturates = take(decoder, "satfinite");
    } else if (d == PTX_F64) {
        take_rounding(decoder);
        require(decoder, decoder->instruction->rounding != ROUND_NEAREST_AWAY);
    }
}

ProductKind take_kind(Decoder *decoder)
{
    int kind = TAKE_CHOICE(decoder, "kind::f16", "kind::tf32", "kind::i8", "kind::f8f6f4",
                           "kind::mxf8f6f4", "kind::mxf4", "kind::mxf4nvf4");
    return kind < 0 ? KIND_NONE : (ProductKind)kind;
}

unsigned take_scale_count(Decoder *decoder, ProductKind kind)
{
    if (kind < KIND_MXF8F6F4 || kind == KIND_NONE) {
        return 0;
    }
    take(decoder, "block_scale");
    if (kind == KIND_MXF8F6F4) {
        TAKE_CHOICE(decoder, "scale_vec::1X", "block32");
        return 1;
    }
    TAKE_CHOICE(decoder, "scale_vec::2X", "block32");
    return TAKE_CHOICE(decoder, "scale_vec::4X", "block16") >= 0 ? 4 : 2;
}

/* A tf32 operand takes the room of two 16-bit ones. */
static SumRule rule_of(const Product *product, const TensorCoreModel *core)
{
    unsigned terms = product->a.type == PTX_TF32 ? core->terms / 2 : core->terms;
    return (SumRule){.terms = MIN(terms << product->is_sparse, product->shape.k),
                     .aligned_bits = core->aligned_bits,
                     .result_bits = 23,
                     .least_exponent = product->d.type == PTX_F16 ? core->least_f16_exponent
                                                                  : core->least_f32_exponent};
}

/* Moves the first two of every four along k to the front half, and the others to the back. */
static void deal_pairs(uint32_t *line, size_t step, unsigned length)
{
    uint32_t dealt[64];
    for (unsigned k = 0; k < length; k++) {
        dealt[k / 2 % 2 * (length / 2) + k / 4 * 2 + k % 2] = line[k * step];
    }
    for (unsigned k = 0; k < length; k++) {
        line[k * step] = dealt[k];
    }
}

/*
 * The mma of an H100 or a B200 has no fp8 of its own. Each half of a register is widened to f16 and
 * multiplied in a pass of its own, from zero; an ordinary addition then brings in C.
 */
static void sum_fp8_as_halves(const Product *product, const TensorCoreModel *core, Matrix *a,
                              Matrix *b, Matrix *sums)
{
    TileShape shape = product->shape;
    for (unsigned i = 0; i < shape.m; i++) {
        deal_pairs(&a->bits[i * shape.k], 1, shape.k);
    }
    for (unsigned j = 0; j < shape.n; j++) {
        deal_pairs(&b->bits[j], shape.n, shape.k);
    }
    SumRule rule = rule_of(product, core);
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

BandSum tensor_core_band_sum(const Product *product)
{
    const Fragment *a = &product->a;
    bool lies_right = is_float(a->type) && a->type != PTX_F64 && a->bits >= 8 &&
                      bits_of(a->type) == a->bits && bits_of(product->b.type) == a->bits &&
                      !product->is_sparse && product->shape.m % BAND_ROWS == 0;
    return lies_right ? band_sum_select() : NULL;
}

bool tensor_core_rule(const TensorCoreModel *core, const Instruction *instruction,
                      const Product *product, SumRule *rule)
{
    *rule = rule_of(product, core);
    if (!is_fp8(product->a.type)) {
        return true;
    }
    rule->terms = MIN(2 * rule->terms, product->shape.k);
    if (core->fp8_bits) {
        rule->aligned_bits = rule->result_bits = core->fp8_bits;
    }
    return !core->mma_widens_fp8 || instruction->opcode != OP_MMA;
}

static void sum_floats(const Instruction *instruction, const Product *product,
                       const TensorCoreModel *core, Matrix *a, Matrix *b, Matrix *sums)
{
    SumRule rule;
    if (product->scales.count > 1) {
        scaled_sum(product, a, b, sums);
    } else if (tensor_core_rule(core, instruction, product, &rule)) {
        tensor_sum(product, &rule, a, b, sums);
    } else {
        sum_fp8_as_halves(product, core, a, b, sums);
    }
}

static void extend_integers(Matrix *matrix, const Fragment *fragment)
{
    uint32_t sign = (uint32_t)is_signed(fragment->type) << (bits_of(fragment->type) - 1);
    for (unsigned i = 0; i < fragment->rows * fragment->columns; i++) {
        matrix->bits[i] = (matrix->bits[i] ^ sign) - sign;
    }
}

static void sum_integers(const Product *product, Matrix *a, Matrix *b, Matrix *sums)
{
    TileShape shape = product->shape;
    extend_integers(a, &product->a);
    extend_integers(b, &product->b);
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
            sums->bits[at + j] =
                (uint32_t)(product->saturates ? MAX(MIN(sum, INT32_MAX), INT32_MIN) : sum);
        }
    }
}

static void count_differences(TileShape shape, const Matrix *a, const Matrix *b, Matrix *sums)
{
    for (unsigned at = 0; at < shape.m * shape.n; at++) {
        for (unsigned k = 0; k < shape.k; k++) {
            sums->bits[at] +=
                a->bits[at / shape.n * shape.k + k] ^ b->bits[k * shape.n + at % shape.n];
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

void tensor_core_count(Warp *warp, TileShape shape, PtxType sum)
{
    unsigned products = shape.m * shape.n * shape.k;
    warp->fuel -= products / PRODUCTS_PER_INSTRUCTION;
    warp->counts.flops += sum == PTX_S32 ? 0 : 2 * products;
}

void tensor_core_multiply(const TensorCoreModel *core, const Instruction *instruction,
                          const Product *product, Matrix *a, Matrix *b, Matrix *sums)
{
    static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    if (product->compares) {
        count_differences(product->shape, a, b, sums);
    } else if (product->d.type == PTX_S32) {
        sum_integers(product, a, b, sums);
    } else if (product->d.type == PTX_F64) {
        fesetround(modes[instruction->rounding]);
        sum_doubles(product->shape, a, b, sums);
        fesetround(FE_TONEAREST);
    } else {
        sum_floats(instruction, product, core, a, b, sums);
    }
}

void tensor_core_run(Warp *warp, const Instruction *instruction, const Product *product, Matrix *a,
                     Matrix *b, Matrix *sums)
{
    tensor_core_count(warp, product->shape, product->d.type);
    tensor_core_multiply(&warp->launch->model->tensor_core, instruction, product, a, b, sums);
}
