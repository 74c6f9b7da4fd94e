/*
 * clang's PTX for OpenCL C, rewritten so that CUDA's calls can launch it. CUDA passes no pointers
 * to shared or constant memory. So a __local pointer arrives as an offset into dynamic shared
 * memory, and where a __constant one is taken, all constants become global.
 */
#ifndef KERNVET_RUN_WORKER_PTX_ADAPTER_H
#define KERNVET_RUN_WORKER_PTX_ADAPTER_H

#include "ptx/module.h"

enum { LOCAL_ALIGNMENT = 128 }; /* of the widest vector */

/*
 * Returns the new text, in the arena. `text` is changed, and `module` becomes its tree, which the
 * caller frees. What cannot be read stays as it is, for the virtual GPU to complain of.
 */
const char *ptx_adapt(Arena *arena, char *text, PtxModule *module);

#endif
