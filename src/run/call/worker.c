#include "run/call/worker.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/stopwatch.h"
#include "base/symbols.h"
#include "base/text.h"
#include "contract/gpu_model.h"
#include "run/build/cache.h"
#include "run/build/rights.h"
#include "run/call/canary.h"
#include "run/sandbox/status.h"
#include "run/sandbox/usage.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    OPEN_SECONDS = 120, /* a real GPU's first use can take this long */
    MEASURE_MILLISECONDS = 50,
    PYTHON_MEASURE_MILLISECONDS = 200, /* it has more files to count */
    TIMED_MEASURE_MILLISECONDS = 1000, /* one takes about a ten-thousandth of this */
    MAX_THREADS = 2048,
    DYING_SECONDS = 3,
    VIRTUAL_SLOWNESS = 3, /* how many times a call's limit a virtual GPU may take over it */
    LONGEST_CALL_SECONDS = 1 << 24,
};

/* What a worker holds for itself, and what a real GPU's driver may. */
#define WORKER_BYTES (32ULL << 20)
#define DRIVER_BYTES (4ULL << 30)
#define PYTHON_BYTES (2ULL << 30) /* with PyTorch and Triton */

static const Profile *choose_profile(const WorkerOptions *wanted)
{
    DeviceKind kind = wanted->target->kind;
    if (wanted->python) {
        return kind == DEVICE_CUDA ? &profile_python_cuda_worker : &profile_python_worker;
    }
    switch (kind) {
    case DEVICE_CUDA: return &profile_cuda_worker;
    case DEVICE_OPENCL: return &profile_opencl_worker;
    default: return &profile_worker;
    }
}

static uint64_t host_limit(const WorkerOptions *wanted)
{
    uint64_t limit = MIN(wanted->memory_limit, 1ULL << 56);
    return limit + (limit && wanted->python ? PYTHON_BYTES : 0);
}

/* Code that nvcc has compiled needs the runtime of its own toolkit. */
static const char *choose_runtime(Arena *arena, const WorkerOptions *wanted)
{
    const Target *target = wanted->target;
    return *target->runtime && (wanted->python || !wanted->library)
               ? target->runtime
               : cuda_runtime_path(arena, target->kind);
}

/* cuBLAS and what it loads lie beside it, perhaps among files that are not libraries. */
static void allow_runtime(Sandbox *sandbox, const char *runtime)
{
    static const char *const folders[] = VENDOR_FOLDERS;
    Arena *arena = sandbox->arena;
    sandbox_allow(sandbox, runtime);
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        sandbox_allow_matches(sandbox, path_join(arena, path_folder(arena, runtime), folders[i]),
                              "lib*.so*");
    }
}

static bool start_confined(WorkerProcess *worker, Arena *arena, const WorkerOptions *wanted,
                           const ProcessOptions *options, Error *error)
{
    DeviceKind kind = wanted->target->kind;
    Sandbox sandbox = {.arena = arena,
                       .profile = choose_profile(wanted),
                       .disabled = wanted->target->unconfined,
                       .memory_limit = host_limit(wanted)};
    const char *cache = cache_folder(arena, error);
    if (!cache || !sandbox_make_scratch(&sandbox, cache, error)) {
        return false;
    }
    size_t length = strlen(sandbox.scratch);
    worker->scratch = memcpy(allocate_zeroed(length + 1), sandbox.scratch, length);
    const Recipe *recipe = wanted->recipe ? wanted->recipe : &(Recipe){0};
    rights_hide(&sandbox, recipe, cache);
    rights_to_load(&sandbox, recipe, kind);
    rights_to_run(&sandbox, kind == DEVICE_CPU ? LANGUAGE_C : LANGUAGE_CUDA);
    if (kind == DEVICE_CUDA && strchr(choose_runtime(arena, wanted), '/')) {
        allow_runtime(&sandbox, choose_runtime(arena, wanted));
    }
    if (wanted->python) {
        python_grant(&sandbox, wanted->python);
    }
    if (wanted->python && wanted->nursery && !wanted->python->must_start_anew &&
        !sandbox.disabled) {
        sandbox.nursery = nursery_channel(wanted->nursery, &wanted->python->interpreter);
        sandbox.has_nursery = sandbox.nursery >= 0;
    }
    if (wanted->library) {
        sandbox_allow_own(&sandbox, wanted->library);
    }
    bool started = sandbox_start(&sandbox, &worker->process, options, error);
    if (sandbox.has_nursery && !worker->process.is_kept) {
        nursery_give_up(wanted->nursery);
    }
    return started;
}

