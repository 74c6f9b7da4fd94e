/* The `coverage` member of the JSON result. */
#ifndef KERNVET_TOOLS_REPORT_COVERAGE_H
#define KERNVET_TOOLS_REPORT_COVERAGE_H

#include "judge/result/coverage.h"

#include <jansson.h>

/* A new reference. */
json_t *coverage_json(const Coverage *coverage);

#endif
