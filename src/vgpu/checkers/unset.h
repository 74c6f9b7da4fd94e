/*
 * A screened block's uninitialised bytes of shared and local memory (screen.h). While no thread
 * loads one, no register has a taint, and so none need be followed. A load of one fails the screen.
 */
#ifndef KERNVET_VGPU_CHECKERS_UNSET_H
#define KERNVET_VGPU_CHECKERS_UNSET_H

#include "vgpu/exec/events.h"

struct Unset {
    uint8_t *shared; /* 1 for each byte that nothing has written */
    uint8_t *first;  /* no byte before this one is unset; NULL once none is */
    uint8_t *locals; /* the same for the kernel's own frame, of each thread */
    size_t frame_bytes;
};

void unset_block_start(Block *block);
void unset_block_destroy(Block *block);

/* Looks whether all of shared memory has been written by now, as it soon is in most kernels. */
void unset_review(Block *block);

bool unset_check_shared(const Touch *touch, LaneMask lanes, const uint32_t *offsets);

/* These return false after failing the screen. */
static inline bool unset_shared_access(const Touch *touch, LaneMask lanes, const uint32_t *offsets)
{
    const Unset *unset = touch->owner->unset;
    return !unset || !unset->first || unset_check_shared(touch, lanes, offsets);
}

bool unset_local_access(const Touch *touch, unsigned lane);

#endif
