/* The values of Instruction.mode that are read outside the file of their instruction. */
#ifndef KERNVET_VGPU_IR_MODES_H
#define KERNVET_VGPU_IR_MODES_H

#include <stdbool.h>
#include <stdint.h>

typedef enum { PRODUCT_LOW, PRODUCT_HIGH, PRODUCT_WIDE } ProductPart;

typedef enum { APPROXIMATION_FAST, APPROXIMATION_FULL } Approximation;

/* A comparison is the set of outcomes for which it holds. */
typedef enum { IF_LESS = 1, IF_EQUAL = 2, IF_GREATER = 4, IF_UNORDERED = 8 } Outcome;

/* Of Instruction.combination. */
typedef enum { COMBINE_NONE, COMBINE_AND, COMBINE_OR, COMBINE_XOR } Combination;

typedef enum { MOVE_COPY, MOVE_PACK, MOVE_UNPACK, MOVE_OTHER } MoveKind;

typedef enum { WGMMA_PRODUCT, WGMMA_FENCE, WGMMA_COMMIT, WGMMA_WAIT } WgmmaKind;

/* Of tcgen05. */
typedef enum {
    TENSOR_PRODUCT,
    TENSOR_COPY,
    TENSOR_LOAD,
    TENSOR_STORE,
    TENSOR_WAIT_LOADS,
    TENSOR_WAIT_STORES,
    TENSOR_FENCE_BEFORE,
    TENSOR_FENCE_AFTER,
    TENSOR_COMMIT,
    TENSOR_ALLOCATE,
    TENSOR_FREE,
    TENSOR_RELINQUISH,
    TENSOR_SHIFT,
} TensorKind;

typedef enum { SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BUTTERFLY, SHUFFLE_INDEX } ShuffleKind;

/* The lane whose value `lane` gets from a shfl with these operands. */
static inline int shuffle_source(ShuffleKind kind, int lane, uint32_t operand, uint32_t control,
                                 bool *in_range)
{
    int distance = (int)(operand & 31);
    int segment = (int)(control >> 8 & 31);
    int boundary = (lane & segment) | ((int)(control & 31) & ~segment);
    int source = (lane & segment) | (distance & ~segment);
    if (kind == SHUFFLE_UP) {
        source = lane - distance;
    } else if (kind == SHUFFLE_DOWN) {
        source = lane + distance;
    } else if (kind == SHUFFLE_BUTTERFLY) {
        source = lane ^ distance;
    }
    *in_range = kind == SHUFFLE_UP ? source >= boundary : source <= boundary;
    return *in_range ? source : lane;
}

#endif
