/* Progress, a line for each check, and the verdict, for a person to read. */
#ifndef KERNVET_TOOLS_REPORT_TERMINAL_H
#define KERNVET_TOOLS_REPORT_TERMINAL_H

#include "judge/verify.h"
#include "tools/report/ticker.h"

#include <stdio.h>

typedef struct {
    FILE *stream;
    bool live; /* a terminal, where a line can be drawn again */
    bool colour;
    const Problem *problem;
    const char *candidate;
    const char *again;       /* the command that repeats this run */
    const char *save_folder; /* or NULL */
    bool introduced;
    /* The line of progress, which is shared with the ticker under the stream's lock. */
    CheckId check;
    unsigned cases;
    double advanced_at;
    double drawn_at;
    unsigned frame;
    Ticker ticker;
} Terminal;

Terminal terminal_open(FILE *stream);

/* End it once the verification returns, and before anything else is printed. */
Progress terminal_progress(Terminal *terminal);
void terminal_end_progress(Terminal *terminal);

void terminal_verdict(Terminal *terminal, const Result *result);
void terminal_lint_verdict(Terminal *terminal, const Result *result);

/* A table of the lines that do any work, which it sorts. Nothing if there are none. */
void terminal_counts(FILE *stream, LineCounts *lines, size_t count);

/* "FILE:LINE:COLUMN: LABEL: MESSAGE", then the line itself with a caret. */
void terminal_error(Terminal *terminal, const char *label, const Error *error);

#endif
