/*
 * How a matrix is spread over the registers of a warp, and what all matrix instructions share.
 *
 * Their registers are in instruction->list, the written ones first; list_targets counts those.
 */
#ifndef KERNVET_VGPU_OPS_FRAGMENT_H
#define KERNVET_VGPU_OPS_FRAGMENT_H

#include "vgpu/ops/scalar.h"
#include "vgpu/ops/square.h"

#include <stdalign.h>

/* D = A * B + C, where A is m by k and B is k by n. */
typedef struct {
    unsigned m;
    unsigned n;
    unsigned k;
} TileShape;

typedef enum { ROLE_A, ROLE_B, ROLE_ACCUMULATOR } MatrixRole;

/* The largest is wgmma's B, of 32 by 256. */
enum { MAX_MATRIX_ELEMENTS = 32 * 256 };

/* Row after row. Each element has a cell of 32 bits, or of 64 if it is an f64. */
typedef union {
    alignas(64) uint32_t bits[MAX_MATRIX_ELEMENTS];
    float f32[MAX_MATRIX_ELEMENTS];
    uint64_t wide_bits[MAX_MATRIX_ELEMENTS / 2];
    double f64[MAX_MATRIX_ELEMENTS / 2];
} Matrix;

typedef struct {
    PtxType type;
    unsigned bits; /* that an element takes up, which may be more than its type has */
    unsigned rows;
    unsigned columns;
    unsigned first;         /* its place in instruction->list */
    unsigned registers;     /* that hold different elements */
    unsigned copies;        /* of those registers, one after another */
    const uint16_t *places; /* in the matrix, by register, then by element, then by lane */
} Fragment;

/* Takes a modifier such as "m16n8k16". */
TileShape take_shape(Decoder *decoder);

/* Takes "b8x16.b4x16_p64" or its like. Returns a type as wide as what gets a byte; else PTX_B8. */
PtxType take_packed_bytes(Decoder *decoder);

/* Takes "sync.aligned". The handler must begin with warp_converge. */
void decode_converged(Decoder *decoder, Handler run);

/* A matrix's type and size alone, for one that is not in registers. */
Fragment fragment_outline(MatrixRole role, TileShape shape, PtxType type);

/* Appends the operand's registers to instruction->list. */
Fragment decode_fragment(Decoder *decoder, const PtxOperand *operand, MatrixRole role,
                         TileShape shape, PtxType type, bool written);

/* Appends one more register that is read, so that the checkers see it. */
Slot decode_listed(Decoder *decoder, const PtxOperand *operand);

/* Points a list at the fragment's registers, without their copies, and returns it. */
static inline Square **fragment_list(const Warp *warp, const Instruction *instruction,
                                     const Fragment *fragment, Square **list)
{
    for (unsigned i = 0; i < fragment->registers; i++) {
        list[i] = slot_address(warp, instruction->list[fragment->first + i]);
    }
    return list;
}

/* These move each element's bits as they are. */
void fragment_read(const Warp *warp, const Instruction *instruction, const Fragment *fragment,
                   Matrix *matrix);
void fragment_write(Warp *warp, const Instruction *instruction, const Fragment *fragment,
                    const Matrix *matrix);

/* Where 4-bit floats take a byte each, they lie in its middle. */
static inline unsigned fragment_box_shift(const Fragment *fragment)
{
    return fragment->type == PTX_E2M1 && fragment->bits == 8 ? 2 : 0;
}

/* Undoes that. */
void matrix_unbox(Matrix *matrix, const Fragment *fragment);

/*
 * A sparse A has only half of each row. This spreads `count` such rows out to `depth` elements. A
 * row's metadata has four bits for each group of four units, with the places of the two that are
 * kept. A unit is an element, but a pair of 4-bit ones and half of a 32-bit one.
 */
void matrix_spread(Matrix *matrix, const uint64_t *metadata, unsigned count, unsigned depth,
                   unsigned bits);

/* Makes a fragment that has been read as half of each row stand for whole rows. */
void fragment_spread(const Warp *warp, Slot metadata, unsigned selector, Fragment *fragment,
                     Matrix *matrix);

/* Between a line of elements in memory and every `step`-th cell from `cell` on. */
void matrix_unpack(Matrix *matrix, size_t cell, size_t step, const char *bytes, size_t count,
                   PtxType type);
void matrix_pack(const Matrix *matrix, size_t cell, size_t step, char *bytes, size_t count,
                 PtxType type);

#endif
