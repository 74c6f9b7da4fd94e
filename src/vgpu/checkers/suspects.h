/*
 * A load that races does harm only if its value is used. Compilers make many that are not: Triton
 * has every thread load a scalar that one thread stores, and a pipeline fetches a step too far.
 *
 * When the write comes second, the value's fate is already past, and following every load in case
 * it races would slow every launch. So a racing load is only noted, as a suspect, and the launch
 * goes on. If it ends with suspects, global memory is put back (undo.h) and the launch is replayed
 * under the same schedule, with just their values followed (usage.h).
 */
#ifndef KERNVET_VGPU_CHECKERS_SUSPECTS_H
#define KERNVET_VGPU_CHECKERS_SUSPECTS_H

#include "vgpu/checkers/map.h"
#include "vgpu/checkers/race.h"

/* Of one launch, and in its arena. */
typedef struct {
    Map races; /* by the load */
    const Race *first;
    Race *latest;
} Suspects;

/* Each of the block's warps has had a turn. May fault the block. */
void suspects_round(Block *block);

/* Notes the race's load, of a byte at `offset`. False if the launch cannot be replayed. */
bool suspects_add(Warp *warp, const Race *race, uint64_t offset);

/* The race, if a load of these bytes is a suspect. */
const Race *suspects_find(const Suspects *suspects, Stamp load, uint64_t offset, uint32_t size);

/* After the launch has run: each suspect becomes its fault, or a warning. */
void suspects_settle(Launch *launch);

#endif
