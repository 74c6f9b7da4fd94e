/*
 * The events that the executor announces when a launch is observed. Observed launches run on one
 * host thread, so the checkers need no locks, and one counter gives every event its time.
 */
#ifndef KERNVET_VGPU_CHECKERS_OBSERVER_H
#define KERNVET_VGPU_CHECKERS_OBSERVER_H

#include "vgpu/warp.h"

typedef enum { ACCESS_READ, ACCESS_WRITE, ACCESS_UPDATE } AccessKind;

static inline const char *access_verb(AccessKind kind)
{
    return kind == ACCESS_READ ? "read" : kind == ACCESS_WRITE ? "write" : "atomic update";
}

/* What the lanes of one instruction do to memory. */
typedef struct {
    Warp *warp;
    const Instruction *instruction;
    Region *region; /* NULL for shared memory */
    uint32_t size;
    AccessKind kind;
    Block *owner; /* of the shared memory */
    bool strong;
    bool unchanged; /* a write of the bytes that are there already */
} Touch;

/* Returns false after faulting the block. `offset` is in the region, or in shared memory. */
bool observe_access(const Touch *touch, unsigned lane, uint64_t offset);

/* The same for a plain read by each active lane. */
bool observe_reads(const Touch *touch, const uint32_t offsets[WARP_LANES]);

/* For a plain write by each active lane. False if it must be announced lane by lane instead. */
bool observe_plain_writes(const Touch *touch, const uint32_t offsets[WARP_LANES]);

/* Something that is harmless so far, but seldom meant. Only the first is kept. */
void observe_oddity(const Warp *warp, const Instruction *instruction, const char *what);

/* Runs a group as warp_run would, with data flow followed and lines counted. */
const Instruction *observe_instructions(Warp *warp, const Instruction *at);

void observer_end_launch(Observer *observer, const Program *program);
void observe_block_start(Block *block);
void observe_block_destroy(Block *block);

/* The masks have a bit for each warp: all that arrived, and those of them that waited. */
void observe_barrier(Block *block, uint32_t arrived, uint32_t waited);

/* A warp arrives at a barrier without waiting. */
void observe_barrier_arrival(Warp *warp);
void observe_warp_sync(Warp *warp, LaneMask lanes);
void observe_fence(Warp *warp, bool block_scope);

#endif
