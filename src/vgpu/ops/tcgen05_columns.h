/*
 * A tcgen05.mma.ws may take B from a later column on, and put zeros in the place of some columns,
 * which is how a convolution moves its filter along a row. A descriptor of 64 bits says which.
 */
#ifndef KERNVET_VGPU_OPS_TCGEN05_COLUMNS_H
#define KERNVET_VGPU_OPS_TCGEN05_COLUMNS_H

#include "vgpu/ops/tcgen05_product.h"

/* If not, B is read as in any other product, and the functions below are not needed. */
bool columns_are_altered(const TensorProduct *issued);

/* Whether the PTX ISA says what the descriptor does, if the shift may be up to `most_shift`. */
bool columns_are_defined(const TensorProduct *issued, unsigned most_shift);

/* Checks and announces the chunks of B that are used. False after a fault. */
bool columns_reach(Warp *warp, unsigned lane, const TensorProduct *issued);

/* Reads `count` columns of B, from `first` on. */
void columns_read(const TensorProduct *issued, unsigned first, unsigned count, Matrix *b);

#endif
