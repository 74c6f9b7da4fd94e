/*
 * The judge never loads a kernel. A runner calls one for it, on whatever device, in a worker: a
 * process that starts with the first call, lasts from call to call, and starts again after a fault.
 * A call has three steps. The inputs are put in the device's memory, through the worker
 * (exchange.h) or, for a virtual GPU, around it (store.h); the worker calls the kernel; and the
 * outputs come back the same way, as an Outcome. Nothing that a worker says is trusted.
 */
#ifndef KERNVET_RUN_CALL_RUNNER_H
#define KERNVET_RUN_CALL_RUNNER_H

#include "problem/problem.h"
#include "run/call/values.h"
#include "run/call/worker.h"

typedef struct Runner {
    const Problem *problem;
    Target target;
    const char *library;
    const Launches *launches; /* if it has kernels and no host code; else NULL */
    const PythonCode *python; /* if it is Python; else NULL */
    Nursery *nursery;         /* NULL if it may be timed, for which it must be our own child */
    size_t memory_limit;
    bool has_library; /* PyTorch or cuBLAS works for it on a virtual GPU; known once it is loaded */
    bool is_sparse; /* its virtual GPU makes pages as they are touched, and its calls are sampled */
    bool trusted;   /* a reference: its inputs and guard bands are not checked */
    /* For a device that takes one process at a time, else NULL: the runner whose worker has it. */
    struct Runner **tenant;
    WorkerProcess worker;
    VirtualGpu gpu;
    Variants variants; /* as of the last call */
} Runner;

/* For a sparse runner, whose inputs are only layouts: see contract/sample.h. */
typedef struct {
    const Contents *contents; /* for each argument */
    const Values *tiles;      /* of those that are stored */
    uint64_t effort;          /* in warp instructions */
    bool checks_races;
} Sampling;

typedef struct {
    uint8_t poison; /* the byte that `out` buffers and guard bands hold */
    double timeout;
    bool timeout_is_limit; /* the user's, which a virtual GPU and Python get no more than */
    bool cold;
    uint64_t placement;    /* a seed for where buffers lie in their memory; 0 for at its start */
    size_t moved;          /* 1 + the one argument that lies a step further on, or 0 */
    double jitter;         /* of the inputs; a Python reference may add as much at each step */
    uint32_t variant;      /* 1 + the choice that autotuners must make, or 0 */
    Inspection inspection; /* of Python code, which then gives no outputs */
    /* For a virtual GPU. */
    uint8_t fill;
    bool observed;
    bool traced;
    bool in_side_stream; /* if the candidate has a stream */
    bool audited;        /* count traffic through pinned and managed memory */
    LineCounts *lines;   /* MAX_LINES of them to fill, or NULL */
    Spoiling spoiling;
    uint64_t schedule;
    uint64_t budget;
    const Sampling *sampling; /* or NULL */
} CallOptions;

/* The parts of an output that a sampled call has computed. */
typedef struct {
    AddressRange *ranges;
    size_t count;
    char *bytes; /* of one range after the other */
} Pieces;

typedef struct {
    Taint initial_taint; /* that a traced call marks the argument's bytes with */
    BufferReport report;
    Pieces pieces;
} BufferEvidence;

/* Starts as all zeros, and owns its tensors. */
typedef struct {
    Finding fault;
    Values outputs;
    CallOptions options;    /* that it was called with */
    double claimed_seconds; /* by the worker; but for a real GPU's, processor time */
    Variants variants;
    GradientReport gradients; /* if they were inspected */
    /* From a virtual GPU. */
    DeviceReport device;
    BufferEvidence *buffers; /* for each argument */
    Arena arena;             /* of their pieces */
    Values touches;          /* TOUCH_ flags for each byte of each buffer, if it was observed */
} Outcome;

/* Frees what it held, and gives it an empty place for each argument. */
void outcome_reset(Outcome *outcome, size_t argument_count);
void outcome_free(Outcome *outcome);

/* Starts the process, if it is not running, and loads the library. */
bool runner_load(Runner *runner, const CallOptions *options, Finding *fault);

/* `inputs` has every argument; for an `out` buffer, only its layout. Frees what `outcome` held. */
bool runner_call(Runner *runner, const Values *inputs, const CallOptions *options,
                 Outcome *outcome);

/* runner_call in two halves, so that something else can be done while the kernel runs. */
typedef struct {
    Runner *runner;
    const Values *inputs;
    CallOptions options;
    Outcome *outcome;
    WorkerRequest request;
    uint64_t buffers_end;  /* in the exchange file or the store */
    double device_seconds; /* a virtual GPU's processor time when the call began */
} PendingCall;

void runner_begin(PendingCall *call, Runner *runner, const Values *inputs,
                  const CallOptions *options, Outcome *outcome);
bool runner_finish(PendingCall *call);

/* A time limit, widened for Python, which may compile at any step. */
double runner_patience(const Runner *runner, double seconds);

/* Awaits the worker's next reply, and says whose fault it is if that is an error. */
bool runner_hear(Runner *runner, double timeout, WorkerReply *reply, Finding *fault);

/* The same kernel on the same device, but with a process of its own. */
Runner runner_like(const Runner *runner);
void runner_stop(Runner *runner);

#endif
