/* Moving what is the same in every block out of a kernel's body. */
#ifndef KERNVET_VGPU_LINK_HOIST_H
#define KERNVET_VGPU_LINK_HOIST_H

#include "ptx/module.h"

/* A copy of the kernel that begins with what is the same in every block. */
const PtxFunction *hoist_invariants(Arena *arena, const PtxFunction *kernel);

#endif
