/* Matrices between memory and the registers of a warp. */
#ifndef KERNVET_VGPU_OPS_MATRIX_ACCESS_H
#define KERNVET_VGPU_OPS_MATRIX_ACCESS_H

#include "vgpu/ops/fragment.h"

/* Whether wmma has an A and a B of this type in this shape. */
bool is_wmma_operand(TileShape shape, PtxType type);

/* wmma.load and wmma.store */
void decode_wmma_access(Decoder *decoder);

/*
 * Goes before and after the accesses of a matrix instruction. They are the whole warp's, so the
 * race checker must not hold them against the lane in whose name each is made.
 */
void matrix_order_lanes(Warp *warp);

#endif
