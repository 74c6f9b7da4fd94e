/* The arithmetic of a tensor core, on whole matrices. */
#ifndef KERNVET_VGPU_OPS_TENSOR_CORE_H
#define KERNVET_VGPU_OPS_TENSOR_CORE_H

#include "vgpu/ops/fragment.h"

/* D = A * B + C. Its shape's n is a multiple of 8. */
typedef struct {
    TileShape shape;
    Fragment a;
    Fragment b;
    Fragment c;
    Fragment d;
    bool negated; /* D = C - A * B */
} Product;

/* Refuses types that no tensor core combines, and notes them in the instruction. */
void decode_product_types(Decoder *decoder, PtxType d, PtxType a, PtxType b, PtxType c);

/*
 * The matrices come with their elements' bits, and `sums` turns from C's into D's. The other two
 * are overwritten. Counts the work.
 */
void tensor_core_run(Warp *warp, const Instruction *instruction, const Product *product, Matrix *a,
                     Matrix *b, Matrix *sums);

#endif
