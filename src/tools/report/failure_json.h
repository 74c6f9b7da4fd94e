/* The parts of a failure that let a report be drawn from the JSON alone. */
#ifndef KERNVET_TOOLS_REPORT_FAILURE_JSON_H
#define KERNVET_TOOLS_REPORT_FAILURE_JSON_H

#include "judge/result/result.h"

#include <jansson.h>

/* Adds `map`, `first_map` and `excerpt` to `failure`, as far as they are known. */
void failure_json_illustrate(json_t *failure, const char *candidate, const Result *result);

#endif
