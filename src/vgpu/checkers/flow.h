/*
 * Data flow: beside every value goes a Taint, which says what it was computed from. It passes
 * through arithmetic, memory, addresses and predicates.
 */
#ifndef KERNVET_VGPU_CHECKERS_FLOW_H
#define KERNVET_VGPU_CHECKERS_FLOW_H

#include "vgpu/checkers/taints.h"
#include "vgpu/exec/events.h"

/* The instruction is about to run for `lanes`, or has just run. */
void flow_before(Warp *warp, const Instruction *instruction, LaneMask lanes);
void flow_after(Warp *warp, const Instruction *instruction, LaneMask lanes);

/* What an access during it does. `offsets` has one for each of `lanes`. */
void flow_access(const Touch *touch, LaneMask lanes, const uint32_t *offsets);

/* The bytes of one lane's touch become as if nothing had written them. */
void flow_unset_bytes(const Touch *touch);

/* What the running instruction carries from one memory to another is rounded to tf32. */
void flow_carry_as_tf32(const Warp *warp, const Instruction *instruction);

void flow_local_access(const Touch *touch, unsigned lane);

/* Whether it is in the kernel's own frame. If it is further in, initialisation is unchecked. */
bool flow_follows_local(const Touch *touch);

static inline uint32_t kernel_frame_bytes(const Program *program)
{
    return program->routines[program->kernel->index]->frame_bytes;
}

/* The running instruction, which moves a tile, gives these lanes what nothing has written. */
void flow_unset_results(Warp *warp, LaneMask lanes);

/* Keeps "WHAT depends on memory that was never written", unless there is such a finding. */
void flow_report_unset(const Warp *warp, const Instruction *instruction, const char *what);

void flow_block_start(Block *block);
void flow_block_destroy(Block *block);

/* A copy or memset. `from_address` is 0 for values from the host, and `to_address` for the reverse.
 */
void flow_transfer(Observer *observer, uint64_t to_address, uint64_t from_address, uint64_t size);

/* Unless the region is too large to follow; see ledger_follows. */
void flow_fill(const Ledger *ledger, const Region *region, uint64_t offset, uint64_t size,
               Taint taint);

#endif
