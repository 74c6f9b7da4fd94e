/* Counts for each source line, to help someone tune. They are counts, and never a time. */
#ifndef KERNVET_VGPU_CHECKERS_PROFILE_H
#define KERNVET_VGPU_CHECKERS_PROFILE_H

#include "vgpu/exec/events.h"

enum { MAX_REQUEST_UNITS = 1024 };

/* Starts as all zeros. */
typedef struct {
    LineCounts *instructions; /* of the running launch */
    LineCounts lines[MAX_LINES];
    size_t line_count;
    /* The instruction being run: the counts before it, and the sectors and shared words it touches.
     */
    Counts before;
    uint64_t sectors[MAX_REQUEST_UNITS];
    size_t sector_count;
    uint64_t words[MAX_REQUEST_UNITS];
    size_t word_count;
} Profile;

void profile_before(Profile *profile, const Warp *warp);
void profile_access(Profile *profile, const Touch *touch, LaneMask lanes, const uint32_t *offsets);

/* `group` was running, and `lanes` of it passed the guard. */
void profile_after(Profile *profile, const Warp *warp, const Instruction *instruction,
                   LaneMask group, LaneMask lanes);

/* Adds the launch's instructions to their lines. */
void profile_end_launch(Profile *profile, const Program *program);

#endif
