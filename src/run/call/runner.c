#include "run/call/runner.h"

#include "base/clock.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "run/build/stubs.h"
#include "run/call/exchange.h"
#include "run/call/launches.h"
#include "run/call/store.h"

#include <sodium.h>
#include <stdlib.h>

enum {
    TRANSFER_SECONDS =
        25, /* for a worker to load or to move buffers; a real GPU's start gets more */
    GPU_START_SECONDS = 120,
    REPORT_SECONDS = 60,
    GRACE_SECONDS = 15, /* after a call's time is up, for a kernel to use up its instructions */
};

void outcome_reset(Outcome *outcome, size_t argument_count)
{
    outcome_free(outcome);
    values_reset(&outcome->outputs, argument_count);
    values_reset(&outcome->touches, argument_count);
    outcome->buffers = allocate_zeroed(argument_count * sizeof *outcome->buffers);
}

void outcome_free(Outcome *outcome)
{
    values_free(&outcome->outputs);
    values_free(&outcome->touches);
    free(outcome->buffers);
    arena_free(&outcome->arena);
    *outcome = (Outcome){0};
}

Runner runner_like(const Runner *runner)
{
    Runner fresh = *runner;
    fresh.worker = (WorkerProcess){0};
    fresh.gpu = (VirtualGpu){0};
    return fresh;
}

void runner_stop(Runner *runner)
{
    worker_stop(&runner->worker);
    virtual_stop(&runner->gpu);
    if (runner->tenant && *runner->tenant == runner) {
        *runner->tenant = NULL;
    }
}

/* The one that is turned out starts again with its next call. */
static void take_device(Runner *runner)
{
    if (!runner->tenant) {
        return;
    }
    if (*runner->tenant) {
        runner_stop(*runner->tenant);
    }
    *runner->tenant = runner;
}

static bool is_virtual(const Runner *runner)
{
    return runner->target.kind == DEVICE_VIRTUAL;
}

static ControlRequest control_request(const Runner *runner, ControlCommand command,
                                      const CallOptions *options)
{
    const Sampling *sampling = options->sampling;
    bool observed = sampling ? sampling->checks_races : options->observed;
    return (ControlRequest){.command = command,
                            .sparse = runner->is_sparse,
                            .effort = sampling ? sampling->effort : 0,
                            .architecture = (uint32_t)runner->target.architecture,
                            .card = (uint32_t)runner->target.card,
                            .memory_limit = runner->memory_limit,
                            .observed = observed && command == CONTROL_BEGIN,
                            .traced = options->traced,
                            .audited = options->audited && command == CONTROL_BEGIN,
                            .profiled = options->lines && command == CONTROL_BEGIN,
                            .library = runner->has_library,
                            .fill = options->fill,
                            .spoiling = command == CONTROL_BEGIN ? options->spoiling : 0,
                            .schedule = options->schedule,
                            .budget = options->budget};
}

/* The device's account comes first: it is trusted, and the worker's trouble usually follows from
 * it. */
static bool hear_device(Runner *runner, const CallOptions *options, DeviceReport *report,
                        Finding *fault)
{
    if (fault->error.kind == ERROR_RESOURCES) {
        return false; /* a worker that was ended from outside may have left it half a request */
    }
    bool timed_out = runner->worker.timed_out;
    ChannelStatus status =
        virtual_end(&runner->gpu, report, options->lines,
                    clock_seconds() + (timed_out ? GRACE_SECONDS : REPORT_SECONDS));
    if (status == CHANNEL_CLOSED) {
        fault->kind = FINDING_UNDECIDED;
        virtual_explain_loss(&runner->gpu, &fault->error);
    } else if (status == CHANNEL_TIMED_OUT && !timed_out) {
        fault->kind = FINDING_UNDECIDED;
        error_format(&fault->error, ERROR_LIMIT,
                     "the virtual GPU is still at work %d s after the call has ended",
                     REPORT_SECONDS);
    } else if (report->fault.kind != FINDING_NONE) {
        *fault = report->fault;
    }
    return fault->kind == FINDING_NONE;
}

