#include "run/worker/serve.h"

#include "base/channel.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/signals.h"
#include "base/stopwatch.h"
#include "base/symbols.h"
#include "run/worker/backend.h"
#include "run/worker/confine.h"
#include "run/worker/launcher.h"
#include "run/worker/probe.h"

#include <dlfcn.h>
#include <ffi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* Buffers are kept while they are large enough, so the same addresses come back with new values. */
typedef struct {
    char *memory;
    size_t capacity;
} Buffer;

/* All that one call has to itself. Only a volley of timed calls uses more than the first. */
typedef struct {
    WorkerRequest prepared;
    Buffer *buffers; /* one for every parameter, as `prepared.arguments` has */
    bool awaits_delivery;
} Slot;

typedef struct {
    const Backend *backend;
    void *device;
    void (*entry)(void);
    void **stream;            /* where the code finds its caller's, or NULL if it has none */
    const Launcher *launcher; /* in place of an entry, with its state */
    void *kernels;
    Interpreter *python; /* that this process is, or NULL */
    char *exchange;
    size_t exchange_bytes;
    Slot slots[MAX_VOLLEY];
    Slot *slot; /* the current one */
    /* One of each for every parameter. */
    Arena arena;
    size_t count;
    ffi_type **types;
    void **values;
} Worker;

static bool send_reply(const WorkerReply *reply)
{
    return channel_send(WORKER_CHANNEL, reply, sizeof *reply, NO_DEADLINE) == CHANNEL_OK;
}

static void report_crash(const char *message, const siginfo_t *information)
{
    if (signal_came_from_outside(information)) {
        return;
    }
    WorkerReply reply = {.error.kind = ERROR_CANDIDATE,
                         .crash_address = (uintptr_t)information->si_addr};
    memcpy(reply.error.message, message, strlen(message) + 1);
    _exit(write(WORKER_CHANNEL, &reply, sizeof reply) > 0 ? EXIT_FAILURE : 2);
}

static void report_host_crash(int number, siginfo_t *information, void *context)
{
    (void)number;
    (void)context;
    report_crash("the host code crashes with a segmentation fault", information);
}

/* On a CPU, OpenCL runs kernels in this process. */
static void report_kernel_crash(int number, siginfo_t *information, void *context)
{
    (void)number;
    (void)context;
    report_crash("a kernel crashes with a segmentation fault", information);
}

static void die_if_own_doing(int number, siginfo_t *information, void *context)
{
    (void)context;
    if (!signal_came_from_outside(information)) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

/* Python and drivers have handlers that would turn a signal from outside into an error. */
static void catch_crashes(void (*report)(int, siginfo_t *, void *))
{
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        if (sigaction(number, NULL, &action) != 0 || action.sa_handler == SIG_IGN) {
            continue;
        }
        /* PoCL steps over a division by zero, which OpenCL allows. */
        bool is_handled = action.sa_handler != SIG_DFL;
        if (number == SIGSEGV || (signal_is_own_doing(number) && !is_handled)) {
            action = (struct sigaction){.sa_flags = SA_SIGINFO | SA_RESTART};
            action.sa_sigaction = number == SIGSEGV ? report : die_if_own_doing;
            sigaction(number, &action, NULL);
        } else if (!signal_is_own_doing(number) && !signal_is_harmless(number)) {
            signal(number, SIG_DFL);
        }
    }
}

/* A missing symbol may be in a library of the device's vendor, which gets one chance for each. */
static void *open_library(const Worker *worker, const char *path, Error *error)
{
    static const char marker[] = "undefined symbol: ";
    char supplied[sizeof error->message] = "";
    for (;;) {
        void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        if (library) {
            return library;
        }
        char reason[sizeof error->message];
        text_copy(reason, sizeof reason, dlerror());
        const char *symbol = strstr(reason, marker);
        if (!symbol) {
            error_format(error, ERROR_TOOLCHAIN, "cannot load the compiled code: %s", reason);
            return NULL;
        }
        symbol += strlen(marker);
        if (text_equal(symbol, supplied) || !worker->backend->supply ||
            !worker->backend->supply(worker->device, symbol)) {
            explain_missing_symbol(symbol, error);
            return NULL;
        }
        text_copy(supplied, sizeof supplied, symbol);
    }
}

static bool load_kernels(Worker *worker, const WorkerSetup *setup, Error *error)
{
    worker->launcher = setup->backend == BACKEND_OPENCL ? &opencl_launcher : &ptx_launcher;
    worker->kernels = worker->launcher->load(worker->device, setup, error);
    catch_crashes(report_kernel_crash); /* after the driver, which may set a handler of its own */
    return worker->kernels != NULL;
}

