/*
 * A tiled kernel fills shared memory, meets at a barrier, and then only reads it until the next.
 * Such reads can race with nothing. The control flow shows which stretches are quiet in this way,
 * and while a block that marches (exec/march.h) is in one, its reads are not even announced.
 */
#ifndef KERNVET_VGPU_CHECKERS_QUIET_H
#define KERNVET_VGPU_CHECKERS_QUIET_H

#include "vgpu/ir/program.h"

/* For each instruction, whether a thread may change shared memory from there to a plain barrier. */
const bool *quiet_find_writing(Arena *arena, const Program *program);

#endif
