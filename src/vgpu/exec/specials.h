/* Special registers such as %tid.x. Each one that a program reads has a slot, filled in advance. */
#ifndef KERNVET_VGPU_EXEC_SPECIALS_H
#define KERNVET_VGPU_EXEC_SPECIALS_H

#include "vgpu/exec/warp.h"

/* -1 when there is none of that name. */
int special_find(const char *name);

bool special_is_same_in_every_block(const char *name);

/* Whether all the lanes of a warp have one value. */
bool special_is_uniform(int which);

/* Those that are the same in every block, and those that are not. */
void specials_fill_warp(Warp *warp);
void specials_fill_block(Block *block);

/* Whether a program can tell how many multiprocessors there are. */
bool specials_count_multiprocessors(const Program *program);

#endif
