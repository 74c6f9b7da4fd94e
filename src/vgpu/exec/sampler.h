/*
 * Runs as much of each launch as a call's effort allows: the grid's corners, a secret draw of
 * blocks with their neighbours, and all the rest if that is cheap. It follows what those blocks
 * load and store, to know which bytes are computed (memory/computed.h) and to estimate the whole
 * launch. Effort is counted in warp instructions, so the seed alone decides what runs.
 */
#ifndef KERNVET_VGPU_EXEC_SAMPLER_H
#define KERNVET_VGPU_EXEC_SAMPLER_H

#include "vgpu/exec/cluster.h"

Sampler *sampler_create(Memory *memory);
void sampler_destroy(Sampler *sampler);

/* Starts a call's report anew. Launches with grids of one size draw the same blocks from `key`. */
void sampler_begin_call(Sampler *sampler, uint64_t effort, uint64_t key);
SampleReport *sampler_report(Sampler *sampler);

/* Around everything that runs a launch. A block that is cut short leaves no fault. */
void sampler_begin_launch(Sampler *sampler, Launch *launch);
void sampler_end_launch(Sampler *sampler, Launch *launch);

/*
 * For the profiler, which wants a fair sample and not a searching one, of every launch however many
 * came before. The launch that has begun runs these blocks in place of a draw: the first `needed`
 * for certain, and then as many as are cheap.
 */
void sampler_follow(Launch *launch, const uint64_t *numbers, size_t count, size_t needed);
uint64_t sampler_launch_key(const Sampler *sampler);

/* Whether the launch has read bytes that were not computed. */
bool sampler_has_guessed(const Sampler *sampler);

/* For sequence.c. A checker may run the launch again, and then gets the same blocks. */
void sampler_rewind(Sampler *sampler);
bool sampler_next(Sampler *sampler, uint64_t *number);

/* cluster_run, with what it does accounted for. */
BlockState sampler_run(Sampler *sampler, Cluster *cluster, Finding *fault);

/* Each of the lanes accesses `size` bytes of a region, at its offset from `address`. */
void sampler_access(Warp *warp, Region *region, uint64_t address, const uint32_t *offsets,
                    LaneMask lanes, uint32_t size, bool loads, bool stores);

#endif