static bool load(Worker *worker, const WorkerSetup *setup, WorkerReply *reply)
{
    Error *error = &reply->error;
    static const Backend *const backends[] = {&cpu_backend, &cuda_backend, &opencl_backend};
    worker->backend = backends[setup->backend];
    bool probes_now = setup->probe && setup->backend == BACKEND_CUDA;
    worker->device = worker->backend->open(setup, reply);
    bool opened = worker->device && (!probes_now || probe_cuda(worker->device, error)) &&
                  (!setup->gives_up_processes || confine_process(error));
    if (!opened || !setup->library[0] || !send_reply(reply)) {
        return opened;
    }
    if (worker->python) {
        catch_crashes(report_host_crash);
        worker->launcher = &python_launcher;
        worker->kernels = worker->python;
        worker->stream = &worker->python->stream;
        return interpreter_load(worker->python, worker->backend, worker->device, setup, error);
    }
    if (setup->backend == BACKEND_OPENCL || setup->program.launch_count > 0) {
        return load_kernels(worker, setup, error);
    }
    catch_crashes(report_host_crash);
    void *library = open_library(worker, setup->library, error);
    if (!library) {
        return false;
    }
    void *generated = dlsym(library, GENERATED_ENTRY);
    worker->stream = generated ? dlsym(library, GENERATED_STREAM) : NULL;
    worker->entry = generated ? generated : dlsym(library, setup->entry);
    return worker->entry ||
           error_set(error, ERROR_CANDIDATE, "it has no function named %s%s", setup->entry,
                     setup->backend == BACKEND_CUDA ? "; declare it extern \"C\"" : "");
}

static size_t guarded_bytes(const WireArgument *argument)
{
    return argument->bytes + 2UL * GUARD_BYTES;
}

static bool reserve(Worker *worker, Buffer *buffer, size_t size, Error *error)
{
    enum { LARGEST_STEP = 1 << 20, STEPS_IN_ALL = 32 << 20, PAGE = 4096 };
    if (size <= buffer->capacity) {
        return true;
    }
    if (buffer->memory) {
        worker->backend->release(worker->device, buffer->memory, buffer->capacity);
    }
    size = roundup(size, MIN(LARGEST_STEP, roundup(STEPS_IN_ALL / worker->count, PAGE)));
    buffer->memory = worker->backend->allocate(worker->device, size, error);
    buffer->capacity = buffer->memory ? size : 0;
    return buffer->memory != NULL;
}

static bool map_exchange(Worker *worker, size_t size, Error *error)
{
    if (size <= worker->exchange_bytes) {
        return true;
    }
    if (worker->exchange) {
        munmap(worker->exchange, worker->exchange_bytes);
    }
    worker->exchange = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, WORKER_EXCHANGE, 0);
    worker->exchange_bytes = size;
    return worker->exchange != MAP_FAILED ||
           error_set(error, ERROR_RESOURCES, "cannot map %zu bytes of inputs", size);
}

static void select_slot(Worker *worker, uint32_t index)
{
    Slot *slot = worker->slot = &worker->slots[index];
    if (!slot->buffers) {
        slot->prepared.arguments = ARENA_NEW(&worker->arena, WireArgument, worker->count);
        slot->buffers = ARENA_NEW(&worker->arena, Buffer, worker->count);
    }
    if (worker->python) {
        worker->python->slot = index;
    }
}

static bool take_request(Worker *worker, const WorkerRequest *request, Error *error)
{
    if (!map_exchange(worker, request->exchange_bytes, error)) {
        return false;
    }
    WireArgument *arguments = worker->slot->prepared.arguments;
    worker->slot->prepared = *request;
    worker->slot->prepared.arguments =
        memcpy(arguments, worker->exchange, worker->count * sizeof(WireArgument));
    return true;
}

static bool allocate(Worker *worker, const WorkerRequest *request, Error *error)
{
    if (!take_request(worker, request, error)) {
        return false;
    }
    WireArgument *told = (WireArgument *)worker->exchange;
    for (size_t i = 0; i < worker->count; i++) {
        WireArgument *argument = &worker->slot->prepared.arguments[i];
        Buffer *buffer = &worker->slot->buffers[i];
        if (!argument->is_buffer) {
            continue;
        }
        if (!reserve(worker, buffer, argument->shift + guarded_bytes(argument), error)) {
            return false;
        }
        told[i].scalar = argument->scalar =
            (uintptr_t)buffer->memory + argument->shift + GUARD_BYTES;
    }
    return true;
}

