/* The registers of a warp while a segment is being made: the value that each has by then. */
#ifndef KERNVET_VGPU_NATIVE_FRAME_H
#define KERNVET_VGPU_NATIVE_FRAME_H

#include "vgpu/native/bet.h"

typedef struct {
    Slot slot;
    Held before; /* what the frame holds, if that was read */
    Held now;
    Bet *bet;
    bool is_changed;
    bool has_ended;
} Binding;

/* Starts with no bindings, which then belong to the graph's arena. */
typedef struct {
    const Warp *warp; /* which runs each instruction just after it is taken */
    const bool *uniform_slots;
    Graph *graph;
    Binding *bindings;
    size_t count;
} Frame;

/* By SLOT_GRANULE, those that are known to hold one value in all lanes, once the prologue has run.
 */
const bool *frame_find_uniform_slots(Arena *arena, const Program *program);

Held frame_read(Frame *frame, Slot slot);
Bet *frame_bet(Frame *frame, Slot slot);
void frame_write(Frame *frame, Slot slot, Held value, Bet *bet);

/* All zeros if a predicate holds in the whole warp. 0 if the segment has changed that predicate. */
Value frame_test_guard(Frame *frame, Slot guard);

/* Forgets the registers that the instruction is the last to use. */
void frame_pass(Frame *frame, const Instruction *instruction);

static inline bool binding_must_be_written(const Binding *binding)
{
    return binding->is_changed && !binding->has_ended;
}

/* Where a half of a register lies. */
Place frame_place(Slot slot, int half);

#endif
