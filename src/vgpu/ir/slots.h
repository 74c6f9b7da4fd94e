/* The layout of a warp's frame: a place for each register, literal and special register. */
#ifndef KERNVET_VGPU_IR_SLOTS_H
#define KERNVET_VGPU_IR_SLOTS_H

#include "vgpu/ir/program.h"

SlotWidth width_of(PtxType type);
Slot slot_allocate(Program *program, SlotWidth width);
Slot slot_constant(Program *program, SlotWidth width, uint64_t value);
Slot slot_shared_address(Program *program, SlotWidth width, uint64_t offset);

/* Gives slots to a function's registers, sharing them among those that are never live together. */
void slots_for_registers(Program *program, Routine *routine);

#endif
