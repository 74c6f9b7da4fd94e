/* A worker's process, from the judge's side. Nothing that it says is trusted. */
#ifndef KERNVET_RUNNER_WORKER_H
#define KERNVET_RUNNER_WORKER_H

#include "runner/toolchain.h"
#include "runner/virtual.h"
#include "worker/wire.h"

/* All zeros is one that was never started. */
typedef struct {
    Process process;
    int channel;
    int exchange;
    bool timed_out;
} WorkerProcess;

/* `gpu` is NULL unless the target is virtual. An empty `library` only opens the device. */
bool worker_start(WorkerProcess *worker, const Target *target, const VirtualGpu *gpu,
                  const char *library, const char *entry, size_t memory_limit, Error *error);
void worker_stop(WorkerProcess *worker);

/* Awaits the reply to the start, or to a request. Death and silence become errors in it. */
bool worker_await(WorkerProcess *worker, double timeout, WorkerReply *reply);
void worker_send(WorkerProcess *worker, const WorkerRequest *request);

/* Settles DEVICE_AUTO for a language, and fills in the device's name and architecture. */
bool target_resolve(Target *target, Language language, Error *error);

#endif
