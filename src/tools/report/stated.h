/* How the stated shapes were checked, in the same words wherever a result is shown. */
#ifndef KERNVET_TOOLS_REPORT_STATED_H
#define KERNVET_TOOLS_REPORT_STATED_H

#include "judge/result/result.h"

#include <jansson.h>

/* "a sample of the values was checked at the stated shape" */
const char *reach_words(ShapeReach reach);

/* Of the shape that was checked least. False for a stored result that has no `stated_shapes`. */
bool stated_least_reach(const json_t *result, ShapeReach *least);

/* For the end of a verdict's line: "; stated shape: sampled", or "" if every one ran whole. */
const char *stated_remark(Arena *arena, const json_t *result);

/* A line for each stated shape of an acceptance, with no newline at the end; or "". */
const char *stated_lines(Arena *arena, const json_t *result);

/* Whether `axes` are those of a stated shape. */
bool stated_has_shape(const json_t *result, const json_t *axes);

/* Whether the whole gate ran, and only a shape that it could not reach keeps it from accepting. */
bool stated_is_all_that_lacks(const json_t *result);

#endif
