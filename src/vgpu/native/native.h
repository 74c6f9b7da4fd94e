/*
 * Native code for hot instructions. Calling a handler costs more than most instructions' own work,
 * and each result goes through memory. So where whole warps have often run a stretch of arithmetic
 * and loads, it is cut into segments, and each becomes one x86 function that keeps its values in
 * the host's registers. The function works on a part of a warp, eight lanes, at a time.
 *
 * A segment cannot fault, branch or store. It bets that the lanes of each load will be spread as
 * they were when it was made, and checks that and the bounds before it changes anything. If the
 * bet fails, the handlers run instead, and if it often does, the segment is made again. So native
 * code changes no value and no finding. It changes no count either, except that a segment in which
 * a checker or a sampler stops the block counts for nothing.
 *
 * KERNVET_HOT is how many whole warps must have come first; with 0, none is made.
 */
#ifndef KERNVET_VGPU_NATIVE_NATIVE_H
#define KERNVET_VGPU_NATIVE_NATIVE_H

#include "vgpu/ir/program.h"

/* Starts to count the visits to a linked program's stretches, if this processor has AVX2. */
void native_prepare(Program *program);
void native_release(Program *program);

#endif
