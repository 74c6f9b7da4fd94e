/*
 * A batch verifies many candidates, and can be killed and started again without losing or repeating
 * work. It reads jobs from a manifest (manifest.h), hands each to an executor, which runs `kernvet
 * verify` on this machine or on a cluster (executor.h), and appends each result to the ledger
 * (ledger.h). A job that has a line there is not run again, unless its files or flags have changed
 * (fingerprint.h).
 *
 * A job runs in up to two stages. The gate, which is every check but timing, runs on all cores at
 * once. Timing needs a quiet device, so the jobs that pass the gate wait, and are then timed one to
 * a device. schedule.c keeps that order.
 */
#ifndef KERNVET_TOOLS_BATCH_BATCH_H
#define KERNVET_TOOLS_BATCH_BATCH_H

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
