/* The functions that the CUDA driver supplies to device code. */
#ifndef KERNVET_VGPU_OPS_BUILTIN_H
#define KERNVET_VGPU_OPS_BUILTIN_H

#include "vgpu/exec/warp.h"

enum { MAX_BUILTIN_ARGUMENTS = 5 };

typedef struct {
    Warp *warp;
    const Instruction *instruction;
    unsigned lane;
    uint64_t arguments[MAX_BUILTIN_ARGUMENTS];
} BuiltinCall;

/* Returns the call's result, and may fault the block. */
typedef uint64_t (*Builtin)(const BuiltinCall *call);

/* NULL when there is none of that name. */
Builtin builtin_find(const char *name);

#endif
