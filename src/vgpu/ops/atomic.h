/* The arithmetic of atomics, which reducing bulk copies share. */
#ifndef KERNVET_VGPU_OPS_ATOMIC_H
#define KERNVET_VGPU_OPS_ATOMIC_H

#include "vgpu/ops/decode.h"

/* Takes the operation's name, such as "add", into instruction->mode. */
void take_atomic_operation(Decoder *decoder);

/* What the instruction's mode, type and flags make of `old`. */
uint64_t atomic_update(const Instruction *instruction, uint64_t old, uint64_t operand,
                       uint64_t swap);

#endif
