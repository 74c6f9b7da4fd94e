/* Which registers an instruction reads and writes, whatever its family keeps them in. */
#ifndef KERNVET_VGPU_IR_REGISTERS_H
#define KERNVET_VGPU_IR_REGISTERS_H

#include "vgpu/ir/program.h"

enum { MAX_LISTED_REGISTERS = 256 };

typedef struct {
    Slot slots[MAX_LISTED_REGISTERS];
    unsigned count;
} RegisterList;

/* The guard is not listed. An accumulator of wgmma is in both lists. */
typedef struct {
    RegisterList read;
    RegisterList written;
} Registers;

void registers_of(const Program *program, const Instruction *instruction, Registers *registers);

/* Those that the instruction names, and that hold nothing of use after it. */
void registers_ended_by(const Program *program, const Instruction *instruction, RegisterList *list);

/* Slots lie at multiples of this, so a checker can keep a table beside the frame. */
enum { SLOT_GRANULE = 64 };

#endif
