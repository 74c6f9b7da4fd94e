/*
 * From a parsed module to a Program. The linker gathers a kernel and every function that it can
 * call, gives their variables addresses and their registers slots, and moves what is the same in
 * every block to a prologue. Then it hands each instruction to its decoder in ops/, and takes a
 * vector handler from fast/ where there is one.
 */
#ifndef KERNVET_VGPU_LINK_LINK_H
#define KERNVET_VGPU_LINK_LINK_H

#include "vgpu/ir/program.h"

/*
 * `addresses` has those of the module's global and constant variables; `needs` has its functions',
 * or is NULL. An instruction that cannot be decoded becomes one that stops the run, as undecided,
 * if it is ever reached.
 */
Program *program_link(const PtxModule *module, const uint64_t *addresses, const Needs *needs,
                      const PtxFunction *kernel, Error *error);

/* Makes room for the recursion that fits a GPU's stack of that size. */
void program_size_stack(Program *program, uint64_t real_bytes);
void program_free(Program *program);

#endif
