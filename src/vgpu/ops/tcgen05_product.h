/*
 * A tcgen05.mma that has been issued. Each block of its group has `shape.m` rows of A and of D, and
 * an equal share of B's columns. Each quarter of a block's tensor memory sums one part of D, and
 * has in its own lanes whatever else it needs from there.
 */
#ifndef KERNVET_VGPU_OPS_TCGEN05_PRODUCT_H
#define KERNVET_VGPU_OPS_TCGEN05_PRODUCT_H

#include "vgpu/ops/tcgen05.h"
#include "vgpu/ops/tensor_core.h"

/* The arrays are by role, and addresses are in tensor memory. */
typedef struct {
    Deferred deferred;
    BlockGroup group;
    Product product;
    SharedMatrix shared[2];
    bool a_is_shared;
    bool parts_columns;     /* with under 128 rows, the quarters differ in columns too */
    bool adds;              /* to what D holds */
    uint8_t halvings;       /* of that */
    uint8_t scale_bytes[2]; /* where the scales start in their words */
    uint64_t columns_of_b;  /* see tcgen05_columns.h */
    uint32_t d;
    uint32_t a;
    uint32_t metadata;
    uint32_t scales[2];
    uint32_t disabled[2][TENSOR_QUARTERS]; /* by block, a bit for each lane that keeps its D */
} TensorProduct;

/* What one quarter sums. In tensor memory its columns start at D's address. */
typedef struct {
    unsigned first_lane;
    unsigned first_row;
    unsigned rows;
    unsigned first_column;
    unsigned columns;
} QuarterPart;

QuarterPart tensor_product_part(const TensorProduct *issued, unsigned quarter);

/* For Deferred.complete. */
bool tensor_product_complete(Warp *warp, unsigned lane, const Deferred *operation);

#endif
