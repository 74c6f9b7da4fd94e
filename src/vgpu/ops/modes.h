/* The values of Instruction.mode that both the lane-by-lane and the vector handlers read. */
#ifndef KERNVET_VGPU_OPS_MODES_H
#define KERNVET_VGPU_OPS_MODES_H

typedef enum { PRODUCT_LOW, PRODUCT_HIGH, PRODUCT_WIDE } ProductPart;

/* A comparison is the set of outcomes for which it holds. */
typedef enum { IF_LESS = 1, IF_EQUAL = 2, IF_GREATER = 4, IF_UNORDERED = 8 } Outcome;

typedef enum { MOVE_COPY, MOVE_PACK, MOVE_UNPACK, MOVE_OTHER } MoveKind;

typedef enum { SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BUTTERFLY, SHUFFLE_INDEX } ShuffleKind;

#endif
