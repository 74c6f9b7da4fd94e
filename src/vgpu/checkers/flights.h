/*
 * A copy owns its bytes of shared memory from its issue until a thread waits for it. The race
 * checker sees only those two ends, and a barrier orders an access in between with both. So this
 * one marks the words that copies in flight are to write or to read.
 *
 * To change a marked word is a fault. To read one that is still to be written is a warning: the
 * value is garbage, which shows in the results unless the kernel throws it away. But to read
 * one copy's bytes while another is on its way there is a fault, since here they would look right.
 */
#ifndef KERNVET_VGPU_CHECKERS_FLIGHTS_H
#define KERNVET_VGPU_CHECKERS_FLIGHTS_H

#include "vgpu/exec/events.h"

struct Flights {
    size_t marked;   /* how many of the words are */
    uint8_t marks[]; /* for each word of shared memory */
};

void flights_block_start(Block *block);

static inline bool flights_are_on(const Block *block)
{
    return block->flights && block->flights->marked;
}

bool flights_meet(const Touch *touch, LaneMask lanes, const uint32_t *offsets);
void flights_note_copy(const Touch *touch, LaneMask lanes, const uint32_t *offsets);

/* False if the touch meets a copy in flight. */
static inline bool flights_let_pass(const Touch *touch, LaneMask lanes, const uint32_t *offsets)
{
    return touch->region || !flights_are_on(touch->owner) || !flights_meet(touch, lanes, offsets);
}

/* Copies are counted, so this must hear of each touch just once. */
static inline void flights_note(const Touch *touch, LaneMask lanes, const uint32_t *offsets)
{
    if (!touch->region && (touch->instruction->effects & EFFECT_LANDS_LATE)) {
        flights_note_copy(touch, lanes, offsets);
    }
}

/* For an access that was not let pass. False after faulting the block. */
bool flights_report(const Touch *touch, LaneMask lanes, const uint32_t *offsets);

#endif
