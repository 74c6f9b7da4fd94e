/* The results file: a line for each job, exactly once, however often the batch is killed. */
#ifndef KERNVET_BATCH_LEDGER_H
#define KERNVET_BATCH_LEDGER_H

#include "base/error.h"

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
    json_t *rejected;  /* counts by failing check */
    json_t *undecided; /* and by cause */
} Tally;

/* Starts as all zeros. */
typedef struct {
    const char *path;
    int file;
    json_t *done; /* ids */
    Tally tally;
} Ledger;

/* Locks the file and reads what it has. Close it whether or not this succeeds. */
bool ledger_open(Ledger *ledger, const char *path, Error *error);
bool ledger_add(Ledger *ledger, json_t *id, json_t *result, Error *error);
void ledger_close(Ledger *ledger);

#endif
