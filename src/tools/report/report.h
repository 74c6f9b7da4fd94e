/*
 * The judge returns a Result, which is plain data. This folder turns it into something to read, and
 * changes no verdict.
 *
 * There are two steps. While the Result is in memory, terminal.h shows it to a person, and this
 * header writes it as JSON. That JSON is the only form that is stored, so everything else starts
 * from it, perhaps long after and on another machine: the HTML page, JUnit and SARIF (documents.h),
 * other benchmarks' formats (export.h), and a replay (recorded.h). These read it through fields.h,
 * which takes nothing in it on trust. Fields may be added to schema 1, so a reader must allow for
 * one that is absent.
 */
#ifndef KERNVET_TOOLS_REPORT_REPORT_H
#define KERNVET_TOOLS_REPORT_REPORT_H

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

/* Null for no shape. */
json_t *axes_json(const Problem *problem, const Shape *shape);

/* Any tree in the same layout. Frees the tree; the caller frees the text. */
char *report_dump(json_t *root);

#endif
