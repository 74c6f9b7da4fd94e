/* A result as JSON. docs/results.md describes the fields. */
#ifndef KERNVET_REPORT_JSON_H
#define KERNVET_REPORT_JSON_H

#include "judge/result.h"

/* The caller frees the text, which ends with a newline. NULL when out of memory. */
char *report_json(const Problem *problem, const char *candidate, const Result *result);

#endif
