/* A race that has been found: two accesses, and the byte that they share. */
#ifndef KERNVET_VGPU_CHECKERS_RACE_H
#define KERNVET_VGPU_CHECKERS_RACE_H

#include "vgpu/checkers/shadow.h"
#include "vgpu/exec/events.h"
#include "vgpu/exec/timeline.h"

/* Valid until its launch ends. */
typedef struct {
    const char *prefix; /* of the name, in a message */
    const char *name;   /* of the buffer or variable */
    uint64_t byte;
    Stamp earlier;
    Stamp later;
    AccessKind later_kind;
    bool earlier_writes;
} Race;

/* "this read of byte 4 of y races with a write by thread 1 of block 0 at kernel.cu:4" */
void race_describe(const Launch *launch, const Race *race, char *text, size_t size);

/* Who made an access on another stream. */
void race_describe_operation(const Operation *operation, Stamp stamp, char *text, size_t size);

/* Keeps it as the launch's warning, unless there is one. */
void race_warn(const Launch *launch, const Race *race, const char *excuse);

void race_fault(const Launch *launch, const Race *race, Finding *fault);

static inline const Instruction *stamp_instruction(const Program *program, Stamp stamp)
{
    return &program->code[stamp.site >> STAMP_FLAG_BITS];
}

/* " at kernel.cu:4", if that is known. */
void append_site(const Instruction *instruction, char *text, size_t size);

#endif
