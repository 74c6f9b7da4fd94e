/* The back end for OpenCL: memory, the queue and its clock. */
#include "run/worker/opencl.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_BINARY_BYTES = 1 << 28, BLOCKING = 1 };

/* Drivers report a near cache as the global one, so this is twice the largest that is common. */
#define CACHE_FILLER_BYTES (256ULL << 20)

static void describe(const OpenclApi *api, int index, WorkerReply *reply)
{
    char platform[256] = "";
    char version[256] = "";
    api->clGetPlatformInfo(api->platform, CL_PLATFORM_NAME, sizeof platform, platform, NULL);
    api->clGetDeviceInfo(api->device, CL_DRIVER_VERSION, sizeof version, version, NULL);
    api->clGetDeviceInfo(api->device, CL_DEVICE_NAME, sizeof reply->device_name, reply->device_name,
                         NULL);
    text_format(reply->driver, sizeof reply->driver, "%s %s", platform, version);
    text_format(reply->device_uuid, sizeof reply->device_uuid, "OpenCL-%d-%.16s", index,
                hash_bytes(reply->device_name, strlen(reply->device_name)).text);
    reply->alignment = (uint32_t)opencl_device_number(api, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8;
}

static void *opencl_open(const WorkerSetup *setup, WorkerReply *reply)
{
    Opencl *opencl = allocate_zeroed(sizeof *opencl);
    OpenclApi *api = &opencl->api;
    int status = 0;
    if (opencl_connect(api, setup->device, &reply->error)) {
        describe(api, setup->device, reply);
        opencl->is_cpu = opencl_device_number(api, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU;
        opencl->queue = api->clCreateCommandQueue(api->context, api->device,
                                                  CL_QUEUE_PROFILING_ENABLE, &status);
        if (opencl_succeeded(status, ERROR_TOOLCHAIN, "cannot make a queue", &reply->error)) {
            opencl->memory_count = setup->signature.count + 1; /* and one to empty the cache with */
            opencl->memories = allocate_zeroed(opencl->memory_count * sizeof *opencl->memories);
            return opencl;
        }
    }
    free(opencl);
    return NULL;
}

bool opencl_load_program(Opencl *opencl, const char *path, Error *error)
{
    OpenclApi *api = &opencl->api;
    Arena arena = {0};
    size_t size = 0;
    const char *binary = file_read(&arena, path, MAX_BINARY_BYTES, &size, error);
    int status = 0;
    if (binary) {
        opencl->program = api->clCreateProgramWithBinary(api->context, 1, &api->device, &size,
                                                         &binary, NULL, &status);
        status = status ? status
                        : api->clBuildProgram(opencl->program, 1, &api->device,
                                              "-cl-kernel-arg-info", NULL, NULL);
    } else {
        error->kind = ERROR_TOOLCHAIN;
    }
    arena_free(&arena);
    return binary &&
           opencl_succeeded(status, ERROR_TOOLCHAIN, "cannot load the compiled code", error);
}

OpenclMemory *opencl_memory_at(Opencl *opencl, uintptr_t address)
{
    for (size_t i = 0; i < opencl->memory_count; i++) {
        OpenclMemory *memory = &opencl->memories[i];
        if (address - (uintptr_t)memory->start < memory->size) {
            return memory;
        }
    }
    return NULL;
}

/* A CPU works in the range itself, where a long overrun crashes instead of damaging the driver. */
static void *opencl_allocate(void *state, size_t size, Error *error)
{
    Opencl *opencl = state;
    OpenclMemory *memory = opencl->memories;
    while (memory->start) {
        memory++;
    }
    char *start = cpu_backend.allocate(NULL, size, error);
    if (!start) {
        return NULL;
    }
    int status = 0;
    void *buffer = opencl->api.clCreateBuffer(
        opencl->api.context, CL_MEM_READ_WRITE | (opencl->is_cpu ? CL_MEM_USE_HOST_PTR : 0), size,
        opencl->is_cpu ? start : NULL, &status);
    if (!opencl_succeeded(status, ERROR_RESOURCES, "cannot allocate a buffer", error)) {
        cpu_backend.release(NULL, start, size);
        return NULL;
    }
    *memory = (OpenclMemory){start, size, buffer};
    return start;
}

static void opencl_release(void *state, void *start, size_t size)
{
    Opencl *opencl = state;
    OpenclMemory *memory = opencl_memory_at(opencl, (uintptr_t)start);
    opencl->api.clReleaseMemObject(memory->buffer);
    cpu_backend.release(NULL, start, size);
    *memory = (OpenclMemory){0};
}

/* Between the host and the device, either way. */
static bool opencl_copy(void *state, void *to, const void *from, size_t size, Error *error)
{
    Opencl *opencl = state;
    const OpenclApi *api = &opencl->api;
    const OpenclMemory *written = opencl_memory_at(opencl, (uintptr_t)to);
    const OpenclMemory *read = opencl_memory_at(opencl, (uintptr_t)from);
    int status = written ? api->clEnqueueWriteBuffer(opencl->queue, written->buffer, BLOCKING,
                                                     (size_t)((char *)to - written->start), size,
                                                     from, 0, NULL, NULL)
                         : api->clEnqueueReadBuffer(opencl->queue, read->buffer, BLOCKING,
                                                    (size_t)((const char *)from - read->start),
                                                    size, to, 0, NULL, NULL);
    return opencl_succeeded(status, ERROR_CANDIDATE, "cannot copy a buffer", error);
}

bool opencl_enqueue(Opencl *opencl, void *kernel, unsigned dimensions, const size_t *global,
                    const size_t *local, Error *error)
{
    int status =
        opencl->api.clEnqueueNDRangeKernel(opencl->queue, kernel, dimensions, NULL, global, local,
                                           0, NULL, &opencl->events[opencl->event_count]);
    opencl->event_count += status == 0;
    return opencl_succeeded(status, ERROR_CANDIDATE, "a launch fails", error);
}

/* `seconds`, which may be NULL, is from the first launch's start to the last one's end. */
static bool opencl_stop_timer(void *state, double *seconds, Error *error)
{
    Opencl *opencl = state;
    const OpenclApi *api = &opencl->api;
    unsigned count = opencl->event_count;
    int status = api->clFinish(opencl->queue);
    status = status || count == 0 ? status : api->clWaitForEvents(count, opencl->events);
    if (status == 0 && seconds && count > 0) {
        uint64_t start = 0;
        uint64_t end = 0;
        status = api->clGetEventProfilingInfo(opencl->events[0], CL_PROFILING_COMMAND_START,
                                              sizeof start, &start, NULL);
        status =
            status ? status
                   : api->clGetEventProfilingInfo(opencl->events[count - 1],
                                                  CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
        *seconds = 1e-9 * (double)(MAX(start, end) - start);
    }
    while (opencl->event_count > 0) {
        api->clReleaseEvent(opencl->events[--opencl->event_count]);
    }
    return opencl_succeeded(status, ERROR_CANDIDATE, "a kernel fails", error);
}

static bool opencl_wait(void *state, Error *error)
{
    return opencl_stop_timer(state, NULL, error);
}

/* A CPU is timed as it is for C, with the caches as the inputs' arrival left them. */
static bool opencl_empty_cache(void *state, Error *error)
{
    Opencl *opencl = state;
    if (opencl->is_cpu) {
        return true;
    }
    if (!opencl->cache_filler) {
        uint64_t most = opencl_device_number(&opencl->api, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
        void *start = opencl_allocate(opencl, MIN(CACHE_FILLER_BYTES, most & ~0xfffULL), error);
        if (!start) {
            return false;
        }
        opencl->cache_filler = opencl_memory_at(opencl, (uintptr_t)start);
    }
    const uint32_t pattern = 0x12345678; /* zeros may be compressed, or only noted */
    int status = opencl->api.clEnqueueFillBuffer(opencl->queue, opencl->cache_filler->buffer,
                                                 &pattern, sizeof pattern, 0,
                                                 opencl->cache_filler->size, 0, NULL, NULL);
    return opencl_succeeded(status, ERROR_CANDIDATE, "cannot empty the cache", error);
}

const Backend opencl_backend = {
    .open = opencl_open,
    .allocate = opencl_allocate,
    .release = opencl_release,
    .copy = opencl_copy,
    .wait = opencl_wait,
    .empty_cache = opencl_empty_cache,
    .start_timer = opencl_wait, /* each launch has its own stamps */
    .stop_timer = opencl_stop_timer,
    .measure = opencl_measure,
};
