/*
 * A call under the judge's own clock. The candidate shares its worker's process, so that process
 * is stopped except while the clock runs: no thread of it sees an input early, finishes an output
 * late, or takes a processor from its rival.
 *
 * The messages that open and close the window take longer than most GPU kernels. So on a GPU one
 * window may hold a volley of calls, one after the other, each on inputs and buffers of its own.
 */
#ifndef KERNVET_RUN_CALL_TIMED_H
#define KERNVET_RUN_CALL_TIMED_H

#include "run/call/runner.h"

/* In seconds for each call. All but the first are the judge's own readings. */
typedef struct {
    double claimed;
    double window; /* from the request for the call until its reply */
    double active; /* the window; on a CPU, no more than the processor time of all its threads */
    double span;   /* all that the worker had with these inputs; on a CPU, less waits for one */
    double busy;   /* on a CPU, the processor time of a worker's only thread; else 0 */
} CallTimes;

typedef struct {
    unsigned count; /* 1, or on a GPU up to MAX_VOLLEY, all of one shape */
    const Values *inputs[MAX_VOLLEY];
    bool is_traced; /* see Peaks.can_trace */
} Volley;

/* Whether its worker has the buffers for no longer than the window. */
bool runner_times_in_place(const Runner *runner);

/*
 * As runner_call, on a real device, with an outcome for each call; a fault is in the first. The
 * runner must be used for no other kind of call.
 */
bool runner_timed_volley(Runner *runner, const Volley *volley, const CallOptions *options,
                         Outcome *outcomes, CallTimes *times);

#endif