double runner_patience(const Runner *runner, double seconds)
{
    const PythonCode *python = runner->python;
    if (!python) {
        return seconds;
    }
    return seconds + (runner->worker.has_returned ? python->later_seconds : python->first_seconds);
}

static FindingKind kind_of_failure(const Runner *runner, const WorkerReply *reply)
{
    if (reply->error.kind != ERROR_CANDIDATE && reply->error.kind != ERROR_INPUT) {
        return FINDING_UNDECIDED;
    }
    if (runner->worker.timed_out) {
        return FINDING_HANG;
    }
    FindingKind claimed = reply->finding;
    bool may_claim = claimed == FINDING_REFUSED || claimed == FINDING_WRONG_SHAPE ||
                     claimed == FINDING_WRONG_DTYPE || claimed == FINDING_OVERWRITTEN;
    return runner->python && may_claim ? claimed : FINDING_CRASH;
}

static bool hear_with(Runner *runner, Patience patience, WorkerReply *reply, Finding *fault)
{
    if (worker_await_with(&runner->worker, patience, reply)) {
        return true;
    }
    *fault = (Finding){kind_of_failure(runner, reply), reply->error};
    return false;
}

bool runner_hear(Runner *runner, double timeout, WorkerReply *reply, Finding *fault)
{
    return hear_with(runner, worker_patience(timeout), reply, fault);
}

/* For the steps around a call, in which the device is asked only after a failure. */
static bool hear_step(Runner *runner, const CallOptions *options, double timeout,
                      WorkerReply *reply, Finding *fault)
{
    bool heard = runner_hear(runner, runner_patience(runner, timeout), reply, fault);
    if (!heard && is_virtual(runner)) {
        hear_device(runner, options, &(DeviceReport){0}, fault);
    }
    return heard;
}

bool runner_load(Runner *runner, const CallOptions *options, Finding *fault)
{
    if (runner->worker.process.id) {
        return true;
    }
    take_device(runner);
    runner->has_library =
        runner->python || (is_virtual(runner) && stubs_leave_library(runner->library));
    ControlRequest settings = control_request(runner, CONTROL_CONFIGURE, options);
    VirtualGpu *gpu = is_virtual(runner) ? &runner->gpu : NULL;
    WireProgram program = runner->launches ? launches_describe(runner) : (WireProgram){0};
    WorkerOptions wanted = {.target = &runner->target,
                            .gpu = gpu,
                            .library = runner->library,
                            .entry = runner->problem->entry,
                            .program = runner->launches ? &program : NULL,
                            .python = runner->python,
                            .nursery = runner->nursery,
                            .problem = runner->problem,
                            .recipe = &runner->problem->recipe,
                            .memory_limit = runner->memory_limit,
                            .timeout = options->timeout_is_limit ? options->timeout : 0};
    WorkerReply reply;
    VirtualMode mode = runner->target.unconfined ? VIRTUAL_UNCONFINED : VIRTUAL_CONFINED;
    bool started = (!gpu || virtual_start(gpu, &settings, mode, &reply.error)) &&
                   worker_start(&runner->worker, &wanted, &reply);
    *fault = started ? (Finding){0} : (Finding){FINDING_UNDECIDED, reply.error};
    double timeout =
        gpu || runner->target.kind == DEVICE_CPU ? TRANSFER_SECONDS : GPU_START_SECONDS;
    if (started && hear_step(runner, options, timeout, &reply, fault)) {
        return true;
    }
    runner_stop(runner);
    return false;
}

static bool take_step(PendingCall *call, WorkerCommand command)
{
    WorkerRequest request = call->request;
    WorkerReply reply;
    request.command = command;
    worker_send(&call->runner->worker, &request);
    return hear_step(call->runner, &call->options, TRANSFER_SECONDS, &reply, &call->outcome->fault);
}

static bool announce(PendingCall *call, ControlCommand command)
{
    ControlRequest request = control_request(call->runner, command, &call->options);
    randombytes_buf(&request.key, sizeof request.key);
    return store_announce(call, &request, &call->outcome->fault);
}

/*
 * Python builds its model from the inputs before the call. The buffers get their contents again
 * after that, so nothing that it writes there in advance counts.
 */
