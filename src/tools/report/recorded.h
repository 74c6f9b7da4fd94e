/* What `replay` needs of a result that was written as JSON. */
#ifndef KERNVET_TOOLS_REPORT_RECORDED_H
#define KERNVET_TOOLS_REPORT_RECORDED_H

#include "judge/result/result.h"

/* Its strings live in the arena, and are empty where the result has none. */
typedef struct {
    const char *folder;
    Words arguments; /* of verify, without the seed and the places to write to */
    const char *seed;
    int draws; /* the DRAWS_VERSION that the seed was for */
    Plan plan;
    const char *failed_check;
    const char *inputs_hash;
    const char *source_hash;
    const char *problem_hash;
    const char *reference_hash;
    const char *compiler;
    const char *version;
} Recorded;

bool recorded_read(Arena *arena, const char *path, Recorded *recorded, Error *error);

/* Whether an argument of verify is left out of a record, with its value: it changes nothing that is
 * tried. */
bool is_unrecorded_flag(const char *argument);

#endif
