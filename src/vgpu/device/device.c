#include "vgpu/device/device.h"

#include "base/symbols.h"
#include "base/text.h"
#include "vgpu/device/assembly.h"
#include "vgpu/exec/sampler.h"
#include "vgpu/link/link.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

static void apply_settings(Device *device, const ControlRequest *settings)
{
    device->settings = *settings;
    observer_configure(device->observer, settings);
    device->memory.stretch++;
    device->memory.fill = (uint8_t)settings->fill;
    device->schedules = (Random){settings->schedule};
}

static int count_cores(void)
{
    const char *wanted = getenv("KERNVET_THREADS");
    cpu_set_t cores;
    long count = 1;
    if (wanted) {
        count = strtol(wanted, NULL, 10);
    } else if (sched_getaffinity(0, sizeof cores, &cores) == 0) {
        count = CPU_COUNT(&cores);
    }
    return (int)MAX(1, MIN(count, CPU_SETSIZE));
}

bool device_init(Device *device, const ControlRequest *settings, int shared_file, int store,
                 Error *error)
{
    const GpuModel *model = gpu_model((int)settings->architecture);
    *device = (Device){.model = &device->card,
                       .is_beside_real = settings->card == CARD_BESIDE_REAL,
                       .is_session = settings->launch_budget > 0,
                       .heap.size = DEFAULT_HEAP_BYTES,
                       .stack_limit = DEFAULT_STACK_BYTES,
                       .watch.store_file = store,
                       .has_assembler = settings->has_assembler,
                       .host_threads = count_cores()};
    device->staging =
        mmap(NULL, VGPU_STAGING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, shared_file, 0);
    if (!model || device->staging == MAP_FAILED) {
        return error_set(error, ERROR_RESOURCES, "the virtual GPU cannot start");
    }
    const GpuCard *other = gpu_other_card(model->architecture, (int)settings->card);
    device->card = *model;
    device->card.multiprocessors = other ? other->multiprocessors : model->multiprocessors;
    memory_init(&device->memory, settings->memory_limit, settings->sparse, shared_file);
    device->observer = observer_create(&device->memory, &device->timeline, &device->report.fault);
    if (device->is_session) {
        memory_add_pool(&device->memory);
        observer_serve_session(device->observer, &device->waivers);
    }
    if (settings->effort > 0) {
        device->sampler = sampler_create(&device->memory);
        sampler_begin_call(device->sampler, settings->effort, settings->schedule);
    }
    apply_settings(device, settings);
    return true;
}

void device_destroy(Device *device)
{
    for (size_t i = 0; i < device->kernel_count; i++) {
        program_free(device->kernels[i]);
    }
    for (size_t i = 0; i < device->module_count; i++) {
        ptx_free(&device->modules[i]->ptx);
        arena_free(&device->modules[i]->arena);
    }
    watch_destroy(device);
    memory_destroy(&device->memory);
    observer_destroy(device->observer);
    sampler_destroy(device->sampler);
    munmap(device->staging, VGPU_STAGING_BYTES);
    arena_free(&device->reach.arena);
    arena_free(&device->timeline.arena);
    arena_free(&device->arena);
}

RuntimeStatus device_fault(Device *device, FindingKind kind, const Error *error,
                           RuntimeStatus status)
{
    if (device->report.fault.kind == FINDING_NONE) {
        device->report.fault = (Finding){kind, *error};
    }
    return status;
}

void device_begin(Device *device, const ControlRequest *settings, const WatchedBuffer *buffers)
{
    apply_settings(device, settings);
    Finding earlier = device->report.fault;
    device->report = (DeviceReport){.fault = earlier};
    reach_reset(&device->reach);
    if (device->is_session) {
        session_resume(device);
    }
    if (device->sampler) {
        sampler_begin_call(device->sampler, settings->effort, settings->schedule);
    }
    watch_begin(device, settings, buffers);
}

static UncheckedSet list_unchecked(const Device *device)
{
    UncheckedSet unchecked = device->unseen;
    if (device->lacks_assembly) {
        unchecked_add(&unchecked, UNCHECKED_ASSEMBLY);
    }
    for (size_t i = 0; i < device->module_count; i++) {
        if (device->modules[i]->failure.kind != ERROR_NONE) {
            unchecked_add(&unchecked, UNCHECKED_KERNELS);
        }
    }
    return unchecked;
}

