/* A verdict as a model may hear it: with no seed, and no shape but a shrunken or a stated one. */
#ifndef KERNVET_TOOLS_OPTIMIZE_FEEDBACK_H
#define KERNVET_TOOLS_OPTIMIZE_FEEDBACK_H

#include "base/arena.h"

#include <jansson.h>

const char *feedback_on_result(Arena *arena, const json_t *result);

/* A message of verify's without its sizes, which it writes as "rows=3 cols=59". */
const char *feedback_without_sizes(Arena *arena, const char *message);

#endif
