/* The results file: a line for each job, exactly once, however often the batch is killed. */
#ifndef KERNVET_TOOLS_BATCH_LEDGER_H
#define KERNVET_TOOLS_BATCH_LEDGER_H

#include "judge/result/result.h"
#include "tools/batch/job.h"

#include <jansson.h>

/* The speedups that fast_p is given for. */
#define FAST_THRESHOLDS                                                                            \
    {                                                                                              \
        1, 1.5, 2                                                                                  \
    }
enum { FAST_THRESHOLD_COUNT = 3 };

typedef struct {
    size_t lines;
    size_t accepted;
    size_t timed;
    size_t fast[FAST_THRESHOLD_COUNT];
    size_t reached[REACHED_WHOLE + 1]; /* acceptances, by their least checked stated shape */
    json_t *rejected;                  /* counts by failing check */
    json_t *undecided;                 /* and by cause */
} Tally;

/* Starts as all zeros. */
typedef struct {
    const char *path;
    int file;
    json_t *done; /* ids, each with what tells whether its line still stands */
    Tally tally;
    size_t replaced; /* lines that no longer stood for their jobs */
} Ledger;

/* Locks the file, whose path is absolute, and reads it. Close it whether or not this succeeds. */
bool ledger_open(Ledger *ledger, const char *path, Error *error);
bool ledger_add(Ledger *ledger, json_t *id, const Hash *fingerprint, json_t *result, Error *error);

/* Whether the line that has the job's id is for the job as it is now. */
bool ledger_stands_for(const Ledger *ledger, const Job *job);

/* Moves the lines of a set of ids to the end of a file whose name has this suffix. */
#define REPLACED_SUFFIX ".replaced"
bool ledger_set_aside(Ledger *ledger, const json_t *ids, Error *error);

void ledger_close(Ledger *ledger);

#endif
