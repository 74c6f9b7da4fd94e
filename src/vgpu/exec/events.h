/*
 * All that running code tells the checkers. A handler announces an event only if its launch has an
 * observer, and that test is all that an unchecked launch pays. checkers/ defines these functions.
 * An observer belongs to one host thread, so it needs no locks, and one counter gives each of its
 * events a time.
 */
#ifndef KERNVET_VGPU_EXEC_EVENTS_H
#define KERNVET_VGPU_EXEC_EVENTS_H

#include "vgpu/exec/tensor_memory.h"

typedef enum { ACCESS_READ, ACCESS_WRITE, ACCESS_UPDATE } AccessKind;

static inline const char *access_verb(AccessKind kind)
{
    static const char *const verbs[] = {"read", "write", "atomic update"};
    return verbs[kind];
}

/* What the lanes of one instruction do to memory. */
typedef struct {
    Warp *warp;
    const Instruction *instruction;
    Region *region; /* of global memory; else NULL */
    Block *owner;   /* of shared memory */
    uint64_t base;  /* an offset in the region, or else in the space */
    PtxSpace space; /* never generic */
    AccessKind kind;
    uint32_t size;
    bool strong;
    bool unchanged;     /* a write of the bytes that are there already */
    bool is_contiguous; /* if known: all lanes are active, and each follows the one before */
} Touch;

/* One lane's access, at the touch's base. Returns false after faulting the block. */
bool observe_access(const Touch *touch, unsigned lane);

/* The same for a plain read by each active lane, at its offset from an aligned base. */
bool observe_reads(const Touch *touch, const uint32_t offsets[WARP_LANES]);

/* For a plain write by each active lane. False if it must be announced lane by lane instead. */
bool observe_plain_writes(const Touch *touch, const uint32_t offsets[WARP_LANES]);

/*
 * An asynchronous operation may read at any time from its issue to its completion. It moves its
 * data at one end of that time, and this announces the read at the other.
 */
bool observe_possible_read(const Touch *touch, unsigned lane);

/* The same for each active lane, in shared memory. */
bool observe_possible_reads(const Touch *touch, const uint32_t offsets[WARP_LANES]);

/* A read through the async proxy is being issued; see checkers/proxy.h. */
bool observe_proxy_read(const Touch *touch, unsigned lane);

/* The same at each active lane's offset in shared memory, for a warp whose lanes are in step. */
bool observe_proxy_reads(const Touch *touch, const uint32_t offsets[WARP_LANES]);

/*
 * observe_reads and then that, for shared memory that another warp will announce again on this
 * one's behalf when the reading ends. So they are checked against earlier writes, but need no
 * record.
 */
bool observe_repeated_reads(const Touch *touch, const uint32_t offsets[WARP_LANES]);

/* Something that is harmless so far, but seldom meant. Only the first is kept. */
void observe_oddity(const Warp *warp, const Instruction *instruction, const char *what);

/* Something that works on GPUs, but lacks what the PTX ISA asks for: a warning, and unchecked. */
void observer_doubt(const Warp *warp, const Instruction *instruction, const char *what);

/* Runs a group as warp_run would, and announces each instruction. */
const Instruction *observe_instructions(Warp *warp, const Instruction *at);

/* For a screened launch: an observer for one more host thread, which lasts as long as this one. */
Observer *observe_new_host_thread(const Observer *observer);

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

/* The halves of fence.proxy.tensormap::generic; see checkers/tensor_maps.h. */
void observe_map_release(Warp *warp, const Instruction *instruction);
void observe_map_acquire(Warp *warp, const Instruction *instruction, LaneMask lanes,
                         uint64_t address);

/* tensormap.cp_fenceproxy has just written a map. */
void observe_map_publication(Warp *warp, const Instruction *instruction, uint64_t address);

/* A copy has just read its tensor map from global memory. False after faulting the block. */
bool observe_map_use(const Touch *touch, unsigned lane);

/* griddepcontrol.wait, and griddepcontrol.launch_dependents */
void observe_dependency_wait(Warp *warp, const Instruction *instruction);
void observe_dependency_trigger(Warp *warp);

/* A warp publishes what its last fence covered at a place that is not memory, or learns it there.
 */
void observe_signal(Warp *warp, const void *place);
void observe_signal_seen(Warp *warp, const void *place);

/* What a fence published; see checkers/order.h. Only the checkers look into it. */
typedef struct Knowledge Knowledge;

/* tcgen05.commit. Returns what its arrival will publish, with observe_signal_of. */
const Knowledge *observe_commit(Warp *warp);
void observe_signal_of(Warp *warp, const void *place, const Knowledge *knowledge);

/* From now on a place has what another has, or nothing if that is NULL. */
void observe_signal_copied(Warp *warp, const void *place, const void *other);

/* mbarrier.init, and the fence that is promised to publish only that. */
void observe_barrier_init(Warp *warp, const Instruction *instruction);
void observe_init_fence(Warp *warp);

/* What a relaxed arrival does in place of a fence: it publishes as much, but promises nothing. */
void observe_relaxed_fence(Warp *warp);

/* An arrival at the cluster's barrier, with the fence that it implies. */
void observe_cluster_arrival(Warp *warp, bool releases);

/* The write just announced leaves garbage, as if nothing had written there. For access_announce. */
bool observe_garbage(const Touch *touch, unsigned lane);

/* A copy rounds what it has read to tf32, and is about to write it. */
void observe_tf32_copy(const Warp *warp, const Instruction *instruction);

/* What a tcgen05 instruction does to tensor memory. To free it is to write it. */
typedef struct {
    Warp *warp;
    const Instruction *instruction;
    Block *owner;
    TensorArea area;
    AccessKind kind;
    unsigned lane;
} TensorTouch;

/* As the instruction is issued. False after faulting the block. */
bool observe_tensor_access(const TensorTouch *touch);

/* tcgen05.wait or tcgen05.fence */
void observe_tensor_order(Warp *warp, const Instruction *instruction);

/* An instruction that link/in_flight.h watches is about to run. False after faulting the block. */
bool observe_watched(Warp *warp, const Instruction *instruction);

/* Any wgmma instruction, once the warp has gathered at it. False after faulting the block. */
bool observe_wgmma(Warp *warp, const Instruction *instruction);

#endif
