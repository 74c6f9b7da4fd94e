/*
 * The profiler counts what a GPU's own would: instructions by pipe, sectors and wavefronts by
 * access, and divergence, for each launch and each line. It watches every instruction as the
 * checkers do, and changes nothing. listing.h guesses at the machine code, request.h measures an
 * access, reuse.h and chain.h note what caches and latency will depend on, and census.h chooses the
 * blocks of a sampled launch. What it all costs in time is for judge/profile to say.
 */
#ifndef KERNVET_VGPU_PROFILE_PROFILE_H
#define KERNVET_VGPU_PROFILE_PROFILE_H

#include "vgpu/exec/events.h"

typedef struct Profiler Profiler;

/* For one call. */
Profiler *profile_create(void);
void profile_destroy(Profiler *profile);

/* Around a launch, which must be stepped and on one host thread. */
void profile_begin_launch(Profiler *profile, Launch *launch);
void profile_end_launch(Profiler *profile, const Launch *launch);

void profile_block_start(Profiler *profile, const Block *block);

/* Around each instruction. `group` was running, and `lanes` of it passed the guard. */
void profile_before(Profiler *profile, const Warp *warp, const Instruction *instruction);
void profile_after(Profiler *profile, const Warp *warp, const Instruction *instruction,
                   LaneMask group, LaneMask lanes);

/* In between: each of the lanes accesses global or shared memory, at its offset from the base. */
void profile_access(Profiler *profile, const Touch *touch, LaneMask lanes, const uint32_t *offsets);

/* Work that is no kernel's. These do nothing if the profile is NULL. */
void profile_note_operator(Profiler *profile, const char *name, uint64_t flops, uint64_t bytes,
                           ProductPrecision precision);
void profile_note_copy(Profiler *profile, uint64_t bytes_read, uint64_t bytes_written);

/* Sets the report's counts of lines and of launches, which these two then list. */
void profile_report(const Profiler *profile, DeviceReport *report);
const LineCounts *profile_lines(const Profiler *profile);
const LaunchCounts *profile_launches(const Profiler *profile);

#endif
