/*
 * Blackwell's tensor core, which keeps its sums in tensor memory (exec/tensor_memory.h). One thread
 * issues a product or a copy. It is checked and announced then, and joins the queue of the block's
 * tensor core, or with cta_group::2 that of the even block of a pair. It is carried out only when a
 * thread waits for the mbarrier of a later commit, so a missing commit or wait gives a wrong value.
 * Loads and stores move their data at once; checkers/tensor_uses.h knows that they may be late.
 */
#ifndef KERNVET_VGPU_OPS_TCGEN05_H
#define KERNVET_VGPU_OPS_TCGEN05_H

#include "vgpu/ops/async.h"
#include "vgpu/ops/descriptor.h"

enum { COLUMNS_OF_A = PRODUCT_BITS / 32 }; /* in tensor memory */

/* The blocks whose memories an instruction works on: its own, or the two of its pair. */
typedef struct {
    Block *blocks[2];
    unsigned count;
} BlockGroup;

/* Takes cta_group::1 or cta_group::2. */
void take_block_group(Decoder *decoder);

/* These return false after a fault. */
bool block_group_find(Warp *warp, const Instruction *instruction, unsigned lane, BlockGroup *group);

/* The bands that hold `count` lanes of every quarter, from its lane `first` on. */
static inline uint8_t bands_of(unsigned first, unsigned count)
{
    enum { LOWER_BANDS = 0x55 };
    return count == WARP_LANES ? ALL_BANDS : LOWER_BANDS << first / TENSOR_BAND;
}

/* Checks that the area is allocated, and announces the access. */
bool tensor_reach(const TensorTouch *touch);

/* Checks a descriptor, for a thread that issues an operation. */
bool descriptor_check(Warp *warp, const Instruction *instruction, unsigned lane,
                      const Descriptor *descriptor);

/* Checks and announces the first `size` bytes of a chunk that the tensor core is to read. */
bool chunk_reach(Warp *warp, const Instruction *instruction, unsigned lane, uint32_t address,
                 uint32_t size);

/* Each row of a matrix A at that column takes the place of the one before, within its quarter. */
void tensor_shift(const BlockGroup *group, unsigned column);

void decode_tensor_product(Decoder *decoder);
void decode_tensor_copy(Decoder *decoder);
void decode_tensor_shift(Decoder *decoder);
void decode_tensor_transfer(Decoder *decoder);

#endif
