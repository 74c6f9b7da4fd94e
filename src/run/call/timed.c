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
static double resume(Runner *runner, const WorkerRequest *request)
{
    worker_send(&runner->worker, request);
    double start = clock_seconds();
    kill(-runner->worker.process.id, SIGCONT);
    return start;
}

/* The kernel works on the exchange file itself, so the worker has nothing to do but the call. */
static bool run_in_place(PendingCall *call, CallTimes *times)
{
    Runner *runner = call->runner;
    Finding *fault = &call->outcome->fault;
    WorkerReply reply;
    if (!exchange_write(call, fault) || !has_stayed_stopped(runner, fault)) {
        return false;
    }
    Accounts before = read_accounts(runner);
    call->request.command = WORKER_CALL_IN_PLACE;
    double start = resume(runner, &call->request);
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
    return exchange_read(call, fault) && has_stayed_stopped(runner, fault);
}

/* A volley on its way. The calls pass through the one exchange file in turn. */
typedef struct {
    PendingCall call; /* whose inputs and outcome are those of the current one */
    const Volley *volley;
    Outcome *outcomes;
    Finding *fault;
    double resumed;  /* when the worker last was */
    CallTimes times; /* of all the calls together */
} Firing;

static PendingCall *turn_to(Firing *firing, unsigned slot)
{
    firing->call.inputs = firing->volley->inputs[slot];
    firing->call.outcome = &firing->outcomes[slot];
    return &firing->call;
}

static bool hear(Firing *firing, double timeout, WorkerReply *reply)
{
    Runner *runner = firing->call.runner;
    return runner_hear(runner, runner_patience(runner, timeout), reply, firing->fault);
}

static bool pause_worker(Firing *firing)
{
    bool stopped = suspend(firing->call.runner, firing->fault);
    firing->times.span += clock_seconds() - firing->resumed;
    return stopped;
}

/* After the last, the worker goes on running, so that the device does not fall asleep. */
static bool load_slot(Firing *firing, unsigned slot)
{
    PendingCall *call = turn_to(firing, slot);
    if (!exchange_write(call, firing->fault) || !has_stayed_stopped(call->runner, firing->fault)) {
        return false;
    }
    bool is_last = slot + 1 == firing->volley->count;
    call->request.slot = slot;
    call->request.cold &= is_last;
    call->request.traces = is_last && firing->volley->is_traced;
    firing->resumed = resume(call->runner, &call->request);
    return hear(firing, TRANSFER_SECONDS, &(WorkerReply){0}) && (is_last || pause_worker(firing));
}

static bool fire(Firing *firing)
{
    WorkerProcess *worker = &firing->call.runner->worker;
    WorkerRequest request = {.command = WORKER_TIMED_CALL, .slot = firing->volley->count - 1};
    WorkerReply reply;
    double opened = clock_seconds();
    worker_send(worker, &request);
    if (!hear(firing, firing->call.options.timeout, &reply)) {
        return false;
    }
    firing->times.window = clock_seconds() - opened;
    firing->times.claimed = reply.seconds;
    if (!firing->volley->is_traced) {
        return true;
    }
    request.command = WORKER_END_TRACE;
    worker_send(worker, &request);
    bool heard = hear(firing, TRANSFER_SECONDS, &reply);
    firing->times.claimed = reply.seconds > 0 ? reply.seconds : firing->times.claimed;
    return heard;
}

/* The worker is still running when it is asked for the first. */
static bool fetch_slot(Firing *firing, unsigned slot)
{
    PendingCall *call = turn_to(firing, slot);
    WorkerRequest request = {.command = WORKER_FETCH, .slot = slot};
    if (slot == 0) {
        worker_send(&call->runner->worker, &request);
    } else {
        firing->resumed = resume(call->runner, &request);
    }
    return hear(firing, TRANSFER_SECONDS, &(WorkerReply){0}) && pause_worker(firing) &&
           exchange_read(call, firing->fault) && has_stayed_stopped(call->runner, firing->fault);
}

static bool run_with_transfers(Firing *firing, CallTimes *times)
{
    unsigned count = firing->volley->count;
    bool ran = true;
    for (unsigned slot = 0; ran && slot < count; slot++) {
        ran = load_slot(firing, slot);
    }
    ran = ran && fire(firing);
    for (unsigned slot = 0; ran && slot < count; slot++) {
        ran = fetch_slot(firing, slot);
    }
    const CallTimes *all = &firing->times;
    *times = (CallTimes){.claimed = all->claimed / count,
                         .window = all->window / count,
                         .active = all->window / count,
                         .span = all->span / count};
    return ran;
}

bool runner_times_in_place(const Runner *runner)
{
    /* Python has a step before the call that is not to be timed. */
    return runner->target.kind == DEVICE_CPU && !runner->python;
}

static bool run(Firing *firing, CallTimes *times)
{
    Runner *runner = firing->call.runner;
    Finding *fault = firing->fault;
    if (!runner->worker.process.id &&
        !(runner_load(runner, &firing->call.options, fault) && suspend(runner, fault))) {
        return false;
    }
    if (!worker_ready_for_timing(&runner->worker, &fault->error)) {
        fault->kind = FINDING_CRASH;
        return false;
    }
    return runner_times_in_place(runner) ? run_in_place(turn_to(firing, 0), times)
                                         : run_with_transfers(firing, times);
}

bool runner_timed_volley(Runner *runner, const Volley *volley, const CallOptions *options,
                         Outcome *outcomes, CallTimes *times)
{
    for (unsigned i = 0; i < volley->count; i++) {
        outcome_reset(&outcomes[i], runner->problem->argument_count);
        outcomes[i].options = *options;
    }
    Firing firing = {.call = {.runner = runner, .options = *options},
                     .volley = volley,
                     .outcomes = outcomes,
                     .fault = &outcomes[0].fault};
    bool succeeded = run(&firing, times);
    if (!succeeded) {
        runner_stop(runner);
    }
    return succeeded;
}
