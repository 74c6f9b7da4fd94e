/* A stream's attributes. They are advice on caching and scheduling, so they are only remembered. */
#include "cudart/streams.h"

#include <sys/param.h>

cudaError_t stream_check_window(const struct cudaAccessPolicyWindow *window)
{
    bool valid = window->num_bytes <= MAX_POLICY_WINDOW_BYTES && window->hitRatio >= 0 &&
                 window->hitRatio <= 1 && window->hitProp <= cudaAccessPropertyPersisting &&
                 window->missProp <= cudaAccessPropertyStreaming;
    /* A window of no bytes turns the policy off, and programs then leave the rest unset. */
    return context_require(valid || window->num_bytes == 0, cudaErrorInvalidValue);
}

int stream_clamp_priority(int priority)
{
    int least = 0;
    int greatest = 0;
    cudaDeviceGetStreamPriorityRange(&least, &greatest);
    return MAX(greatest, MIN(priority, least));
}

cudaError_t cudaStreamSetAttribute(cudaStream_t handle, cudaStreamAttrID attribute,
                                   const cudaStreamAttrValue *value)
{
    Stream *stream = NULL;
    cudaError_t error = context_require(value, cudaErrorInvalidValue);
    error = error ? error : stream_find(handle, &stream);
    if (!error && attribute == cudaLaunchAttributeAccessPolicyWindow) {
        error = stream_check_window(&value->accessPolicyWindow);
        stream->window = error ? stream->window : value->accessPolicyWindow;
    } else if (!error && attribute == cudaLaunchAttributePriority) {
        stream->priority = stream_clamp_priority(value->priority);
    }
    return error;
}

cudaError_t cudaStreamGetAttribute(cudaStream_t handle, cudaStreamAttrID attribute,
                                   cudaStreamAttrValue *value)
{
    Stream *stream = NULL;
    cudaError_t error = context_require(value, cudaErrorInvalidValue);
    error = error ? error : stream_find(handle, &stream);
    if (error) {
        return error;
    }
    switch (attribute) {
    case cudaLaunchAttributeAccessPolicyWindow: value->accessPolicyWindow = stream->window; break;
    case cudaLaunchAttributePriority: value->priority = stream->priority; break;
    default: return context_unsupported("cudaStreamGetAttribute but for the window and priority");
    }
    return cudaSuccess;
}
