/*
 * Instantiated graphs. Their branches run in streams of the stand-in's own, the lanes, ordered by
 * nothing but the graph's edges, so that the device sees a missing edge as it does a missing wait.
 */
#include "cudart/capture.h"
#include "cudart/conditional.h"

#include <stdlib.h>

/* Further branches share lanes, which can only hide a race. */
enum { LANE_COUNT = 16 };

static struct {
    Stream *streams[LANE_COUNT];
    size_t next;
} lanes;

struct CUgraphExec_st {
    cudaGraph_t graph;
    uint64_t done_event; /* its launches never overlap */
};

/* A chain of nodes stays in one lane. `last` has each lane's latest node. */
static size_t choose_lane(cudaGraphNode_t node, const cudaGraphNode_t last[LANE_COUNT])
{
    for (size_t i = 0; i < node->dependencies.count; i++) {
        cudaGraphNode_t dependency = node->dependencies.items[i];
        if (last[dependency->lane] == dependency) {
            return dependency->lane;
        }
    }
    return lanes.next++ % LANE_COUNT;
}

static cudaError_t await(const Stream *stream, uint64_t event)
{
    return CALL(CALL_STREAM_WAITS, stream->number, NULL, event);
}

static cudaError_t run_node(cudaGraphNode_t node)
{
    cudaError_t error = stream_obtain_private(&lanes.streams[node->lane]);
    const Stream *stream = lanes.streams[node->lane];
    if (!error && node->dependencies.count == 0) {
        error = await(stream, node->graph->start_event);
    }
    for (size_t i = 0; !error && i < node->dependencies.count; i++) {
        cudaGraphNode_t dependency = node->dependencies.items[i];
        error =
            dependency->lane == node->lane ? cudaSuccess : await(stream, dependency->done_event);
    }
    error = error ? error : work_run(&node->work, stream);
    return error ? error : stream_record(stream, &node->done_event);
}

cudaError_t graph_run(cudaGraph_t graph, const Stream *stream)
{
    cudaGraphNode_t last[LANE_COUNT] = {0};
    cudaError_t error = stream_record(stream, &graph->start_event);
    for (size_t i = 0; !error && i < graph->order.count; i++) {
        cudaGraphNode_t node = graph->order.items[i];
        node->lane = choose_lane(node, last);
        last[node->lane] = node;
        error = run_node(node);
    }
    for (size_t lane = 0; !error && lane < LANE_COUNT; lane++) {
        error = last[lane] ? await(stream, last[lane]->done_event) : cudaSuccess;
    }
    return error;
}

static cudaError_t sorted_clone(cudaGraph_t *clone, cudaGraph_t graph)
{
    cudaError_t error = context_require(graph, cudaErrorInvalidValue);
    error = error ? error : conditional_check_instantiation(graph);
    *clone = error ? NULL : graph_copy(graph);
    if (!error && !graph_sort(*clone)) {
        cudaGraphDestroy(*clone);
        error = context_note(cudaErrorInvalidValue);
    }
    return error;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *instance, cudaGraph_t graph,
                                 unsigned long long flags)
{
    cudaGraph_t clone = NULL;
    cudaError_t error = flags & cudaGraphInstantiateFlagDeviceLaunch
                            ? context_unsupported("graphs that are launched from the device")
                            : sorted_clone(&clone, graph);
    if (!error) {
        *instance = allocate_zeroed(sizeof **instance);
        (*instance)->graph = clone;
        conditional_set_instantiated(clone, true);
    }
    return error;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *instance, cudaGraph_t graph,
                                          unsigned long long flags)
{
    return cudaGraphInstantiate(instance, graph, flags);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance)
{
    if (!instance) {
        return context_note(cudaErrorInvalidValue);
    }
    conditional_set_instantiated(instance->graph, false);
    cudaError_t error = cudaGraphDestroy(instance->graph);
    free(instance);
    return error;
}

/* Uploading only makes the first launch faster. */
cudaError_t cudaGraphUpload(cudaGraphExec_t instance, cudaStream_t handle)
{
    Stream *stream = NULL;
    return instance ? stream_find(handle, &stream) : context_note(cudaErrorInvalidValue);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t handle)
{
    Stream *stream = NULL;
    cudaError_t error = context_require(instance, cudaErrorInvalidValue);
    error = error ? error : stream_use(handle, &stream);
    if (error || stream->capture) {
        return error ? error : capture_spoil(stream->capture, cudaErrorStreamCaptureUnsupported);
    }
    context_lock();
    error = await(stream, instance->done_event);
    error = error ? error : conditional_reset(instance->graph, stream);
    error = error ? error : graph_run(instance->graph, stream);
    error = error ? error : stream_record(stream, &instance->done_event);
    context_unlock();
    return error;
}

cudaGraphNode_t graph_instance_node(cudaGraphExec_t instance, cudaGraphNode_t node)
{
    if (node && node->graph->parent) {
        context_unsupported("changes to an instance's nodes within a conditional node");
        return NULL;
    }
    return instance && node && node->index < instance->graph->nodes.count
               ? instance->graph->nodes.items[node->index]
               : NULL;
}

static enum cudaGraphExecUpdateResult compare_nodes(cudaGraphNode_t old, cudaGraphNode_t new)
{
    bool same_edges = old->dependencies.count == new->dependencies.count;
    for (size_t i = 0; same_edges && i < old->dependencies.count; i++) {
        same_edges = old->dependencies.items[i]->index == new->dependencies.items[i]->index;
    }
    if (!same_edges) {
        return cudaGraphExecUpdateErrorTopologyChanged;
    }
    return old->work.kind != new->work.kind ? cudaGraphExecUpdateErrorNodeTypeChanged
                                            : cudaGraphExecUpdateSuccess;
}

static cudaGraphExecUpdateResultInfo compare_graphs(cudaGraph_t old, cudaGraph_t new)
{
    if (old->nodes.count != new->nodes.count) {
        return (cudaGraphExecUpdateResultInfo){.result = cudaGraphExecUpdateErrorTopologyChanged};
    }
    for (size_t i = 0; i < old->nodes.count; i++) {
        enum cudaGraphExecUpdateResult result =
            compare_nodes(old->nodes.items[i], new->nodes.items[i]);
        if (result != cudaGraphExecUpdateSuccess) {
            return (cudaGraphExecUpdateResultInfo){.result = result,
                                                   .errorNode = new->nodes.items[i]};
        }
    }
    return (cudaGraphExecUpdateResultInfo){.result = cudaGraphExecUpdateSuccess};
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t instance, cudaGraph_t graph,
                                cudaGraphExecUpdateResultInfo *outcome)
{
    if (!instance || !graph) {
        return context_note(cudaErrorInvalidValue);
    }
    if (conditional_is_in(instance->graph)) {
        return context_unsupported("cudaGraphExecUpdate for a graph with conditional nodes");
    }
    *outcome = compare_graphs(instance->graph, graph);
    cudaGraph_t clone = NULL;
    cudaError_t error = context_require(outcome->result == cudaGraphExecUpdateSuccess,
                                        cudaErrorGraphExecUpdateFailure);
    error = error ? error : sorted_clone(&clone, graph);
    if (!error) {
        cudaGraphDestroy(instance->graph);
        instance->graph = clone;
    }
    return error;
}
