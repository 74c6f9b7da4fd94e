/*
 * The events that the executor announces when a launch is observed. Observed launches run on one
 * host thread, so the checkers need no locks, and one counter gives every event its time.
 */
#ifndef KERNVET_VGPU_CHECKERS_OBSERVER_H
#define KERNVET_VGPU_CHECKERS_OBSERVER_H

#include "vgpu/exec/warp.h"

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

/* Runs a launch as launch_run does, and under the checkers if it has an observer. */
void observe_launch(Launch *launch);

/* Returns false after faulting the block. `offset` is in the region, or in shared memory. */
bool observe_access(const Touch *touch, unsigned lane, uint64_t offset);

/* The same for a plain read by each active lane. */
bool observe_reads(const Touch *touch, const uint32_t offsets[WARP_LANES]);

/* For a plain write by each active lane. False if it must be announced lane by lane instead. */
bool observe_plain_writes(const Touch *touch, const uint32_t offsets[WARP_LANES]);

/* A lane's access to its local memory, at an address within it. */
void observe_local_access(const Touch *touch, unsigned lane, uint64_t address);

/*
 * An asynchronous operation may read at any time from its issue to its completion. It moves its
 * data at one end of that time, and this announces the read at the other.
 */
bool observe_possible_read(const Touch *touch, unsigned lane, uint64_t offset);

/* A read through the async proxy is being issued; see proxy.h. */
bool observe_proxy_read(const Touch *touch, unsigned lane, uint64_t offset);

/* Triton's compiler emits a few things that the ISA forbids, where its user has no say. */
bool comes_from_triton(const Program *program, const Instruction *instruction);

/* Something that is harmless so far, but seldom meant. Only the first is kept. */
void observe_oddity(const Warp *warp, const Instruction *instruction, const char *what);

/* Runs a group as warp_run would, and announces each instruction. */
const Instruction *observe_instructions(Warp *warp, const Instruction *at);

void observer_end_launch(Observer *observer, const Program *program);
void observe_block_start(Block *block);

/* Each of its warps has had a turn. May fault the block. */
void observe_round(Block *block);
void observe_block_destroy(Block *block);

/*
 * The masks have a bit for each warp: those that the barrier counts, and of them those that waited
 * and those that arrived without waiting. The rest of them have ended.
 */
void observe_barrier(Block *block, uint32_t counted, uint32_t waited, uint32_t passed);

/* A warp arrives at a barrier without waiting. */
void observe_barrier_arrival(Warp *warp);
void observe_warp_sync(Warp *warp, LaneMask lanes);

/* A shuffle or a vote, which orders its lanes though the PTX model does not promise that. */
void observe_exchange(Warp *warp, LaneMask lanes);
void observe_fence(Warp *warp, bool block_scope);
void observe_acquiring_fence(Warp *warp);

/* fence.proxy.async, for the instruction's space; a generic one stands for both. */
void observe_proxy_fence(Warp *warp, const Instruction *instruction);

/* griddepcontrol.wait, and griddepcontrol.launch_dependents */
void observe_dependency_wait(Warp *warp, const Instruction *instruction);
void observe_dependency_trigger(Warp *warp);

#endif
