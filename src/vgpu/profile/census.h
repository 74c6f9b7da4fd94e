/*
 * A few blocks are to stand for a whole grid, but blocks differ: some lie on a ragged edge, some
 * have nothing to do, and a candidate might put its work in a few that a random draw would miss.
 * Nearly always a kernel tells such blocks apart by tests on their numbers. A census evaluates just
 * those tests, for every block of the grid and 32 at a time, and sorts the blocks into kinds by the
 * answers, and by the rough size of any loop's bound that is computed from the number with no test.
 * Some of each kind then run, and each counts for its own kind alone.
 */
#ifndef KERNVET_VGPU_PROFILE_CENSUS_H
#define KERNVET_VGPU_PROFILE_CENSUS_H

#include "vgpu/exec/block.h"
#include "vgpu/profile/listing.h"

/* Any further kinds count as the last. */
enum { MAX_BLOCK_KINDS = 32 };

typedef struct {
    uint64_t answers; /* a hash of them */
    double share;     /* of the grid */
    uint64_t example;
    uint64_t lot; /* the least that any of its blocks has drawn, which is the example's */
} BlockKind;

typedef struct {
    uint32_t position;
    bool is_test;
    bool is_bound; /* a loop's length is computed from its result */
} SliceStep;

/* Where blocks come in clusters, read cluster for block. */
typedef struct {
    Launch launch;
    Block *block; /* whose first warp evaluates the tests; NULL if there are none */
    SliceStep *slice;
    size_t slice_length;
    bool has_other_tests; /* of the block's number, that are not in the slice */
    BlockKind kinds[MAX_BLOCK_KINDS];
    unsigned kind_count;
} Census;

void census_take(Census *census, Arena *arena, const Launch *launch, const Listing *listing,
                 uint64_t key);
unsigned census_kind_of(Census *census, uint64_t number);
void census_free(Census *census);

/*
 * Lists the blocks to run, in order: one of each rare kind, and then secret draws, each with its
 * neighbour and its opposite. Returns how many there are; the first `needed` cover every kind.
 */
size_t census_choose(Census *census, uint64_t key, uint64_t *numbers, size_t room, size_t *needed);

/* decisions.c: the instructions that the tests on a block's number and the bounds need, in order.
 */
SliceStep *decisions_slice(Arena *arena, const Listing *listing, size_t *length);

/* Whether the block's number decides if a loop runs, or how often, in a way that the slice misses.
 */
bool decisions_follow_block(Arena *arena, const Listing *listing);

/* Whether a value from memory decides if a loop runs, or how often. */
bool decisions_follow_memory(Arena *arena, const Listing *listing);

/* Whether a thread uses what an atomic returns, and so can tell how many came before it. */
bool decisions_take_tickets(const Listing *listing);

#endif
