/*
 * Bets on how a register's lanes are spread. Addresses are mostly sums of a few registers, whose
 * lanes lie at the same distances from each other in every warp. Where those distances are as they
 * were seen, so are the address's, and it is enough to compute it and check it for one lane.
 */
#ifndef KERNVET_VGPU_NATIVE_BET_H
#define KERNVET_VGPU_NATIVE_BET_H

#include "vgpu/exec/warp.h"
#include "vgpu/native/lower.h"

/* Belongs to the graph's arena. NULL stands for a register about which nothing can be said. */
typedef struct Bet Bet;

/* For a register as it is before a segment, which is how the warp has it now. */
Bet *bet_on_register(Graph *graph, const Warp *warp, Slot slot);

/* For what is certain to be the same in every lane. A literal is so in every warp too. */
Bet *bet_on_uniform(Graph *graph, bool is_literal);

/* For the result of an instruction that the warp is about to run, from its sources'. */
Bet *bet_on_result(Graph *graph, const Warp *warp, const Instruction *instruction, const Held *in,
                   Bet *const *bets);

/*
 * Adds a bet's tests to `losses`, which may be 0, and is then all zeros only if every bet holds.
 * That value looks at the whole warp, and is to be computed for its first part.
 */
Value bet_test(Graph *graph, Bet *bet, Value losses);

Value add_losses(Graph *graph, Value losses, Value more);

#endif
