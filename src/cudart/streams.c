#include "cudart/capture.h"
#include "cudart/guard.h"

/* Handles below this are CUDA's own: the null, legacy and per-thread streams. */
enum { FIRST_HANDLE = 16 };

static struct {
    Arena arena;
    Stream **items;
    size_t count;
    Stream legacy;
} streams;

static _Thread_local cudaStream_t own_handle;
static _Thread_local bool default_is_own;

void stream_default_per_thread(bool per_thread)
{
    default_is_own = per_thread;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *handle, unsigned flags, int priority)
{
    uint64_t results[3];
    cudaError_t error = CALL(CALL_CREATE_STREAM, 0, results, !(flags & cudaStreamNonBlocking));
    if (!error) {
        context_lock();
        Stream *stream = ARENA_NEW(&streams.arena, Stream, 1);
        *stream = (Stream){
            .number = results[0], .flags = flags, .priority = stream_clamp_priority(priority)};
        *handle = stream->handle = as_pointer(FIRST_HANDLE + streams.count);
        *ARENA_PUSH(&streams.arena, streams.items, streams.count) = stream;
        context_unlock();
    }
    return error;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *handle, unsigned flags)
{
    return cudaStreamCreateWithPriority(handle, flags, 0);
}

cudaError_t cudaStreamCreate(cudaStream_t *handle)
{
    return cudaStreamCreateWithFlags(handle, cudaStreamDefault);
}

cudaError_t stream_find(cudaStream_t handle, Stream **stream)
{
    *stream = &streams.legacy;
    if (handle == cudaStreamPerThread || (!handle && default_is_own)) {
        cudaError_t error = own_handle ? cudaSuccess : cudaStreamCreate(&own_handle);
        return error ? error : stream_find(own_handle, stream);
    }
    if (!handle || handle == cudaStreamLegacy) {
        return cudaSuccess;
    }
    size_t index = (uintptr_t)handle - FIRST_HANDLE;
    context_lock();
    bool exists = index < streams.count && !streams.items[index]->destroyed;
    *stream = exists ? streams.items[index] : *stream;
    context_unlock();
    return context_require(exists, cudaErrorInvalidResourceHandle);
}

cudaError_t stream_use(cudaStream_t handle, Stream **stream)
{
    cudaError_t error = stream_find(handle, stream);
    return error || *stream != &streams.legacy ? error : capture_forbid(HAZARD_LEGACY_STREAM);
}

cudaError_t stream_obtain_private(Stream **stream)
{
    cudaStream_t handle = NULL;
    if (*stream) {
        return cudaSuccess;
    }
    cudaError_t error = cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking);
    return error ? error : stream_find(handle, stream);
}

/* Its work goes on, and later waits still concern it, so the device keeps the stream. */
cudaError_t cudaStreamDestroy(cudaStream_t handle)
{
    Stream *stream = NULL;
    cudaError_t error =
        context_require((uintptr_t)handle >= FIRST_HANDLE, cudaErrorInvalidResourceHandle);
    error = error ? error : stream_find(handle, &stream);
    if (!error) {
        stream->destroyed = true;
    }
    return error;
}

cudaError_t cudaStreamGetFlags(cudaStream_t handle, unsigned *flags)
{
    Stream *stream = NULL;
    cudaError_t error = stream_find(handle, &stream);
    *flags = stream->flags;
    return error;
}

cudaError_t cudaStreamGetPriority(cudaStream_t handle, int *priority)
{
    Stream *stream = NULL;
    cudaError_t error = stream_find(handle, &stream);
    *priority = stream->priority;
    return error;
}

cudaError_t cudaStreamGetId(cudaStream_t handle, unsigned long long *identity)
{
    Stream *stream = NULL;
    cudaError_t error = stream_find(handle, &stream);
    *identity = stream->number + 1;
    return error;
}

cudaError_t stream_record(const Stream *stream, uint64_t *event)
{
    uint64_t results[3];
    cudaError_t error = CALL(CALL_RECORD_EVENT, stream->number, results, *event);
    *event = results[0];
    return error;
}

cudaError_t host_wait(RuntimeCall call, uint64_t stream, uint64_t event, bool is_query)
{
    cudaError_t error = CALL(call, stream, NULL, event, is_query);
    guard_release();
    return error;
}

cudaError_t stream_wait(const Stream *stream)
{
    return host_wait(CALL_HOST_WAITS_FOR_STREAM, stream->number, 0, false);
}

static cudaError_t wait_or_query(cudaStream_t handle, bool is_query)
{
    Stream *stream = NULL;
    cudaError_t error = stream_use(handle, &stream);
    if (error) {
        return error;
    }
    return stream->capture ? capture_spoil(stream->capture, cudaErrorStreamCaptureUnsupported)
                           : host_wait(CALL_HOST_WAITS_FOR_STREAM, stream->number, 0, is_query);
}

cudaError_t cudaStreamSynchronize(cudaStream_t handle)
{
    return wait_or_query(handle, false);
}

cudaError_t cudaStreamQuery(cudaStream_t handle)
{
    return wait_or_query(handle, true);
}

cudaError_t cudaDeviceSynchronize(void)
{
    cudaError_t error = capture_forbid(HAZARD_DEVICE_WAIT);
    return error ? error : host_wait(CALL_HOST_WAITS_FOR_ALL, 0, 0, false);
}

cudaError_t cudaStreamAddCallback(cudaStream_t handle, cudaStreamCallback_t callback, void *data,
                                  unsigned flags)
{
    Stream *stream = NULL;
    cudaError_t error = stream_use(handle, &stream);
    if (!error && stream->capture) {
        return capture_spoil(stream->capture, cudaErrorStreamCaptureUnsupported);
    }
    if (!error) {
        callback(handle, stream_wait(stream), data);
    }
    return error;
}
