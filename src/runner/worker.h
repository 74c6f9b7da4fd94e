/* A worker's process, from the judge's side. Nothing that it says is trusted. */
#ifndef KERNVET_RUNNER_WORKER_H
#define KERNVET_RUNNER_WORKER_H

#include "problem/recipe.h"
#include "runner/toolchain.h"
#include "runner/virtual.h"
#include "worker/wire.h"

/* What its next reply answers, and so which errors it can honestly hold. */
typedef enum { STAGE_OPENING, STAGE_LOADING, STAGE_SERVING } WorkerStage;

/* All zeros is one that was never started. */
typedef struct {
    Process process;
    int channel;
    int exchange;
    bool timed_out;
    WorkerStage stage;
    char *scratch;
    /* What it holds is measured now and then, while we wait for it. */
    int device_file;    /* the virtual GPU's, or -1 */
    uint64_t allowance; /* in bytes, beside the exchange file; 0 for no limit */
    uint64_t exchange_bytes;
    double next_measurement;
} WorkerProcess;

/*
 * Starts it in the sandbox, and waits until it has opened the device: a failure up to there is not
 * the library's. `gpu` is NULL unless the target is virtual.
 */
bool worker_start(WorkerProcess *worker, const Target *target, const VirtualGpu *gpu,
                  const char *library, const char *entry, const Recipe *recipe, size_t memory_limit,
                  Error *error);
void worker_stop(WorkerProcess *worker);

/* Awaits the reply to the loading, or to a request. Death and silence become errors in it. */
bool worker_await(WorkerProcess *worker, double timeout, WorkerReply *reply);
void worker_send(WorkerProcess *worker, const WorkerRequest *request);

/* Settles DEVICE_AUTO for a language, and fills in the device's name and architecture. */
bool target_resolve(Target *target, Language language, Error *error);

#endif
