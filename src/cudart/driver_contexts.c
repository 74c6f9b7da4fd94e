/* The driver's contexts, streams and events. All contexts share the one device's memory. */
#include "base/arena.h"
#include "cudart/allocation.h"
#include "cudart/driver.h"

enum { MAX_PUSHED_CONTEXTS = 64 };

struct CUctx_st {
    bool destroyed;
};

static struct CUctx_st primary;
static Arena created; /* a destroyed context stays, to be refused */

/* The runtime makes the primary context current at its first call, so here it always has been. */
static _Thread_local CUcontext pushed[MAX_PUSHED_CONTEXTS] = {&primary};
static _Thread_local size_t depth = 1;

CUresult cuCtxPushCurrent(CUcontext context)
{
    if (!context || context->destroyed) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    if (depth == MAX_PUSHED_CONTEXTS) {
        return AS_DRIVER(context_unsupported("a stack of more than 64 contexts"));
    }
    pushed[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    if (depth == 0) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    depth--;
    if (context) {
        *context = pushed[depth];
    }
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    *context = depth ? pushed[depth - 1] : NULL;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    cuCtxPopCurrent(NULL);
    return context ? cuCtxPushCurrent(context) : CUDA_SUCCESS;
}

#if CUDA_VERSION >= 13000
CUresult cuCtxCreate(CUcontext *context, CUctxCreateParams *parameters, unsigned flags,
                     CUdevice device)
#else
CUresult cuCtxCreate(CUcontext *context, unsigned flags, CUdevice device)
#endif
{
    context_lock();
    *context = ARENA_NEW(&created, struct CUctx_st, 1);
    context_unlock();
    return device ? CUDA_ERROR_INVALID_DEVICE : cuCtxPushCurrent(*context);
}

CUresult cuCtxDestroy(CUcontext context)
{
    if (!context || context->destroyed || context == &primary) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    context->destroyed = true;
    allocation_note_kept();
    depth -= depth && pushed[depth - 1] == context;
    return cuCtxSynchronize();
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    *context = &primary;
    return AS_DRIVER(cudaSetDevice(device));
}

/* The runtime always holds it too. */
CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    return AS_DRIVER(cudaSetDevice(device));
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    return cuDeviceGet(device, 0);
}

CUresult cuCtxSynchronize(void)
{
    return AS_DRIVER(cudaDeviceSynchronize());
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    return AS_DRIVER(cudaStreamCreateWithFlags(stream, flags));
}

CUresult cuStreamDestroy(CUstream stream)
{
    return AS_DRIVER(cudaStreamDestroy(stream));
}

CUresult cuStreamSynchronize(CUstream stream)
{
    return AS_DRIVER(cudaStreamSynchronize(stream));
}

CUresult cuStreamQuery(CUstream stream)
{
    return AS_DRIVER(cudaStreamQuery(stream));
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    return AS_DRIVER(cudaStreamWaitEvent(stream, event, flags));
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    return AS_DRIVER(cudaEventCreateWithFlags(event, flags));
}

CUresult cuEventDestroy(CUevent event)
{
    return AS_DRIVER(cudaEventDestroy(event));
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    return AS_DRIVER(cudaEventRecord(event, stream));
}

CUresult cuEventSynchronize(CUevent event)
{
    return AS_DRIVER(cudaEventSynchronize(event));
}

CUresult cuEventQuery(CUevent event)
{
    return AS_DRIVER(cudaEventQuery(event));
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    return AS_DRIVER(cudaEventElapsedTime(milliseconds, start, end));
}
