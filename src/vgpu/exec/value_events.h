/*
 * Two more events (events.h), for the few instructions that do not leave in memory the values that
 * they were given. Their accesses are announced as any others are; these say what the bytes hold.
 */
#ifndef KERNVET_VGPU_EXEC_VALUE_EVENTS_H
#define KERNVET_VGPU_EXEC_VALUE_EVENTS_H

#include "vgpu/exec/events.h"

/* The write just announced leaves garbage, as if nothing had written there. For access_announce. */
bool observe_garbage(const Touch *touch, unsigned lane);

/* A copy rounds what it has read to tf32, and is about to write it. */
void observe_tf32_copy(const Warp *warp, const Instruction *instruction);

#endif
