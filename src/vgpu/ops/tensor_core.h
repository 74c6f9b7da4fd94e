/* The arithmetic of a tensor core, on whole matrices. */
#ifndef KERNVET_VGPU_OPS_TENSOR_CORE_H
#define KERNVET_VGPU_OPS_TENSOR_CORE_H

#include "vgpu/ops/band.h"
#include "vgpu/ops/fragment.h"

enum { MAX_SCALES = 4 };

/* Each row of A and each column of B has `count` scales, for equal parts of k. */
typedef struct {
    PtxType type;
    unsigned count;                     /* 0 unless the product is block-scaled */
    const uint8_t (*of[2])[MAX_SCALES]; /* by role, then by row or column */
} Scales;

/* The kinds that Blackwell's products name. Those from KIND_MXF8F6F4 on are block-scaled. */
typedef enum {
    KIND_F16,
    KIND_TF32,
    KIND_I8,
    KIND_F8F6F4,
    KIND_MXF8F6F4,
    KIND_MXF4,
    KIND_MXF4NVF4,
    KIND_NONE,
} ProductKind;

/* D = A * B + C. Its shape's n is a multiple of 8. */
struct Product {
    TileShape shape;
    Fragment a;
    Fragment b;
    Fragment c;
    Fragment d;
    Scales scales;
    bool negated;   /* D = C - A * B */
    bool is_sparse; /* half of A is zeros that take no room in a sum; k counts them */
    bool saturates; /* of integers */
    bool compares;  /* of single bits: it counts those that differ, not those that are both set */
};

/* Whether a tensor core combines these types. */
bool tensor_core_takes(PtxType d, PtxType a, PtxType b);

/* Refuses types that no tensor core combines, and notes them in the instruction. */
void decode_product_types(Decoder *decoder, Product *product, PtxType d, PtxType a, PtxType b,
                          PtxType c);

ProductKind take_kind(Decoder *decoder);

/* Takes the modifiers of block scaling, and returns the count of scales; 0 for a kind without. */
unsigned take_scale_count(Decoder *decoder, ProductKind kind);

void tensor_core_count(Warp *warp, TileShape shape, PtxType sum);

/*
 * The matrices come with their elements' bits, and `sums` turns from C's into D's. The other two
 * are overwritten.
 */
void tensor_core_multiply(const TensorCoreModel *core, const Instruction *instruction,
                          const Product *product, Matrix *a, Matrix *b, Matrix *sums);

/* What sums the product's operands as they lie in squares; NULL if they must become matrices. */
BandSum tensor_core_band_sum(const Product *product);

/* How a product of narrow floats is summed. False if this GPU takes more than one pass over it. */
bool tensor_core_rule(const TensorCoreModel *core, const Instruction *instruction,
                      const Product *product, SumRule *rule);

/* tensor_core_count and tensor_core_multiply. */
void tensor_core_run(Warp *warp, const Instruction *instruction, const Product *product, Matrix *a,
                     Matrix *b, Matrix *sums);

#endif
