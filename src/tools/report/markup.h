/* HTML and XML in memory. The only way to write a string into it escapes that string. */
#ifndef KERNVET_TOOLS_REPORT_MARKUP_H
#define KERNVET_TOOLS_REPORT_MARKUP_H

#include "base/arena.h"

#include <stdio.h>

/* Must not move while it is open. */
typedef struct {
    FILE *stream;
    char *text;
    size_t size;
    Arena arena; /* for the writer's own strings */
} Markup;

bool markup_open(Markup *markup);

/*
 * The format is markup, and each %s is text, fit for an element or an attribute in quotes. Takes
 * only %s, %d, %zu, %%, and %f and %g with a precision.
 */
void markup_add(Markup *markup, const char *format, ...) PRINTF_LIKE(2);

/* The caller frees the text. NULL when out of memory. */
char *markup_close(Markup *markup);

#endif
