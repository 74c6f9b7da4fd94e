/*
 * Which sectors of global memory a block has used before, and how long ago; and which of them the
 * block before it used. No cache is simulated, since the warps of one block run here in long turns
 * and other blocks not at all. The estimate works out from these gaps what a cache would keep.
 */
#ifndef KERNVET_VGPU_PROFILE_REUSE_H
#define KERNVET_VGPU_PROFILE_REUSE_H

#include "vgpu/profile/chain.h"

typedef struct UsedLine UsedLine;

/* Starts as all zeros. */
typedef struct {
    UsedLine *lines;
    size_t capacity;
    size_t count;
    uint32_t block;  /* counts those that have begun */
    uint32_t oldest; /* the lines of earlier blocks than this are as good as absent */
    bool follows_neighbour;
} UsedLines;

void reuse_begin_block(UsedLines *used, bool follows_neighbour);
void reuse_free(UsedLines *used);

typedef struct {
    uint64_t number;
    unsigned sectors; /* a bit for each */
    bool writes;
    bool skips_l1;
    Moment now;
    /* Where it is counted. */
    Reuse *reuse;
    BufferTraffic *traffic;
    /* Results. */
    unsigned new_sectors; /* that must go to L2 */
    Moment done;
} LineUse;

void reuse_note(UsedLines *used, LineUse *use);

#endif
