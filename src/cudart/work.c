#include "cudart/allocation.h"
#include "cudart/capture.h"
#include "cudart/conditional.h"
#include "cudart/copy.h"
#include "cudart/launch.h"

GraphList work_graphs(const Work *work)
{
    switch (work->kind) {
    case WORK_GRAPH: return (GraphList){&work->graph, 1};
    case WORK_CONDITIONAL: return (GraphList){work->conditional.bodies, work->conditional.count};
    default: return (GraphList){0};
    }
}

static cudaError_t run_on_host(const struct cudaHostNodeParams *call, const Stream *stream)
{
    cudaError_t error = stream_wait(stream);
    if (!error) {
        call->fn(call->userData);
    }
    return error;
}

cudaError_t work_run(const Work *work, const Stream *stream)
{
    switch (work->kind) {
    case WORK_LAUNCH: return launch_run(work, stream);
    case WORK_COPY: return copy_run(&work->copy, stream);
    case WORK_FILL: return fill_run(&work->fill, stream);
    case WORK_HOST: return run_on_host(&work->host, stream);
    case WORK_LIBRARY: return work->library.function(work->library.data, stream->handle);
    case WORK_GRAPH: return graph_run(work->graph, stream);
    case WORK_CONDITIONAL: return conditional_run(work, stream);
    case WORK_ALLOCATE:
    case WORK_FREE: allocation_set_live(work->allocation, work->kind == WORK_ALLOCATE); break;
    case WORK_NOTHING: break;
    }
    return cudaSuccess;
}

cudaError_t work_submit(const Work *work, cudaStream_t handle)
{
    Stream *stream = NULL;
    cudaError_t error = stream_use(handle, &stream);
    if (error) {
        return error;
    }
    return stream->capture ? capture_add(stream, work) : work_run(work, stream);
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data)
{
    return work_submit(&(Work){WORK_HOST, .host = {function, data}}, stream);
}
