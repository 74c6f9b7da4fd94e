/* What the files of `kernvet optimize` and `kernvet history` share. */
#ifndef KERNVET_TOOLS_CLI_OPTIMIZE_H
#define KERNVET_TOOLS_CLI_OPTIMIZE_H

#include "tools/cli/cli.h"
#include "tools/optimize/search.h"
#include "tools/report/terminal.h"

/* optimize_flags.c */
typedef struct {
    const char *problem;
    const char *start;
    const char *out;
    const char *unmeasured; /* or NULL */
    const char *json;
    const char *advice;
    const char *seed; /* checked to be a number; or NULL */
    int64_t resume;   /* 0 if not given */
    bool fresh;
    SearchBudget budget;
    ProposerOptions proposer;
    Words verify_flags;
    Words problem_flags; /* these two are as in a Verifier */
    Words start_flags;
} OptimizeSettings;

/* False, with the exit code, once it has printed the help or an error. */
bool optimize_read_flags(Arena *arena, char **arguments, OptimizeSettings *settings, int *code);

/* Into an int64_t, from 1 to 2^40. */
bool read_positive_count(const char *value, void *target);

/* optimize_display.c */
typedef struct {
    Terminal terminal;
    const char *stage;
    double began;
} OptimizeDisplay;

/* Makes SIGINT and SIGTERM end the watch's waits. The display must outlive the watch. */
Watch optimize_watch(OptimizeDisplay *display);

/* The signal that came, or 0. */
int optimize_interruption(void);

void optimize_clear_status(const OptimizeDisplay *display);

/* Neither a model's nor a candidate's text can steer the terminal through these. */
void print_harmless(FILE *stream, const char *text);
void print_attempt_line(FILE *stream, const RunRecord *run, size_t number);
void print_run_conclusion(FILE *stream, const RunRecord *run);

#endif
