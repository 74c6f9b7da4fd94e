#include "run/call/timed.h"

#include "base/clock.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "run/call/exchange.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TRANSFER_SECONDS = 25, STOP_SECONDS = 25, RECHECK_NANOSECONDS = 1000000 };

/* Takes the news of a change among `kinds`, without waiting. */
static bool has_changed(pid_t id, int kinds)
{
    siginfo_t change = {0};
    return waitid(P_PID, (id_t)id, &change, kinds | WNOHANG) == 0 && change.si_pid != 0;
}

/*
 * Returns once every thread has stopped. It sleeps on SIGCHLD because polling would either keep
 * the worker from a shared processor or add its own period to the reading.
 */
static bool suspend(const Runner *runner, Finding *fault)
{
    pid_t id = runner->worker.process.id;
    sigset_t child;
    sigset_t previous;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &child, &previous);
    kill(-id, SIGSTOP);
    double then = clock_seconds();
    double waited = 0;
    bool stopped = false;
    while (!(stopped = has_changed(id, WSTOPPED)) && !has_changed(id, WEXITED | WNOWAIT) &&
           waited < STOP_SECONDS) {
        sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = RECHECK_NANOSECONDS});
        waited += seconds_awake_since(&then);
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return stopped || finding_set(fault, FINDING_CRASH, ERROR_CANDIDATE,
                                  "its process ends, or cannot be stopped, after the call");
}

/* A timer can send SIGCONT, but not without the parent being told. */
static bool has_stayed_stopped(const Runner *runner, Finding *fault)
{
    return !has_changed(runner->worker.process.id, WSTOPPED | WCONTINUED) ||
           finding_set(fault, FINDING_FORGED, ERROR_CANDIDATE,
                       "its process runs between timed calls, when it should be stopped");
}

/* What the scheduler has counted, in seconds. All zeros where the kernel does not say. */
typedef struct {
    double process; /* the processor time of all the worker's threads */
    double caller;  /* and of its main thread */
    double waits;   /* for a processor, by that thread and by us */
} Accounts;

static double add_schedule(const char *path, double *waits)
{
    char text[96];
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, sizeof text - 1);
    descriptor_close(&file);
    text[MAX(length, 0)] = '\0';
    char *rest = NULL;
    double running = 1e-9 * (double)strtoull(text, &rest, 10);
    *waits += 1e-9 * (double)strtoull(rest, NULL, 10);
    return running;
}

static Accounts read_accounts(const Runner *runner)
{
    pid_t id = runner->worker.process.id;
    char path[64];
    text_format(path, sizeof path, "/proc/%d/schedstat", (int)id);
    Accounts accounts = {0};
    add_schedule("/proc/thread-self/schedstat", &accounts.waits);
    accounts.caller = add_schedule(path, &accounts.waits);
    accounts.process = processor_seconds(id);
    return accounts.caller > 0 && accounts.process > 0 ? accounts : (Accounts){0};
}

/* A folder has two links of its own, and one for each folder in it. */
static bool has_one_thread(const Runner *runner)
{
    char path[64];
    text_format(path, sizeof path, "/proc/%d/task", (int)runner->worker.process.id);
    struct stat status;
    return stat(path, &status) == 0 && status.st_nlink == 3;
}

/* Lets the worker run, and find the request waiting. Returns the time from which it could. */
static double resume(PendingCall *call)
{
    worker_send(&call->runner->worker, &call->request);
    double start = clock_seconds();
    kill(-call->runner->worker.process.id, SIGCONT);
    return start;
}

/* The kernel works on the exchange file itself, so the worker has nothing to do but the call. */
static bool run_in_place(PendingCall *call, CallTimes *times)
{
    Runner *runner = call->runner;
    Finding *fault = &call->outcome->fault;
    WorkerReply reply;
    Accounts before = read_accounts(runner);
    call->request.command = WORKER_CALL_IN_PLACE;
    double start = resume(call);
    if (!runner_hear(runner, runner_patience(runner, call->options.timeout), &reply, fault) ||
        !suspend(runner, fault)) {
        return false;
    }
    double window = clock_seconds() - start;
    Accounts after = read_accounts(runner);
    *times = (CallTimes){reply.seconds, window, window, window, 0};
    if (before.process > 0 && after.process > 0) {
        times->active = fmin(window, after.process - before.process);
        times->span = fmax(times->active, window - (after.waits - before.waits));
        /* To stop a pool of threads costs the main one time that is no part of the call. */
        times->busy = has_one_thread(runner) ? after.caller - before.caller : 0;
    }
    return true;
}

static bool run_with_transfers(PendingCall *call, CallTimes *times)
{
    Runner *runner = call->runner;
    Finding *fault = &call->outcome->fault;
    WorkerReply reply;
    double start = resume(call);
    if (!runner_hear(runner, runner_patience(runner, TRANSFER_SECONDS), &reply, fault)) {
        return false;
    }
    double opened = clock_seconds();
    worker_send(&runner->worker, &(WorkerRequest){.command = WORKER_TIMED_CALL});
    if (!runner_hear(runner, runner_patience(runner, call->options.timeout), &reply, fault)) {
        return false;
    }
    double window = clock_seconds() - opened;
    *times = (CallTimes){.claimed = reply.seconds, .window = window, .active = window};
    worker_send(&runner->worker, &(WorkerRequest){.command = WORKER_FETCH});
    bool fetched = runner_hear(runner, TRANSFER_SECONDS, &reply, fault) && suspend(runner, fault);
    times->span = clock_seconds() - start;
    return fetched;
}

static bool run(PendingCall *call, CallTimes *times)
{
    Runner *runner = call->runner;
    Finding *fault = &call->outcome->fault;
    if (!runner->worker.process.id &&
        !(runner_load(runner, &call->options, fault) && suspend(runner, fault))) {
        return false;
    }
    if (!worker_ready_for_timing(&runner->worker, &fault->error)) {
        fault->kind = FINDING_CRASH;
        return false;
    }
    if (!exchange_write(call, fault) || !has_stayed_stopped(runner, fault)) {
        return false;
    }
    /* Python has a step before the call that is not to be timed. */
    bool returned = runner->target.kind == DEVICE_CPU && !runner->python
                        ? run_in_place(call, times)
                        : run_with_transfers(call, times);
    return returned && exchange_read(call, fault) && has_stayed_stopped(runner, fault);
}

bool runner_timed_call(Runner *runner, const Values *inputs, const CallOptions *options,
                       Outcome *outcome, CallTimes *times)
{
    outcome_reset(outcome, runner->problem->argument_count);
    outcome->options = *options;
    PendingCall call = {
        .runner = runner, .inputs = inputs, .options = *options, .outcome = outcome};
    bool succeeded = run(&call, times);
    if (!succeeded) {
        runner_stop(runner);
    }
    return succeeded;
}
