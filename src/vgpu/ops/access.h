/* The one way from a lane's address to host memory: checked, counted and announced. */
#ifndef KERNVET_VGPU_OPS_ACCESS_H
#define KERNVET_VGPU_OPS_ACCESS_H

#include "vgpu/exec/events.h"

typedef struct {
    PtxSpace space;
    uint64_t address;
    uint32_t size;
    uint32_t alignment;
    AccessKind kind;
    const void *new_bytes; /* what a write will leave there, if that is known */
} LaneAccess;

/* NULL after a fault. A generic `space` becomes the one that the address is in. */
char *access_resolve(Warp *warp, const Instruction *instruction, unsigned lane, LaneAccess *access);

/* The same for a strong access, whatever the instruction's own flags. */
char *access_resolve_strong(Warp *warp, const Instruction *instruction, unsigned lane,
                            LaneAccess *access);

/*
 * Where an access in global or shared memory would go, with no fault and no event. NULL if it is
 * out of bounds, or in another space. It changes `access` as access_resolve does.
 */
char *access_find(Warp *warp, const Instruction *instruction, LaneAccess *access, Touch *touch);

typedef bool (*ReadEvent)(const Touch *touch, unsigned lane);

/*
 * Tells the checkers, if there are any, of a read of global or shared memory that moves no data.
 * A bad address is left for the real access to report. False after a fault.
 */
bool access_announce(Warp *warp, const Instruction *instruction, unsigned lane,
                     const LaneAccess *access, ReadEvent event);

/* Of an instruction's main address. */
static inline uint64_t lane_address(const Warp *warp, const Instruction *instruction, unsigned lane)
{
    uint64_t address =
        lane_read(warp, instruction->in[0], lane) + (uint64_t)instruction->displacement;
    return instruction->space == SPACE_SHARED ? (uint32_t)address : address;
}

/* The variable that a shared address is in or just after; NULL beyond them all. */
static inline const SharedVariable *shared_variable(const Block *block, uint64_t address)
{
    return address < block->shared_bytes ? &block->granules[address / SHARED_GRANULE] : NULL;
}

/* For messages: a declared variable's name is one word, and does not say what it is. */
static inline const char *shared_prefix(const SharedVariable *variable)
{
    return variable && !strchr(variable->name, ' ') ? "shared " : "";
}

static inline void note_store(Region *region, const Instruction *instruction)
{
    /* Reading first keeps the cache line shared among host threads. */
    if (atomic_load_explicit(&region->last_store, memory_order_relaxed) != instruction) {
        atomic_store_explicit(&region->last_store, instruction, memory_order_relaxed);
    }
}

const Instruction *run_load(Warp *warp, const Instruction *instruction);
const Instruction *run_store(Warp *warp, const Instruction *instruction);

#endif