static bool spawn(WorkerProcess *worker, Arena *arena, const WorkerOptions *wanted, Error *error)
{
    const VirtualGpu *gpu = wanted->gpu;
    int channel[2] = {-1, -1};
    const char *setting = arena_format(arena, VGPU_DESCRIPTORS_VARIABLE "=%d,%d",
                                       WORKER_RUNTIME_CHANNEL, WORKER_DEVICE_FILE);
    bool started = channel_create(channel, error);
    ProcessOptions options = {
        .arguments = (const char *const[]){component_path(arena, "kernvet-worker"), NULL},
        .environment =
            (const char *const[]){gpu ? setting : NULL, canary_setting(wanted->python), NULL},
        .passed = {channel[1], worker->exchange, gpu ? gpu->runtime_channel : -1,
                   worker->device_file},
        .passed_count = gpu ? 4 : 2,
    };
    if (wanted->python) {
        python_command(arena, wanted->python, wanted->problem, &options);
    }
    started = started && start_confined(worker, arena, wanted, &options, error);
    worker->channel = channel[0];
    descriptor_close(&channel[1]);
    return started;
}

static BackendKind backend_for(DeviceKind kind)
{
    switch (kind) {
    case DEVICE_CPU: return BACKEND_CPU;
    case DEVICE_OPENCL: return BACKEND_OPENCL;
    default: return BACKEND_CUDA;
    }
}

static bool send_setup(WorkerProcess *worker, Arena *arena, const WorkerOptions *wanted,
                       Error *error)
{
    const Target *target = wanted->target;
    bool compiles = wanted->python && target->kind != DEVICE_CPU;
    WorkerSetup setup = {.backend = backend_for(target->kind),
                         .device = target->index,
                         .probe = wanted->probe,
                         .gives_up_processes =
                             sandbox_probe().seccomp && !target->unconfined && !compiles};
    if (wanted->program) {
        setup.program = *wanted->program;
    }
    text_copy(setup.runtime, sizeof setup.runtime, choose_runtime(arena, wanted));
    text_copy(setup.library, sizeof setup.library, wanted->library ? wanted->library : "");
    text_copy(setup.entry, sizeof setup.entry, wanted->entry ? wanted->entry : "");
    Signature signature =
        wanted->problem ? problem_signature(wanted->problem, arena) : (Signature){0};
    setup.signature.count = signature.count;
    worker->arguments = allocate_zeroed(signature.count * sizeof *worker->arguments);
    worker->exchange_bytes = signature.count * sizeof(SignatureEntry);
    if (!file_write_at(worker->exchange, signature.parameters, worker->exchange_bytes, 0)) {
        return error_set(error, ERROR_RESOURCES, "cannot pass the signature on: %s",
                         strerror(errno));
    }
    channel_send(worker->channel, &setup, sizeof setup, NO_DEADLINE);
    return true;
}

static uint64_t allowance(const WorkerOptions *wanted)
{
    uint64_t limit = MIN(wanted->memory_limit, 1ULL << 56);
    uint64_t device = wanted->target->kind == DEVICE_CPU ? 0 : DRIVER_BYTES;
    if (wanted->gpu) {
        device = limit + VGPU_STAGING_BYTES;
    }
    return limit && !wanted->target->unconfined ? host_limit(wanted) + device + WORKER_BYTES : 0;
}

static void release(WorkerProcess *worker)
{
    process_stop(&worker->process);
    descriptor_close(&worker->channel);
    descriptor_close(&worker->exchange);
    if (worker->scratch) {
        folder_remove(worker->scratch);
    }
    free(worker->scratch);
    worker->scratch = NULL;
    free(worker->arguments);
    worker->arguments = NULL;
}

bool worker_start(WorkerProcess *worker, const WorkerOptions *wanted, WorkerReply *reply)
{
    *reply = (WorkerReply){0};
    *worker = (WorkerProcess){.channel = -1,
                              .exchange = shared_file_create("exchange", 0, &reply->error),
                              .device_file = wanted->gpu ? wanted->gpu->shared_file : -1,
                              .device = wanted->gpu ? wanted->gpu->process.id : 0,
                              .allowance = allowance(wanted),
                              .python = wanted->python,
                              .compiling.timeout = wanted->timeout,
                              .is_ours = wanted->gpu && wanted->program};
    Arena arena = {0};
    bool opened = worker->exchange >= 0 &&
                  (!wanted->python || canary_clear(wanted->python, &reply->error)) &&
                  spawn(worker, &arena, wanted, &reply->error) &&
                  send_setup(worker, &arena, wanted, &reply->error) &&
                  worker_await(worker, OPEN_SECONDS, reply);
    if (!opened) {
        release(worker);
    }
    arena_free(&arena);
    return opened;
}