void device_end(Device *device)
{
    DeviceReport *report = &device->report;
    assembly_finish(device);
    observer_report(device->observer, report);
    report->counts_multiprocessors = device->counts_multiprocessors;
    report->unchecked |= list_unchecked(device);
    reach_report(&device->reach, &report->reached);
    if (device->sampler) {
        sampling_conclude(device);
    }
    session_report(device);
    watch_end(device);
}

void device_forget(Device *device)
{
    watch_forget(device);
    observer_forget(device->observer);
    apply_settings(device, &(ControlRequest){.library = device->settings.library,
                                             .fill = device->settings.fill,
                                             .budget = device->settings.budget});
    device->mapped_bytes_written = 0;
    device->was_not_ready = false;
    device->report = (DeviceReport){0};
}

static RuntimeStatus call_describe_device(const Call *call)
{
    const Device *device = call->device;
    call->results[0] = (uint64_t)device->model->architecture;
    call->results[1] = device->memory.budget.limit;
    call->results[2] = device->memory.budget.limit - device->memory.budget.used;
    return STATUS_SUCCESS;
}

static RuntimeStatus call_count_multiprocessors(const Call *call)
{
    call->device->counts_multiprocessors |= call->arguments[0] != 0;
    call->results[0] = (uint64_t)call->device->model->multiprocessors;
    return STATUS_SUCCESS;
}

static RuntimeStatus call_create_stream(const Call *call)
{
    Timeline *timeline = &call->device->timeline;
    bool blocking = call->arguments[0];
    observe_new_stream(call->device->observer, blocking);
    timeline_add_stream(timeline, blocking);
    call->results[0] = call->device->timeline.stream_count;
    return STATUS_SUCCESS;
}

/* Events are numbered from 1. */
static VectorClock *find_event(const Call *call)
{
    uint64_t index = call->arguments[0] - 1;
    return index < call->device->event_count ? &call->device->events[index] : NULL;
}

static RuntimeStatus call_record_event(const Call *call)
{
    Device *device = call->device;
    VectorClock *event = find_event(call);
    event = event ? event : ARENA_PUSH(&device->arena, device->events, device->event_count);
    *event = timeline_record(&device->timeline, call->stream);
    call->results[0] = (uint64_t)(event - device->events) + 1;
    return STATUS_SUCCESS;
}

/* Waiting for an event that was never recorded does nothing. */
static RuntimeStatus call_stream_waits(const Call *call)
{
    if (find_event(call)) {
        timeline_stream_waits(&call->device->timeline, call->stream, find_event(call));
    }
    return STATUS_SUCCESS;
}

static RuntimeStatus end_host_wait(Device *device)
{
    observe_host_wait(device->observer);
    return STATUS_SUCCESS;
}

/* Every other query finds the work still pending, so code that ignores the answer has not waited.
 */
static RuntimeStatus host_waits_for(const Call *call, const VectorClock *work)
{
    Device *device = call->device;
    if (call->arguments[1] && device->settings.observed &&
        !timeline_is_awaited(&device->timeline, work)) {
        device->was_not_ready = !device->was_not_ready;
        if (device->was_not_ready) {
            return STATUS_NOT_READY;
        }
    }
    timeline_host_waits(&device->timeline, work);
    return end_host_wait(device);
}

static RuntimeStatus call_host_waits_for_event(const Call *call)
{
    return find_event(call) ? host_waits_for(call, find_event(call)) : STATUS_SUCCESS;
}

static RuntimeStatus call_host_waits_for_stream(const Call *call)
{
    VectorClock clock = timeline_record(&call->device->timeline, call->stream);
    return host_waits_for(call, &clock);
}

static RuntimeStatus call_host_waits_for_all(const Call *call)
{
    timeline_host_waits_for_all(&call->device->timeline);
    return end_host_wait(call->device);
}

static RuntimeStatus call_unsupported(const Call *call)
{
    Error error;
    error_format(&error, ERROR_UNSUPPORTED, "the virtual GPU does not implement %.200s",
                 call->device->staging);
    if (call->arguments[0]) {
        explain_library_call((const char *)call->device->staging, &error);
    }
    return device_fault(call->device, FINDING_UNDECIDED, &error, STATUS_NOT_SUPPORTED);
}

