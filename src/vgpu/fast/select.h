/*
 * Vector handlers for the common instructions. A handler in ops/ works a lane at a time; one here
 * does the same for all 32 lanes in a few of the host's vector instructions, and hands any unusual
 * case back. The other files here are compiled once for each instruction set, and the best that the
 * processor has is chosen when a kernel is decoded. KERNVET_SIMD=none|baseline|avx2|avx512 sets a
 * ceiling, so that tests can compare them.
 */
#ifndef KERNVET_VGPU_FAST_SELECT_H
#define KERNVET_VGPU_FAST_SELECT_H

#include "vgpu/ir/program.h"
#include "vgpu/ops/band.h"

typedef enum { SET_NONE, SET_BASELINE, SET_AVX2, SET_AVX512 } InstructionSet;

/* The best that the processor has and the ceiling allows. */
InstructionSet fast_instruction_set(void);

/* NULL when the lane-by-lane handler must do. */
Handler fast_select(const Instruction *instruction);

Handler fast_select_baseline(const Instruction *instruction);
Handler fast_select_avx2(const Instruction *instruction);
Handler fast_select_avx512(const Instruction *instruction);

void band_sum_baseline(const Band *band);
void band_sum_avx2(const Band *band);
void band_sum_avx512(const Band *band);

#endif
