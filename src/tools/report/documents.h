/* The results and runs that a report is made of, and the forms that it takes. */
#ifndef KERNVET_TOOLS_REPORT_DOCUMENTS_H
#define KERNVET_TOOLS_REPORT_DOCUMENTS_H

#include "base/arena.h"

#include <jansson.h>

/* A key that each document gains, with the `file` and `line` that it was read from. */
#define DOCUMENT_ORIGIN "read_from"

/*
 * Appends every result or run in a file or pipe to the array `documents`: one, an array of them, or
 * one on each line. No string value in them has a control character but newline.
 */
bool documents_read(json_t *documents, const char *path, Error *error);

bool document_is_run(const json_t *document);
bool document_is_profile(const json_t *document);

/* Those that are results, and the final result of each run. The caller releases the array. */
json_t *documents_results(const json_t *documents);

/* A copy that is safe to show, with LF for CRLF and spaces for tabs. */
char *text_for_display(Arena *arena, const char *bytes, size_t size);

/* The caller frees these. NULL when out of memory. */
char *report_junit(const json_t *results);
char *report_sarif(const json_t *results);

#endif