static RuntimeReply answer(Device *device, const RuntimeRequest *request)
{
    static RuntimeStatus (*const calls[CALL_COUNT])(const Call *) = {
        [CALL_DESCRIBE_DEVICE] = call_describe_device,
        [CALL_COUNT_MULTIPROCESSORS] = call_count_multiprocessors,
        [CALL_SET_LIMIT] = call_set_limit,
        [CALL_LOAD_MODULE] = call_load_module,
        [CALL_TRY_MODULE] = call_try_module,
        [CALL_FIND_VARIABLE] = call_find_variable,
        [CALL_FIND_KERNEL] = call_find_kernel,
        [CALL_ALLOW_SHARED] = call_allow_shared,
        [CALL_ALLOW_CLUSTERS] = call_allow_clusters,
        [CALL_LAUNCH] = call_launch,
        [CALL_ALLOCATE] = call_allocate,
        [CALL_FREE] = call_free,
        [CALL_DESCRIBE_ADDRESS] = call_describe_address,
        [CALL_SET_WINDOW] = call_set_window,
        [CALL_WRITE] = call_write,
        [CALL_READ] = call_read,
        [CALL_COPY] = call_copy,
        [CALL_FILL] = call_fill,
        [CALL_LIST_SHARED] = call_list_shared,
        [CALL_HOST_TOUCHES] = call_host_touches,
        [CALL_NOTE_UNCHECKED] = call_note_unchecked,
        [CALL_NOTE_TENSOR] = call_note_tensor,
        [CALL_NOTE_CALL] = call_note_call,
        [CALL_CREATE_STREAM] = call_create_stream,
        [CALL_RECORD_EVENT] = call_record_event,
        [CALL_STREAM_WAITS] = call_stream_waits,
        [CALL_HOST_WAITS_FOR_EVENT] = call_host_waits_for_event,
        [CALL_HOST_WAITS_FOR_STREAM] = call_host_waits_for_stream,
        [CALL_HOST_WAITS_FOR_ALL] = call_host_waits_for_all,
        [CALL_UNSUPPORTED] = call_unsupported,
        [CALL_LIBRARY_READ] = call_library_read,
        [CALL_LIBRARY_WRITE] = call_library_write,
        [CALL_LIBRARY_SCATTER] = call_library_scatter,
        [CALL_LIBRARY_OPERATOR] = call_library_operator,
        [CALL_LIBRARY_ASK] = call_library_ask,
        [CALL_LIBRARY_SKIP] = call_library_skip,
        [CALL_LIBRARY_REPEAT] = call_library_repeat,
        [CALL_LIBRARY_MISUSE] = call_library_misuse,
        [CALL_POOL_TAKE] = call_pool_take,
        [CALL_POOL_OPEN] = call_pool_open,
        [CALL_POOL_DROP] = call_pool_drop,
    };
    RuntimeReply reply = {.status = device->sticky};
    if (request->call >= CALL_COUNT || request->stream > device->timeline.stream_count) {
        reply.status = STATUS_INVALID_HANDLE;
    } else if (device->sticky == STATUS_SUCCESS ||
               (device->is_session &&
                (request->call == CALL_FREE || request->call == CALL_POOL_DROP))) {
        Call call = {device, request->stream, request->arguments, reply.results};
        reply.status = device->settings.audited
                           ? audit_call(&call, (RuntimeCall)request->call, calls[request->call])
                           : calls[request->call](&call);
    }
    return reply;
}

/* A program that has no library could otherwise pass the host's work off as the device's. */
RuntimeReply device_call(Device *device, const RuntimeRequest *request)
{
    RuntimeRequest plain = *request;
    switch (device->settings.library ? CALL_COUNT : request->call) {
    case CALL_LIBRARY_READ: plain.call = CALL_READ; break;
    case CALL_LIBRARY_WRITE: plain.call = CALL_WRITE; break;
    case CALL_LIBRARY_SCATTER:
    case CALL_LIBRARY_SKIP:
    case CALL_LIBRARY_REPEAT:
    case CALL_LIBRARY_OPERATOR: return (RuntimeReply){.status = device->sticky};
    default: break;
    }
    return answer(device, &plain);
}
