/*
 * Tensor cores take their matrices in squares of eight lines of 16 bytes. A line is part of a row,
 * or in matrix B of a column. One register across a warp is a square, with four lanes to a line,
 * and so is what ldmatrix moves and what a descriptor finds in shared memory.
 */
#ifndef KERNVET_VGPU_OPS_SQUARE_H
#define KERNVET_VGPU_OPS_SQUARE_H

#include <stddef.h>
#include <stdint.h>

enum { SQUARE_SIDE = 8, LINE_BYTES = 16, LINE_WORDS = 4, SQUARE_WORDS = 32 };

/* Of one operand. The largest is a sparse product's widest B. */
enum { MAX_SQUARES = 128 };

typedef union {
    uint32_t words[SQUARE_SIDE][LINE_WORDS];
    uint16_t halves[SQUARE_SIDE][SQUARE_SIDE];
    uint8_t bytes[SQUARE_SIDE][LINE_BYTES];
} Square;

/* Of 16-bit elements. The two may be the same. */
void square_transpose(Square *into, const Square *from);

/* Points a list at squares that lie one after another, and returns it. */
static inline Square **square_list(Square **list, Square *squares, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        list[i] = &squares[i];
    }
    return list;
}

#endif
