/* Special registers such as %tid.x. Each one that a program reads has a slot, filled in advance. */
#ifndef KERNVET_VGPU_EXEC_SPECIALS_H
#define KERNVET_VGPU_EXEC_SPECIALS_H

#include "vgpu/ir/program.h"

/* -1 when there is none of that name. */
int special_find(const char *name);

bool special_is_same_in_every_block(const char *name);

/* Fills either those that change from block to block, or those that do not. */
void specials_fill(Warp *warp, bool for_block);

/* Whether a program can tell how many multiprocessors there are. */
bool specials_count_multiprocessors(const Program *program);

#endif
