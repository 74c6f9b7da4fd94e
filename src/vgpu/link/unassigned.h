/*
 * A block's storage serves many blocks in turn, and which ones is up to the host's timing. So a
 * register that a faulty kernel may read before it has written it is filled anew for each block.
 * Sound kernels have few such registers, or none.
 */
#ifndef KERNVET_VGPU_LINK_UNASSIGNED_H
#define KERNVET_VGPU_LINK_UNASSIGNED_H

#include "vgpu/ir/program.h"

/* Lists them in a program whose instructions are decoded. */
void unassigned_find(Program *program);

#endif