static bool prepare(Worker *worker, const WorkerRequest *request, WorkerReply *reply)
{
    const Backend *backend = worker->backend;
    Error *error = &reply->error;
    bool prepared = allocate(worker, request, error);
    for (size_t i = 0; prepared && request->relays && i < worker->count; i++) {
        const WireArgument *argument = &worker->slot->prepared.arguments[i];
        prepared =
            !argument->is_buffer ||
            backend->copy(worker->device, worker->slot->buffers[i].memory + argument->shift,
                          worker->exchange + argument->offset, guarded_bytes(argument), error);
    }
    prepared = prepared &&
               (!worker->launcher ||
                worker->launcher->bind(worker->kernels, &worker->slot->prepared, error)) &&
               (!request->cold || backend->empty_cache(worker->device, error)) &&
               backend->wait(worker->device, error);
    if (prepared && request->traces) {
        backend->begin_trace(worker->device);
    }
    return prepared;
}

/*
 * A half travels in the low bits of a float's register as _Float16, and of an integer's as __half.
 * Integers fill their whole slot, on the stack too, so that a source may declare them wider.
 */
static ffi_type *passing_type(const Worker *worker, const WireArgument *argument)
{
    bool as_float = argument->type == TYPE_F32 ||
                    (argument->type == TYPE_F16 && worker->backend == &cpu_backend);
    if (argument->is_buffer) {
        return &ffi_type_pointer;
    }
    if (as_float) {
        return &ffi_type_float;
    }
    return argument->type == TYPE_F64 ? &ffi_type_double : &ffi_type_uint64;
}

static bool watches_stream(const Worker *worker)
{
    return worker->stream && worker->slot->prepared.stream != STREAM_UNWATCHED;
}

static bool enter_stream(Worker *worker, Error *error)
{
    return !watches_stream(worker) ||
           worker->backend->enter_stream(worker->device, worker->slot->prepared.stream,
                                         worker->stream, error);
}

static bool wait_after_call(Worker *worker, Error *error)
{
    if (watches_stream(worker)) {
        worker->backend->leave_stream(worker->device, *worker->stream);
    }
    return worker->backend->wait(worker->device, error);
}

static bool launch(Worker *worker, bool by_device_clock, WorkerReply *reply)
{
    const Backend *backend = worker->backend;
    Error *error = &reply->error;
    double start = clock_seconds();
    /* OpenCL's launches start the clock themselves. */
    if ((by_device_clock && worker->python && !backend->start_timer(worker->device, error)) ||
        !worker->launcher->launch(worker->kernels, &worker->slot->prepared, error)) {
        return false;
    }
    bool succeeded = by_device_clock ? backend->stop_timer(worker->device, &reply->seconds, error)
                                     : wait_after_call(worker, error);
    reply->seconds = by_device_clock ? reply->seconds : clock_seconds() - start;
    worker->slot->awaits_delivery = succeeded && worker->python;
    return succeeded;
}

static bool deliver(Worker *worker, Error *error)
{
    bool is_due = worker->slot->awaits_delivery;
    worker->slot->awaits_delivery = false;
    return !is_due || interpreter_deliver(worker->python, error);
}

static bool call(Worker *worker, bool by_device_clock, WorkerReply *reply)
{
    if (worker->launcher) {
        return launch(worker, by_device_clock, reply);
    }
    const Backend *backend = worker->backend;
    WorkerRequest *request = &worker->slot->prepared;
    ffi_type **types = worker->types;
    void **values = worker->values;
    for (size_t i = 0; i < request->argument_count; i++) {
        types[i] = passing_type(worker, &request->arguments[i]);
        values[i] = &request->arguments[i].scalar;
    }
    ffi_cif signature;
    ffi_prep_cif(&signature, FFI_DEFAULT_ABI, request->argument_count, &ffi_type_void, types);
    if (by_device_clock) {
        if (!backend->start_timer(worker->device, &reply->error)) {
            return false;
        }
        ffi_call(&signature, worker->entry, NULL, values);
        return backend->stop_timer(worker->device, &reply->seconds, &reply->error);
    }
    double start = clock_seconds();
    ffi_call(&signature, worker->entry, NULL, values);
    bool succeeded = wait_after_call(worker, &reply->error);
    reply->seconds = clock_seconds() - start;
    return succeeded;
}

/* The calling thread may do a share of the work, or only wait for a pool that does it all. */
static bool call_untimed(Worker *worker, WorkerReply *reply)
{
    double process = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    double thread = clock_read(CLOCK_THREAD_CPUTIME_ID);
    bool succeeded = enter_stream(worker, &reply->error) && call(worker, false, reply) &&
                     deliver(worker, &reply->error);
    thread = clock_read(CLOCK_THREAD_CPUTIME_ID) - thread;
    process = clock_read(CLOCK_PROCESS_CPUTIME_ID) - process;
    reply->processor_seconds = fmin(reply->seconds, fmax(thread, process / processor_count()));
    return succeeded;
}

/*
 * Under a trace the host's clock is only a fallback, and events would slow the calls. On a GPU,
 * what Python returns is copied to the outputs when they are fetched, so that no clock sees that.
 */
