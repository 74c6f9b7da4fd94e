/* Four small numbers in one register, the first in its lowest bits: types such as e4m3x4. */
#ifndef KERNVET_VGPU_OPS_QUAD_H
#define KERNVET_VGPU_OPS_QUAD_H

#include "vgpu/ops/decode.h"

enum { QUAD_ELEMENTS = 4 };

typedef struct {
    PtxType element;
    unsigned room; /* the bits that each takes up */
} Quad;

/* The next such type among the modifiers. Its element is PTX_NONE if there is none. */
Quad take_quad(Decoder *decoder);

/* For an instruction whose first type, `result`, has been taken. */
void decode_quad_arithmetic(Decoder *decoder, Quad result);

#endif
