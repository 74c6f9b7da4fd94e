/* Events: marks in a stream on the device, or among the nodes of a capture. */
#include "base/clock.h"
#include "cudart/capture.h"

#include <stdlib.h>

struct CUevent_st {
    uint64_t number; /* on the device; 0 until it is first recorded */
    double recorded_at;
    unsigned flags;
    CapturePoint point; /* if it was last recorded in a capture */
};

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    *event = allocate_zeroed(sizeof **event);
    (*event)->flags = flags;
    return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    return cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    cudaError_t error = context_require(event, cudaErrorInvalidResourceHandle);
    free(event);
    return error;
}

static cudaError_t check_use(cudaEvent_t event, cudaStream_t handle, bool external, Stream **stream)
{
    cudaError_t error = context_require(event, cudaErrorInvalidResourceHandle);
    error = error ? error : stream_use(handle, stream);
    return !error && external && (*stream)->capture ? context_unsupported("event nodes in graphs")
                                                    : error;
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t handle, unsigned flags)
{
    Stream *stream = NULL;
    cudaError_t error = check_use(event, handle, flags & cudaEventRecordExternal, &stream);
    if (error) {
        return error;
    }
    event->point = capture_point(stream);
    event->recorded_at = clock_seconds();
    return stream->capture ? cudaSuccess : stream_record(stream, &event->number);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    return cudaEventRecordWithFlags(event, stream, cudaEventRecordDefault);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t handle, cudaEvent_t event, unsigned flags)
{
    Stream *stream = NULL;
    cudaError_t error = check_use(event, handle, flags & cudaEventWaitExternal, &stream);
    if (error) {
        return error;
    }
    if (event->point.identity) {
        return capture_join(stream, &event->point);
    }
    return stream->capture && event->number
               ? capture_spoil(stream->capture, cudaErrorStreamCaptureIsolation)
               : CALL(CALL_STREAM_WAITS, stream->number, NULL, event->number);
}

static cudaError_t check_on_device(cudaEvent_t event)
{
    cudaError_t error = context_require(event, cudaErrorInvalidResourceHandle);
    return error ? error : context_require(!event->point.identity, cudaErrorCapturedEvent);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    cudaError_t error = check_on_device(event);
    return error ? error : host_wait(CALL_HOST_WAITS_FOR_EVENT, 0, event->number, false);
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    cudaError_t error = check_on_device(event);
    return error ? error : host_wait(CALL_HOST_WAITS_FOR_EVENT, 0, event->number, true);
}

/* Success tells the host that the event is complete, as a query's does. */
static cudaError_t check_timed(cudaEvent_t event)
{
    cudaError_t error = cudaEventSynchronize(event);
    return error ? error
                 : context_require(event->number && !(event->flags & cudaEventDisableTiming),
                                   cudaErrorInvalidResourceHandle);
}

/* The time that emulation took, which says nothing of a GPU's. */
cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end)
{
    cudaError_t error = check_timed(start);
    error = error ? error : check_timed(end);
    if (!error) {
        *milliseconds = (float)(1000 * (end->recorded_at - start->recorded_at));
    }
    return error;
}
