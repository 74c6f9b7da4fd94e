/*
 * A wgmma and a tcgen05.ld hold their registers until a later wait, so checkers/accumulators.h and
 * tensor_uses.h must hear of other instructions that use those registers meanwhile. Hearing of
 * every instruction would slow the whole kernel. Instead the control flow shows where such an
 * operation may be pending, and only the instructions there that name its registers, copies of
 * them, or results of arithmetic on a load, get a handler that tells the checkers first. In most
 * kernels there are none.
 */
#ifndef KERNVET_VGPU_LINK_IN_FLIGHT_H
#define KERNVET_VGPU_LINK_IN_FLIGHT_H

#include "vgpu/ir/program.h"

/* For a program that has just been decoded, before anything else takes note of its handlers. */
void in_flight_watch(Program *program);

/* Whether it only computes, so that ptxas may put it off until its result is needed. */
bool in_flight_may_move(const Instruction *instruction);

#endif
