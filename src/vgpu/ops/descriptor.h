/*
 * wgmma and tcgen05 find a matrix in shared memory through a descriptor of 64 bits. The matrix is
 * made of chunks of 16 bytes, which run along k unless it is transposed. A line is the chunks of
 * one row of A or column of B, or if it is transposed, those of one k.
 */
#ifndef KERNVET_VGPU_OPS_DESCRIPTOR_H
#define KERNVET_VGPU_OPS_DESCRIPTOR_H

#include "vgpu/ops/fragment.h"

enum {
    CHUNK_BYTES = 16,
    PRODUCT_BITS = 256, /* of each row of A, as it is stored, in every shape */
    MAX_CHUNKS = MAX_SQUARES * SQUARE_SIDE,
};

typedef struct {
    uint32_t start;
    uint32_t leading_offset;
    uint32_t stride_offset;
    uint32_t base_offset;
    uint32_t line_chunks; /* the width of the swizzle; 1 for none, and 0 if it is not valid */
    bool swizzles_pairs;  /* of chunks, over four lines instead of eight */
} Descriptor;

Descriptor descriptor_of_wgmma(uint64_t bits);
Descriptor descriptor_of_tcgen05(uint64_t bits);

/* The address has no tag. */
uint32_t descriptor_chunk(const Descriptor *descriptor, bool transposed, uint32_t line,
                          uint32_t chunk);

typedef struct {
    Descriptor descriptor;
    MatrixRole role;
    bool transposed;
    unsigned bits; /* that an element takes up */
} SharedMatrix;

/* Eight chunks make a square. The squares come in the order of a fragment's registers. */
typedef struct {
    uint32_t addresses[MAX_CHUNKS];
    uint32_t corners[MAX_SQUARES]; /* where each square's first element goes in a Matrix */
    size_t count;                  /* of chunks */
    size_t line_step;              /* between the cells of a square's lines */
    size_t step;                   /* and of a chunk's elements */
    unsigned length;               /* of a chunk, in elements */
} Layout;

/* Of a Matrix with so many rows and columns, from row `first` of A or column `first` of B on. */
void shared_matrix_lay_out(const SharedMatrix *matrix, unsigned first, unsigned rows,
                           unsigned columns, Layout *layout);

/* An operand that has been read from its layout's addresses. */
typedef struct {
    alignas(64) Square squares[MAX_SQUARES];
    Layout layout;
} StoredSquares;

void stored_squares_unpack(const StoredSquares *stored, PtxType type, Matrix *matrix);

/* Makes the lines run along k, which for a transposed matrix needs elements of 16 bits. */
void stored_squares_orient(StoredSquares *stored, bool transposed);

#endif
