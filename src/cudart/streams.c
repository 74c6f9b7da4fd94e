/* Streams and events. Work is done when it is submitted; these calls tell the device what orders
 * it. */
#include "cudart/context.h"

#include "base/arena.h"
#include "base/clock.h"

#include <stdlib.h>

struct CUevent_st {
    uint64_t number; /* on the device; 0 until it is first recorded */
    double recorded_at;
};

cudaError_t cudaStreamCreate(cudaStream_t *stream)
{
    return context_create_stream(stream, true);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags)
{
    return context_create_stream(stream, !(flags & cudaStreamNonBlocking));
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority)
{
    return cudaStreamCreateWithFlags(stream, flags);
}

/* Its work goes on, and later waits still concern it, so the device keeps the stream. */
cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    return CALL(CALL_HOST_WAITS_FOR_STREAM, stream, NULL, 0);
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    return cudaStreamSynchronize(stream);
}

cudaError_t cudaDeviceSynchronize(void)
{
    return CALL(CALL_HOST_WAITS_FOR_ALL, NULL, NULL, 0);
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data)
{
    cudaError_t error = cudaStreamSynchronize(stream);
    if (!error) {
        function(data);
    }
    return error;
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void *data,
                                  unsigned flags)
{
    callback(stream, cudaStreamSynchronize(stream), data);
    return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    *event = allocate_zeroed(sizeof **event);
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    return cudaEventCreate(event);
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    free(event);
    return context_note(event ? cudaSuccess : cudaErrorInvalidResourceHandle);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    if (!event) {
        return context_note(cudaErrorInvalidResourceHandle);
    }
    uint64_t results[3];
    cudaError_t error = CALL(CALL_RECORD_EVENT, stream, results, event->number);
    *event = (struct CUevent_st){results[0], clock_seconds()};
    return error;
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags)
{
    return cudaEventRecord(event, stream);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    return event ? CALL(CALL_STREAM_WAITS, stream, NULL, event->number)
                 : context_note(cudaErrorInvalidResourceHandle);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    return event ? CALL(CALL_HOST_WAITS_FOR_EVENT, NULL, NULL, event->number)
                 : context_note(cudaErrorInvalidResourceHandle);
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    return cudaEventSynchronize(event);
}

/* The time that emulation took, which says nothing of a GPU's. */
cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end)
{
    if (!start || !end || !start->number || !end->number) {
        return context_note(cudaErrorInvalidResourceHandle);
    }
    *milliseconds = (float)(1000 * (end->recorded_at - start->recorded_at));
    return cudaSuccess;
}