void worker_stop(WorkerProcess *worker)
{
    if (worker->process.id) {
        release(worker);
    }
}

/* If it cannot be sent, no reply comes, and worker_await says why. */
void worker_send(WorkerProcess *worker, const WorkerRequest *request)
{
    worker->exchange_bytes = MAX(worker->exchange_bytes, request->exchange_bytes);
    WorkerRequest sent = *request;
    sent.arguments = NULL;
    channel_send(worker->channel, &sent, sizeof sent, clock_seconds() + 1);
}

static void explain_death(WorkerProcess *worker, Error *error)
{
    char end[128];
    char output[400];
    process_wait(&worker->process, clock_seconds() + DYING_SECONDS);
    process_describe_end(&worker->process, end, sizeof end);
    process_output(&worker->process, true, output, sizeof output);
    if (process_was_killed(&worker->process)) {
        error_format(error, ERROR_RESOURCES,
                     "the worker %s from outside, perhaps for lack of memory", end);
    } else if (WIFSIGNALED(worker->process.status) && WTERMSIG(worker->process.status) == SIGSYS) {
        error_format(error, ERROR_CANDIDATE,
                     "the process sent itself a signal to end or stop, or made a system call of "
                     "another architecture");
    } else {
        error_format(error, ERROR_CANDIDATE, "the process %s instead of %s%s%s", end,
                     worker->stage == STAGE_OPENING ? "opening the device" : "returning",
                     *output ? "\nits last output: " : "", output);
    }
}

static void explain_crash(WorkerReply *reply)
{
    uint64_t address = reply->crash_address;
    bool on_device = address >= DEVICE_ADDRESS_START && address < DEVICE_ADDRESS_END;
    text_append(reply->error.message, sizeof reply->error.message, " at address %#" PRIx64 "%s",
                address, on_device ? ": it touches device memory from the host" : "");
}

static int measuring_period(const WorkerProcess *worker)
{
    if (worker->is_timed) {
        return TIMED_MEASURE_MILLISECONDS;
    }
    return worker->python ? PYTHON_MEASURE_MILLISECONDS : MEASURE_MILLISECONDS;
}

static bool builds_extensions(const WorkerProcess *worker)
{
    return worker->python && worker->python->build->target.kind != DEVICE_CPU;
}

static bool within_limits(WorkerProcess *worker, Error *error)
{
    if (!worker->allowance || clock_seconds() < worker->next_measurement) {
        return true;
    }
    const int shared[] = {worker->exchange, worker->device_file};
    Usage usage = usage_measure(&worker->process, worker->scratch, shared, COUNT_OF(shared));
    if (worker->python) {
        usage_add_descendants(&usage, worker->process.id);
        usage_add_folder(&usage, worker->python->work);
    }
    worker->next_measurement = clock_seconds() + measuring_period(worker) / 1e3;
    if (usage.threads > MAX_THREADS) {
        return error_set(error, ERROR_CANDIDATE, "it runs more than %d threads", MAX_THREADS);
    }
    if (usage.bytes <= worker->allowance + worker->exchange_bytes) {
        return true;
    }
    bool compiles = worker->compiling.is_under_way;
    return error_set(error, compiles ? ERROR_LIMIT : ERROR_CANDIDATE,
                     "it holds %" PRIu64 " MiB in memory, files and output%s (see --memory)",
                     usage.bytes >> 20, compiles ? " while it compiles" : "");
}

bool worker_ready_for_timing(WorkerProcess *worker, Error *error)
{
    worker->is_timed = true;
    worker->next_measurement = 0;
    return within_limits(worker, error);
}

