/* Matrix products in the registers of one warp: mma and wmma.mma. */
#include "vgpu/ops/collective.h"
#include "vgpu/ops/matrix_access.h"
#include "vgpu/ops/tensor_core.h"

static const Instruction *run_product(Warp *warp, const Instruction *instruction)
{
    if (!warp_converge(warp, instruction)) {
        return warp->end;
    }
    const Product *product = instruction->details;
    Matrix a;
    Matrix b;
    Matrix sums;
    fragment_read(warp, instruction, &product->a, &a);
    fragment_read(warp, instruction, &product->b, &b);
    fragment_read(warp, instruction, &product->c, &sums);
    tensor_core_run(warp, instruction, product, &a, &b, &sums);
    fragment_write(warp, instruction, &product->d, &sums);
    return instruction + 1;
}

/* "d, a, b, c" */
static void decode_product(Decoder *decoder, TileShape shape, PtxType d, PtxType a, PtxType b,
                           PtxType c)
{
    decode_converged(decoder, run_product);
    decode_product_types(decoder, d, a, b, c);
    Product *product = ARENA_NEW(&decoder->program->arena, Product, 1);
    product->shape = shape;
    product->d = decode_fragment(decoder, operand_at(decoder, 0), ROLE_ACCUMULATOR, shape, d, true);
    product->a = decode_fragment(decoder, operand_at(decoder, 1), ROLE_A, shape, a, false);
    product->b = decode_fragment(decoder, operand_at(decoder, 2), ROLE_B, shape, b, false);
    product->c =
        decode_fragment(decoder, operand_at(decoder, 3), ROLE_ACCUMULATOR, shape, c, false);
    decoder->instruction->details = product;
}

static bool is_mma_shape(TileShape shape, PtxType type)
{
    unsigned row_bytes = shape.k * bits_of(type) / 8;
    if (shape.n != 8 || (shape.m != 8 && shape.m != 16)) {
        return false;
    }
    if (type == PTX_F64) {
        return shape.k == 4 || (shape.m == 16 && (shape.k == 8 || shape.k == 16));
    }
    return shape.m == 16 ? row_bytes == 16 || row_bytes == 32 : shape.k == 16 && !is_float(type);
}

void decode_mma(Decoder *decoder)
{
    TileShape shape = take_shape(decoder);
    require(decoder, take(decoder, "row") && take(decoder, "col"));
    PtxType d = take_type(decoder);
    PtxType a = take_type(decoder);
    PtxType b = take_type(decoder);
    PtxType c = take_type(decoder);
    require(decoder, is_mma_shape(shape, a));
    decode_product(decoder, shape, d, a, b, c);
}

static void decode_wmma_product(Decoder *decoder)
{
    TileShape shape = take_shape(decoder);
    /* These say how A and B lay in memory, which since Turing leaves no trace in a fragment. */
    TAKE_REQUIRED(decoder, "row", "col");
    TAKE_REQUIRED(decoder, "row", "col");
    PtxType d = take_type(decoder);
    PtxType second = take_type(decoder);
    bool halves = second == PTX_F16 || second == PTX_F32; /* only D's and C's types are spelled */
    PtxType a = halves ? PTX_F16 : second;
    PtxType b = halves ? PTX_F16 : take_type(decoder);
    PtxType c = halves ? second : take_type(decoder);
    require(decoder, is_wmma_operand(shape, a));
    decode_product(decoder, shape, d, a, b, c);
}

void decode_wmma(Decoder *decoder)
{
    (take(decoder, "mma") ? decode_wmma_product : decode_wmma_access)(decoder);
}
