/* The order of a batch's work: the gate on all cores, then timing for those that survive it. */
#ifndef KERNVET_TOOLS_BATCH_SCHEDULE_H
#define KERNVET_TOOLS_BATCH_SCHEDULE_H

#include "tools/batch/executor.h"
#include "tools/batch/ledger.h"
#include "tools/batch/manifest.h"

typedef struct {
    Manifest *manifest;
    Ledger *ledger;
    Executor *executor;
    Words flags; /* for every job; its own come after them, and win */
    /* Is called often, with how many of this run's jobs are done. False stops the batch. */
    bool (*progress)(void *context, size_t done, size_t total);
    void *context;
} Batch;

/* True once every job has its line. */
bool batch_run(const Batch *batch, Error *error);

#endif