static bool call_timed(Worker *worker, uint32_t last, WorkerReply *reply)
{
    bool has_clock = worker->backend->start_timer != NULL;
    bool by_device_clock = has_clock && !worker->slots[last].prepared.traces;
    double seconds = 0;
    bool succeeded = true;
    for (uint32_t i = 0; succeeded && i <= last; i++) {
        select_slot(worker, i);
        succeeded = call(worker, by_device_clock, reply);
        seconds += reply->seconds;
    }
    reply->seconds = seconds;
    return succeeded && (has_clock || deliver(worker, &reply->error));
}

static void bring_into_cache(const volatile char *bytes, size_t size)
{
    enum { CACHE_LINE = 64 };
    for (size_t i = 0; i < size; i += CACHE_LINE) {
        (void)bytes[i];
    }
}

static bool call_in_place(Worker *worker, const WorkerRequest *request, WorkerReply *reply)
{
    if (!take_request(worker, request, &reply->error)) {
        return false;
    }
    for (size_t i = 0; i < request->argument_count; i++) {
        WireArgument *argument = &worker->slot->prepared.arguments[i];
        if (argument->is_buffer) {
            argument->scalar = (uintptr_t)worker->exchange + argument->offset + GUARD_BYTES;
        }
    }
    if (!request->cold && worker->exchange) {
        bring_into_cache(worker->exchange, request->exchange_bytes);
    }
    return call(worker, false, reply);
}

static bool fetch(Worker *worker, WorkerReply *reply)
{
    bool fetched = deliver(worker, &reply->error);
    for (size_t i = 0; fetched && i < worker->slot->prepared.argument_count; i++) {
        const WireArgument *argument = &worker->slot->prepared.arguments[i];
        fetched = !argument->fetched ||
                  worker->backend->copy(worker->device, worker->exchange + argument->offset,
                                        worker->slot->buffers[i].memory + argument->shift,
                                        guarded_bytes(argument), &reply->error);
    }
    return fetched;
}

static bool obey(Worker *worker, const WorkerRequest *request, WorkerReply *reply)
{
    select_slot(worker, request->slot);
    switch (request->command) {
    case WORKER_ALLOCATE: return allocate(worker, request, &reply->error);
    case WORKER_PREPARE: return prepare(worker, request, reply);
    case WORKER_CALL: return call_untimed(worker, reply);
    case WORKER_TIMED_CALL: return call_timed(worker, request->slot, reply);
    case WORKER_END_TRACE:
        reply->seconds = worker->backend->end_trace(worker->device, request->slot + 1);
        return true;
    case WORKER_TRY_TRACE: reply->seconds = worker->backend->try_trace(worker->device); return true;
    case WORKER_CALL_IN_PLACE: return call_in_place(worker, request, reply);
    case WORKER_MEASURE:
        return worker->backend->measure(worker->device, request->exchange_bytes, &reply->peaks,
                                        &reply->error);
    default: return fetch(worker, reply);
    }
}

static bool serve(Worker *worker)
{
    WorkerRequest request;
    WorkerReply reply = {0};
    if (channel_receive(WORKER_CHANNEL, &request, sizeof request, NO_DEADLINE) != CHANNEL_OK) {
        return false;
    }
    bool succeeded = obey(worker, &request, &reply);
    if (worker->python) {
        reply.finding = worker->python->finding;
        reply.variants = worker->python->variants;
        reply.gradients = worker->python->gradients;
    }
    return send_reply(&reply) && (succeeded || reply.finding == FINDING_REFUSED);
}

static bool take_signature(Worker *worker, Signature *signature, Error *error)
{
    Arena *arena = &worker->arena;
    size_t count = worker->count = signature->count;
    worker->types = ARENA_NEW(arena, ffi_type *, count);
    worker->values = ARENA_NEW(arena, void *, count);
    signature->parameters = ARENA_NEW(arena, SignatureEntry, count);
    return file_read_at(WORKER_EXCHANGE, signature->parameters, count * sizeof(SignatureEntry),
                        0) ||
           error_set(error, ERROR_RESOURCES, "cannot read the problem's signature");
}

void serve_judge(Interpreter *python)
{
    WorkerSetup setup;
    if (channel_receive(WORKER_CHANNEL, &setup, sizeof setup, NO_DEADLINE) != CHANNEL_OK) {
        fputs("kernvet-worker is started by kernvet\n", stderr);
        _exit(EXIT_FAILURE);
    }
    Worker worker = {.python = python};
    WorkerReply reply = {0};
    bool loaded =
        take_signature(&worker, &setup.signature, &reply.error) && load(&worker, &setup, &reply);
    if (send_reply(&reply) && loaded) {
        while (serve(&worker)) {
        }
    }
    _exit(EXIT_SUCCESS); /* the candidate's destructors have nothing to add */
}