static bool within_time(WorkerProcess *worker, Stopwatch *watch, Patience patience, Error *error)
{
    if (!builds_extensions(worker)) {
        stopwatch_look(watch);
    } else if (!compiling_look(&worker->compiling, watch, error)) {
        return false;
    }
    double in_all = patience.alone + (worker->device ? patience.served : 0);
    worker->timed_out = true;
    if (watch->alone > patience.alone) {
        return error_set(error, ERROR_CANDIDATE,
                         "it hangs: no return after %.3g s of its own time (see --timeout)",
                         patience.alone);
    }
    if (watch->seconds > in_all || watch->served > patience.served) {
        return error_set(error, ERROR_LIMIT,
                         "the virtual GPU is still at work for it after %.3g s; a longer "
                         "--timeout may settle it",
                         watch->seconds);
    }
    if (stopwatch_is_starved(watch, in_all)) {
        return error_set(error, ERROR_RESOURCES,
                         "the worker has had %.3g s of %.0f: it was stopped, or the machine is "
                         "too busy",
                         watch->seconds, watch->awake);
    }
    worker->timed_out = false;
    return true;
}

/* channel_receive, with an eye on the worker meanwhile: half a reply must not buy it time. */
static bool receive(WorkerProcess *worker, Patience patience, WorkerReply *reply, Error *error)
{
    Stopwatch watch = stopwatch_start(worker->process.id, worker->device);
    for (size_t done = 0; done < sizeof *reply;) {
        if (!within_limits(worker, error)) {
            return false;
        }
        poll(&(struct pollfd){worker->channel, POLLIN, 0}, 1, measuring_period(worker));
        if (builds_extensions(worker)) {
            compiling_relay(&worker->compiling, worker->scratch, worker->python->build->listener);
        }
        ssize_t moved =
            recv(worker->channel, (char *)reply + done, sizeof *reply - done, MSG_DONTWAIT);
        if (moved > 0) {
            done += (size_t)moved;
        } else if (moved == 0 || (errno != EAGAIN && errno != EINTR)) {
            explain_death(worker, error);
            return false;
        } else if (!within_time(worker, &watch, patience, error)) {
            return false;
        }
    }
    return true;
}

/*
 * Once the library is loaded, a reply may be its forgery. It gains no more by one than it could by
 * calling what is missing, or by using memory up: never a retry, and never blame for the problem.
 */
static ErrorKind believed_kind(const WorkerProcess *worker, ErrorKind claimed)
{
    WorkerStage stage = worker->stage;
    bool has_loaded_all = stage == STAGE_SERVING && !worker->python;
    switch (claimed) {
    case ERROR_NONE: return ERROR_NONE;
    case ERROR_RESOURCES: return stage == STAGE_OPENING ? ERROR_RESOURCES : ERROR_LIMIT;
    case ERROR_UNSUPPORTED:
    case ERROR_LIBRARY:
    case ERROR_TOOLCHAIN: return has_loaded_all ? ERROR_CANDIDATE : claimed;
    default: return ERROR_CANDIDATE;
    }
}

static bool is_possible_time(double seconds)
{
    return seconds >= 0 && seconds < LONGEST_CALL_SECONDS;
}

/* A worker knows no source lines, and one that it named would be read out of any file. */
static void distrust(const WorkerProcess *worker, WorkerReply *reply)
{
    Error claimed = reply->error;
    error_sanitize(&claimed);
    error_format(&reply->error,
                 worker->is_ours ? claimed.kind : believed_kind(worker, claimed.kind), "%s",
                 claimed.message);
    text_sanitize(reply->device_name, sizeof reply->device_name);
    text_sanitize(reply->driver, sizeof reply->driver);
    if (!is_possible_time(reply->seconds) || !is_possible_time(reply->processor_seconds)) {
        reply->seconds = reply->processor_seconds = 0;
        error_format(&reply->error, ERROR_CANDIDATE, "it forged a reply, with an impossible time");
    } else if (reply->crash_address) {
        explain_crash(reply);
    }
}

Patience worker_patience(double timeout)
{
    return (Patience){.alone = timeout, .served = VIRTUAL_SLOWNESS * timeout};
}

bool worker_await(WorkerProcess *worker, double timeout, WorkerReply *reply)
{
    return worker_await_with(worker, worker_patience(timeout), reply);
}

bool worker_await_with(WorkerProcess *worker, Patience patience, WorkerReply *reply)
{
    Error error;
    worker->timed_out = false;
    if (receive(worker, patience, reply, &error)) {
        distrust(worker, reply);
    } else {
        *reply = (WorkerReply){.error = error};
    }
    if (worker->stage == STAGE_OPENING && reply->error.kind == ERROR_CANDIDATE) {
        reply->error.kind = ERROR_TOOLCHAIN;
        error_prefix(&reply->error, "the worker cannot start: ");
    }
    worker->stage = worker->stage == STAGE_OPENING ? STAGE_LOADING : STAGE_SERVING;
    return reply->error.kind == ERROR_NONE;
}
