/* A worker's process, from the judge's side. Nothing that it says is trusted. */
#ifndef KERNVET_RUN_CALL_WORKER_H
#define KERNVET_RUN_CALL_WORKER_H

#include "contract/worker.h"
#include "problem/recipe.h"
#include "run/build/python_build.h"
#include "run/call/compiling.h"
#include "run/call/nursery.h"
#include "run/call/target.h"
#include "run/call/virtual.h"

/* What its next reply answers, and so which errors it can honestly hold. */
typedef enum { STAGE_OPENING, STAGE_LOADING, STAGE_SERVING } WorkerStage;

/* How long a reply may take, in the seconds of a stopwatch: see base/stopwatch.h. */
typedef struct {
    double alone;  /* on end, with no work by a virtual GPU; beyond that, it hangs */
    double served; /* more, while a virtual GPU works for it; beyond that, nothing is known */
} Patience;

/* All zeros is one that was never started. */
typedef struct {
    Process process;
    int channel;
    int exchange;
    pid_t device; /* the process of its virtual GPU, or 0 */
    bool timed_out;
    bool is_ours; /* it runs no code of the candidate's, so what it says is believed */
    bool is_timed;
    bool has_returned;        /* from a call */
    const PythonCode *python; /* or NULL */
    Compiling compiling;
    WorkerStage stage;
    char *scratch;
    WireArgument *arguments; /* room for those of a call */
    /* What it holds is measured now and then, while we wait for it. */
    int device_file;    /* the virtual GPU's, or -1 */
    uint64_t allowance; /* in bytes, beside the exchange file; 0 for no limit */
    uint64_t exchange_bytes;
    double next_measurement;
} WorkerProcess;

/* All but the target may be zeros. */
typedef struct {
    const Target *target;
    const VirtualGpu *gpu; /* for a virtual target */
    const char *library;   /* without one, it only opens the device */
    const char *entry;
    const WireProgram *program; /* if the library has kernels and no host code */
    const PythonCode *python;   /* if the library is Python source */
    Nursery *nursery;           /* that may fork it, if it is Python */
    const Problem *problem;     /* whose signature it is called with */
    const Recipe *recipe;
    size_t memory_limit;
    double timeout; /* the user's, or 0 */
    bool probe;     /* run a kernel of our own, which for OpenCL is in the library */
} WorkerOptions;

/*
 * Starts it in the sandbox, and waits until it has opened the device: a failure up to there is not
 * the library's. The reply describes the device, or has the error.
 */
bool worker_start(WorkerProcess *worker, const WorkerOptions *wanted, WorkerReply *reply);
void worker_stop(WorkerProcess *worker);

/* Awaits the reply to the loading, or to a request. Death and silence become errors in it. */
bool worker_await(WorkerProcess *worker, double timeout, WorkerReply *reply);
bool worker_await_with(WorkerProcess *worker, Patience patience, WorkerReply *reply);

/* For a step that should take no more than `timeout` on a real device. */
Patience worker_patience(double timeout);

void worker_send(WorkerProcess *worker, const WorkerRequest *request);

/* Measures what it holds now, so that this is not done again within a call of under a second. */
bool worker_ready_for_timing(WorkerProcess *worker, Error *error);

#endif
