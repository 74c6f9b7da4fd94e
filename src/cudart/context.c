#include "cudart/context.h"

#include "base/channel.h"
#include "base/clock.h"
#include "base/huge.h"
#include "base/text.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

static struct {
    pthread_mutex_t lock;
    int channel;
    int shared_file;
    void *staging;
    const GpuModel *model;
    _Atomic(char *) pool;
} context = {.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP, .channel = -1, .shared_file = -1};

static _Thread_local cudaError_t last_error;

/* With no device every call fails, but callers still stage their data first. */
static void lose_device(void)
{
    context.channel = -1;
    context.staging =
        mmap(NULL, VGPU_STAGING_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* As with NVIDIA's runtime, a forked child has no device. It must not speak for its parent. */
static void disconnect(void)
{
    context.lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    lose_device();
}

static void connect_to_device(void)
{
    const char *descriptors = getenv(VGPU_DESCRIPTORS_VARIABLE);
    char *rest = NULL;
    int channel = descriptors ? (int)strtol(descriptors, &rest, 10) : -1;
    context.shared_file = rest && *rest == ',' ? (int)strtol(rest + 1, NULL, 10) : -1;
    context.staging =
        mmap(NULL, VGPU_STAGING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, context.shared_file, 0);
    if (context.staging != MAP_FAILED) {
        context.channel = channel;
        pthread_atfork(NULL, NULL, disconnect);
    } else {
        lose_device();
    }
}

void context_lock(void)
{
    pthread_mutex_lock(&context.lock);
    if (!context.staging) {
        connect_to_device();
    }
}

void context_unlock(void)
{
    pthread_mutex_unlock(&context.lock);
}

void *context_staging(void)
{
    return context.staging;
}

cudaError_t context_note(cudaError_t error)
{
    last_error = error == cudaSuccess || error == cudaErrorNotReady ? last_error : error;
    return error;
}

static cudaError_t exchange(const RuntimeRequest *request, uint64_t results[3])
{
    RuntimeReply reply = {0};
    context_lock();
    bool answered =
        context.channel >= 0 &&
        channel_send(context.channel, request, sizeof *request, NO_DEADLINE) == CHANNEL_OK &&
        channel_receive(context.channel, &reply, sizeof reply, NO_DEADLINE) == CHANNEL_OK;
    context_unlock();
    for (size_t i = 0; results && i < COUNT_OF(reply.results); i++) {
        results[i] = reply.results[i];
    }
    return answered ? (cudaError_t)reply.status : cudaErrorNoDevice;
}

cudaError_t context_call(RuntimeCall call, uint64_t stream, const uint64_t arguments[3],
                         uint64_t results[3])
{
    RuntimeRequest request = {call, stream, {arguments[0], arguments[1], arguments[2]}};
    return context_note(exchange(&request, results));
}

cudaError_t context_call_named(RuntimeCall call, uint64_t argument, const char *name,
                               uint64_t results[3])
{
    context_lock();
    text_copy(context.staging, VGPU_STAGING_BYTES, name);
    cudaError_t error = CALL(call, 0, results, argument);
    context_unlock();
    return error;
}

cudaError_t context_unsupported(const char *what)
{
    return context_call_named(CALL_UNSUPPORTED, 0, what, NULL);
}

void *context_open_beside(const char *name)
{
    Dl_info runtime;
    if (!dladdr(&context, &runtime)) {
        return NULL;
    }
    const char *slash = strrchr(runtime.dli_fname, '/');
    char path[PATH_MAX];
    text_format(path, sizeof path, "%.*s%s", slash ? (int)(slash + 1 - runtime.dli_fname) : 0,
                runtime.dli_fname, name);
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

cudaError_t context_map(uint64_t address, uint64_t size, uint64_t file_offset)
{
    void *mapped = mmap(as_pointer(address), size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                        context.shared_file, (off_t)file_offset);
    return context_note(mapped == MAP_FAILED ? cudaErrorMemoryAllocation : cudaSuccess);
}

char *context_map_pool(void)
{
    context_lock();
    if (!context.pool) {
        context.pool = huge_map(context.shared_file, VGPU_POOL_START, VGPU_POOL_BYTES);
    }
    context_unlock();
    return context.pool;
}

uint64_t context_place_of(const void *pointer)
{
    uint64_t offset = (uintptr_t)pointer - (uintptr_t)context.pool;
    return context.pool && offset < VGPU_POOL_BYTES ? VGPU_POOL_START + offset : 0;
}

const GpuModel *context_model(void)
{
    if (!context.model) {
        uint64_t results[3];
        exchange(&(RuntimeRequest){.call = CALL_DESCRIBE_DEVICE}, results);
        context.model = gpu_model((int)results[0]);
    }
    return context.model ? context.model : gpu_model(DEFAULT_ARCHITECTURE);
}

int context_count_multiprocessors(bool for_program)
{
    uint64_t results[3];
    RuntimeRequest request = {.call = CALL_COUNT_MULTIPROCESSORS, .arguments = {for_program}};
    return exchange(&request, results) ? context_model()->multiprocessors : (int)results[0];
}

cudaError_t cudaPeekAtLastError(void)
{
    return last_error;
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}
