/*
 * What a function takes of a real GPU. PTX has as many registers as it likes, and arrays that may
 * be optimised away, so the figures come from the report that `ptxas --verbose` prints.
 */
#ifndef KERNVET_VGPU_IR_NEEDS_H
#define KERNVET_VGPU_IR_NEEDS_H

#include "ptx/module.h"

/* All zeros for a function that was inlined everywhere. */
typedef struct {
    uint32_t frame_bytes; /* of stack, for one activation */
    /* Of a kernel. */
    uint32_t registers;
    uint32_t shared_bytes;
    uint32_t stack_bytes;   /* with its callees', as far as that can be known before it runs */
    uint32_t spilled_bytes; /* that its spill instructions store and load, each counted once */
    bool shares_registers;  /* any setmaxnreg in it takes effect */
} Needs;

/* One for each of the module's functions, by index. */
const Needs *needs_read(Arena *arena, const PtxModule *module, const char *log);

/* The first error in the log, at the line of source that it comes from. */
void needs_explain_refusal(const PtxModule *module, const char *log, int architecture,
                           Error *error);

#endif
