/*
 * A screened block's accesses to global memory (screen.h). They are only listed as they happen,
 * with one step for a run of lanes that follow each other. When the block has ended, they are added
 * to the launch's sets of bytes. If no byte was written twice, or both read and written, that is
 * all. Otherwise overlaps.h decides whether it was all the block's own doing, and in good order.
 */
#ifndef KERNVET_VGPU_CHECKERS_TRAIL_H
#define KERNVET_VGPU_CHECKERS_TRAIL_H

#include "vgpu/checkers/screen.h"

/* As a step's thread: several read the same bytes. */
enum { MANY_THREADS = UINT16_MAX };

typedef struct {
    const Route *route;
    AddressRange range; /* in the region */
    uint32_t barrier;   /* the time of the block's last one */
    uint16_t thread;    /* of the first bytes */
    uint8_t lanes;      /* which have equal parts of the range */
    bool is_contested;  /* a write, or a read of something that the launch has written */
} Step;

/* A touch of global memory by some lanes. False after failing the screen. */
bool trail_add(const Touch *touch, LaneMask lanes, const uint32_t *offsets, bool is_only_possible);

/* Whether none of the bytes is uninitialised, or none is loaded. */
bool trail_may_read(const Route *route, AddressRange range);

/* A trail that has grown long is ended early, as if another block went on from there. */
void trail_round(Block *block);

/* After a block, and before its storage is used again. */
void trail_end(Block *block);
void trail_destroy(Block *block);

#endif
