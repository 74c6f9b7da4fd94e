/*
 * Which blocks of a launch run, and in what order. Nothing else chooses a block: schedule.c takes
 * them from here. A cluster starts as a whole, so in a launch that has clusters these are their
 * numbers.
 */
#ifndef KERNVET_VGPU_EXEC_SEQUENCE_H
#define KERNVET_VGPU_EXEC_SEQUENCE_H

#include "vgpu/exec/launch.h"

/*
 * A seeded order of the blocks that needs no table. Neighbouring blocks share data, so they stay
 * together in runs; the runs are permuted by an affine map, and each goes up or down.
 */
typedef struct {
    uint64_t blocks;
    uint64_t run_length;
    uint64_t runs;
    uint64_t stride; /* coprime to `runs` */
    uint64_t shift;
} Sequence;

Sequence sequence_create(const Launch *launch);

/* Only cut into runs, for blocks whose order is known already. */
Sequence sequence_in_runs(uint64_t blocks);

/* The block at a position below runs * run_length. A number beyond the grid means none. */
uint64_t sequence_block(const Sequence *sequence, uint64_t position);

enum { CORNERS = 6 };

/* A walk through a sequence, for blocks that may wait for each other. */
typedef struct Walk {
    Sampler *sampler; /* that chooses instead, or NULL */
    Sequence sequence;
    uint64_t position;
    uint8_t *started; /* a bit for each block */
    bool in_order;
    bool owns_started;
    Portion *first;            /* NULL unless this is a launch's first portion, which begins with */
    uint64_t corners[CORNERS]; /* neighbours along each axis, and the ragged end */
    size_t corner_count;
} Walk;

/* False without memory. */
bool walk_begin(Walk *walk, const Launch *launch);
void walk_end(Walk *walk);

/* False when every block has been started. */
bool walk_next(Walk *walk, uint64_t *number);

/* Whether a first portion is to start no more blocks than it must. */
bool walk_has_had_enough(const Walk *walk);

/* From now on, the blocks that have not started come by rising number. */
void walk_in_order(Walk *walk);

#endif
