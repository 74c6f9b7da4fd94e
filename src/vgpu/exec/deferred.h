/*
 * Operations that go on after their instruction: cp.async, bulk copies, wgmma and tcgen05. Each
 * waits in a queue, and completes as late as the rules allow, when a thread waits for its group or
 * its mbarrier. So a missing wait gives a wrong value or a race, however early or late the others
 * are.
 *
 * An operation is a struct that begins with a Deferred, whose function completes it.
 */
#ifndef KERNVET_VGPU_EXEC_DEFERRED_H
#define KERNVET_VGPU_EXEC_DEFERRED_H

#include "vgpu/exec/warp.h"

/* Each thread commits and awaits the groups of each kind separately. */
typedef enum { DEFERRED_COPY, DEFERRED_BULK_STORE, DEFERRED_PRODUCT, DEFERRED_KINDS } DeferredKind;

typedef struct Deferred Deferred;

struct Deferred {
    /* On behalf of a lane that waits for it. False after faulting the block. */
    bool (*complete)(Warp *warp, unsigned lane, const Deferred *operation);
    const Instruction *instruction;
    /* The queue fills in the rest. */
    LaneMask lanes;      /* whose group it is in; while it completes, those that wait for it */
    uint32_t awaited_by; /* the number of its group, or the address of its mbarrier */
    uint16_t size;
    uint8_t kind;
};

/* These copy the operation, of `size` bytes: into the lanes' open groups, or to await an mbarrier.
 */
void deferred_add(Warp *warp, LaneMask lanes, DeferredKind kind, Deferred *operation, size_t size);
void deferred_add_at_barrier(Block *block, uint32_t barrier, Deferred *operation, size_t size);

/*
 * A block's tensor core works through its operations in order. One that arrives at an mbarrier has
 * that address, with its tag, as `barrier`; the others have 0, and complete with the next arrival.
 */
void deferred_add_in_order(Block *block, uint32_t barrier, Deferred *operation, size_t size);

/* Closes the open group of each of the lanes. */
void deferred_commit(Warp *warp, LaneMask lanes, DeferredKind kind);

/* A value of `groups_left` that takes the open group too. */
enum { DEFERRED_ALL = -1 };

/* Completes the lanes' operations, but for their last groups. False after a fault. */
bool deferred_wait(Warp *warp, LaneMask lanes, DeferredKind kind, int64_t groups_left);

/*
 * Completes the next operation that reports to an mbarrier of the warp's block, whose address has
 * its tag. False if there is none, and after a fault.
 */
bool deferred_advance_barrier(Warp *warp, unsigned lane, uint32_t barrier);

/* The oldest copy that reports to an mbarrier of the block and has not landed, or NULL. */
const Deferred *deferred_at_barrier(const Block *block, uint32_t barrier);

/* The oldest that one of the lanes has not waited for, or NULL. */
const Deferred *deferred_pending(const Warp *warp, LaneMask lanes, DeferredKind kind);

void deferred_free(Block *block);

/* Handlers for commit_group and wait_group. */
const Instruction *run_commit_group(Warp *warp, const Instruction *instruction);
const Instruction *run_wait_group(Warp *warp, const Instruction *instruction);

#endif