static bool prepare_virtual(PendingCall *call)
{
    Runner *runner = call->runner;
    if (!store_write(call, &call->outcome->fault) ||
        (runner->python && !(take_step(call, WORKER_ALLOCATE) && announce(call, CONTROL_LOAD))) ||
        !take_step(call, WORKER_PREPARE) || !announce(call, CONTROL_BEGIN)) {
        return false;
    }
    call->device_seconds = processor_seconds(runner->gpu.process.id);
    return true;
}

void runner_begin(PendingCall *call, Runner *runner, const Values *inputs,
                  const CallOptions *options, Outcome *outcome)
{
    outcome_reset(outcome, runner->problem->argument_count);
    outcome->options = *options;
    *call =
        (PendingCall){.runner = runner, .inputs = inputs, .options = *options, .outcome = outcome};
    if (runner_load(runner, options, &outcome->fault) && exchange_write(call, &outcome->fault) &&
        (is_virtual(runner) ? prepare_virtual(call) : take_step(call, WORKER_PREPARE))) {
        worker_send(&runner->worker, &(WorkerRequest){.command = WORKER_CALL});
    }
}

/* Python's time for compiling is the host's alone, so it is not multiplied for the device. */
static Patience patience_for(const PendingCall *call)
{
    const Runner *runner = call->runner;
    double timeout = call->options.timeout;
    if (call->options.timeout_is_limit) {
        timeout = runner->worker.has_returned ? timeout : runner_patience(runner, timeout);
        return (Patience){.alone = timeout, .served = timeout};
    }
    Patience patience = worker_patience(timeout);
    patience.alone = runner_patience(runner, patience.alone);
    return patience;
}

/* Shapes and budgets are planned from this, so it must not grow with the machine's load. */
static double seconds_of_work(const PendingCall *call, const WorkerReply *reply)
{
    const Runner *runner = call->runner;
    if (runner->target.kind == DEVICE_CPU) {
        return reply->processor_seconds;
    }
    if (!is_virtual(runner)) {
        return reply->seconds;
    }
    double device = fmax(processor_seconds(runner->gpu.process.id) - call->device_seconds, 0);
    return fmin(reply->seconds, reply->processor_seconds + device);
}

static bool await_return(PendingCall *call)
{
    Runner *runner = call->runner;
    Outcome *outcome = call->outcome;
    WorkerReply reply;
    bool returned = hear_with(runner, patience_for(call), &reply, &outcome->fault);
    runner->worker.has_returned |= returned;
    text_sanitize(reply.variants.chosen, sizeof reply.variants.chosen);
    /* A new process has forgotten what the last one ran. */
    reply.variants.known = MAX(reply.variants.known, runner->variants.known);
    reply.variants.ran = MAX(reply.variants.ran, runner->variants.ran);
    outcome->variants = runner->variants = reply.variants;
    outcome->gradients = reply.gradients;
    outcome->claimed_seconds = seconds_of_work(call, &reply);
    if (!is_virtual(runner)) {
        return returned;
    }
    returned = hear_device(runner, &call->options, &outcome->device, &outcome->fault);
    /* The device outlives a refusal, so nothing that it sends may be left unread. */
    return (returned || outcome->fault.kind == FINDING_REFUSED) && store_collect_evidence(call) &&
           returned;
}

static bool fetch(PendingCall *call)
{
    if (call->options.sampling) {
        return store_read_pieces(call);
    }
    return (is_virtual(call->runner) || take_step(call, WORKER_FETCH)) &&
           exchange_read(call, &call->outcome->fault);
}

bool runner_finish(PendingCall *call)
{
    bool succeeded = call->outcome->fault.kind == FINDING_NONE && await_return(call) && fetch(call);
    if (!succeeded && call->outcome->fault.kind != FINDING_REFUSED) {
        runner_stop(call->runner);
    }
    return succeeded;
}

bool runner_call(Runner *runner, const Values *inputs, const CallOptions *options, Outcome *outcome)
{
    PendingCall call;
    runner_begin(&call, runner, inputs, options, outcome);
    return runner_finish(&call);
}
