/*
 * A call under the judge's own clock. The candidate shares its worker's process, so that process
 * is stopped except while the clock runs: no thread of it sees an input early, finishes an output
 * late, or takes a processor from its rival.
 */
#ifndef KERNVET_RUN_CALL_TIMED_H
#define KERNVET_RUN_CALL_TIMED_H

#include "run/call/runner.h"

/* In seconds. All but the first are the judge's own readings. */
typedef struct {
    double claimed;
    double window; /* from the request for the call until its reply */
    double active; /* the window; on a CPU, no more than the processor time of all its threads */
    double span;   /* all that the worker had with these inputs; on a CPU, less waits for one */
    double busy;   /* on a CPU, the processor time of a worker's only thread; else 0 */
} CallTimes;

/* As runner_call, on a real device. The runner must be used for no other kind of call. */
bool runner_timed_call(Runner *runner, const Values *inputs, const CallOptions *options,
                       Outcome *outcome, CallTimes *times);

#endif
