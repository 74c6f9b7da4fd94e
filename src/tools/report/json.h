/* A result as JSON. docs/results.md describes the fields. */
#ifndef KERNVET_TOOLS_REPORT_JSON_H
#define KERNVET_TOOLS_REPORT_JSON_H

#include "judge/result/result.h"

#include <jansson.h>

/* How verify was called, so that it can be called again. */
typedef struct {
    const char *candidate;
    const char *folder;
    Words arguments;
} Invocation;

/* The caller frees these. NULL when out of memory. */
char *report_json(const Problem *problem, const Invocation *invocation, const Result *result);
char *report_lint_json(const Problem *problem, const Result *result);

/* Any tree in the same layout. Frees the tree; the caller frees the text. */
char *report_dump(json_t *root);

#endif
