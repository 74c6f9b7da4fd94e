/* One instruction: the choice of its decoder, and then of its handler. */
#ifndef KERNVET_VGPU_LINK_TRANSLATE_H
#define KERNVET_VGPU_LINK_TRANSLATE_H

#include "vgpu/ops/decode.h"

/* Fills in decoder->instruction from decoder->source. */
void translate_instruction(Decoder *decoder);

#endif
