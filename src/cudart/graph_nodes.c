/* The calls that make and change each kind of node by hand. */
#include "cudart/allocation.h"
#include "cudart/conditional.h"
#include "cudart/copy.h"
#include "cudart/launch.h"

#include <string.h>

static cudaError_t describe(const struct cudaKernelNodeParams *parameters, LaunchBuffer *buffer,
                            Work *work)
{
    cudaLaunchConfig_t config = {
        parameters->gridDim, parameters->blockDim, parameters->sharedMemBytes, NULL, NULL, 0};
    cudaError_t error = launch_describe(parameters->func, &config, buffer, work);
    if (error) {
        return error;
    }
    return parameters->extra ? context_unsupported("kernel nodes with packed parameters")
                             : launch_set_arguments(work, parameters->kernelParams);
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                   const cudaGraphNode_t *dependencies, size_t count,
                                   const struct cudaKernelNodeParams *parameters)
{
    LaunchBuffer buffer;
    Work work;
    cudaError_t error = describe(parameters, &buffer, &work);
    return error ? error : graph_add(graph, &work, dependencies, count, node);
}

cudaError_t cudaGraphKernelNodeSetParams(cudaGraphNode_t node,
                                         const struct cudaKernelNodeParams *parameters)
{
    LaunchBuffer buffer;
    Work work;
    cudaError_t error = describe(parameters, &buffer, &work);
    if (!error && node && node->work.kind == WORK_LAUNCH) {
        /* These are the node's attributes, which its parameters leave alone. */
        const LaunchDescription *old = node->work.launch.description;
        work.launch.description->cooperative = old->cooperative;
        memcpy(work.launch.description->cluster, old->cluster, sizeof old->cluster);
    }
    return error ? error : graph_replace_work(node, &work);
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t instance, cudaGraphNode_t node,
                                             const struct cudaKernelNodeParams *parameters)
{
    return cudaGraphKernelNodeSetParams(graph_instance_node(instance, node), parameters);
}

cudaError_t cudaGraphAddMemcpyNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                   const cudaGraphNode_t *dependencies, size_t count,
                                   const struct cudaMemcpy3DParms *copy)
{
    cudaError_t error = copy_check(copy);
    return error ? error
                 : graph_add(graph, &(Work){WORK_COPY, .copy = *copy}, dependencies, count, node);
}

cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t *node, cudaGraph_t graph,
                                     const cudaGraphNode_t *dependencies, size_t count, void *to,
                                     const void *from, size_t size, enum cudaMemcpyKind kind)
{
    struct cudaMemcpy3DParms copy = copy_of_rows(to, size, from, size, size, 1, kind);
    return cudaGraphAddMemcpyNode(node, graph, dependencies, count, &copy);
}

cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                   const cudaGraphNode_t *dependencies, size_t count,
                                   const struct cudaMemsetParams *fill)
{
    cudaError_t error = fill_check(fill);
    return error ? error
                 : graph_add(graph, &(Work){WORK_FILL, .fill = *fill}, dependencies, count, node);
}

cudaError_t cudaGraphAddHostNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                 const cudaGraphNode_t *dependencies, size_t count,
                                 const struct cudaHostNodeParams *call)
{
    return graph_add(graph, &(Work){WORK_HOST, .host = *call}, dependencies, count, node);
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                  const cudaGraphNode_t *dependencies, size_t count)
{
    return graph_add(graph, &(Work){.kind = WORK_NOTHING}, dependencies, count, node);
}

cudaError_t cudaGraphAddChildGraphNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                       const cudaGraphNode_t *dependencies, size_t count,
                                       cudaGraph_t child)
{
    cudaError_t error = context_require(child, cudaErrorInvalidValue);
    error = error ? error : context_require(!conditional_is_in(child), cudaErrorNotSupported);
    return error ? error
                 : graph_add(graph, &(Work){WORK_GRAPH, .graph = child}, dependencies, count, node);
}

cudaError_t cudaGraphAddMemAllocNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                     const cudaGraphNode_t *dependencies, size_t count,
                                     struct cudaMemAllocNodeParams *parameters)
{
    Work work;
    cudaError_t error = allocation_describe(&parameters->dptr, parameters->bytesize, &work);
    return error ? error : graph_add(graph, &work, dependencies, count, node);
}

cudaError_t cudaGraphAddMemFreeNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                    const cudaGraphNode_t *dependencies, size_t count,
                                    void *pointer)
{
    Work work;
    cudaError_t error = allocation_describe_free(pointer, &work);
    return error ? error : graph_add(graph, &work, dependencies, count, node);
}

static cudaError_t add_by_type(cudaGraphNode_t *node, cudaGraph_t graph,
                               const cudaGraphNode_t *after, size_t count,
                               struct cudaGraphNodeParams *all)
{
    /* The union's members begin like the structures of the older calls. */
    union {
        struct cudaKernelNodeParams kernel;
        struct cudaMemsetParams fill;
        struct cudaHostNodeParams host;
        struct cudaMemAllocNodeParams allocation;
    } older;
    memcpy(&older, all->reserved1, sizeof older);
    switch (all->type) {
    case cudaGraphNodeTypeKernel:
        return cudaGraphAddKernelNode(node, graph, after, count, &older.kernel);
    case cudaGraphNodeTypeMemcpy:
        return cudaGraphAddMemcpyNode(node, graph, after, count, &all->memcpy.copyParams);
    case cudaGraphNodeTypeMemset:
        return cudaGraphAddMemsetNode(node, graph, after, count, &older.fill);
    case cudaGraphNodeTypeHost: return cudaGraphAddHostNode(node, graph, after, count, &older.host);
    case cudaGraphNodeTypeEmpty: return cudaGraphAddEmptyNode(node, graph, after, count);
    case cudaGraphNodeTypeGraph:
#if CUDART_VERSION >= 12090
        if (all->graph.ownership != cudaGraphChildGraphOwnershipClone) {
            return context_unsupported("moving a child graph into its node");
        }
#endif
        return cudaGraphAddChildGraphNode(node, graph, after, count, all->graph.graph);
    case cudaGraphNodeTypeMemAlloc: {
        cudaError_t error = cudaGraphAddMemAllocNode(node, graph, after, count, &older.allocation);
        all->alloc.dptr = older.allocation.dptr;
        return error;
    }
    case cudaGraphNodeTypeMemFree:
        return cudaGraphAddMemFreeNode(node, graph, after, count, all->free.dptr);
    case cudaGraphNodeTypeConditional:
        return conditional_add(graph, &all->conditional, after, count, node);
    default: return context_unsupported("graph nodes for events and semaphores");
    }
}

/* An edge that lets a kernel start early is kept as a full one. */
#if CUDART_VERSION >= 13000
cudaError_t cudaGraphAddNode(cudaGraphNode_t *node, cudaGraph_t graph,
                             const cudaGraphNode_t *dependencies, const cudaGraphEdgeData *edges,
                             size_t count, struct cudaGraphNodeParams *parameters)
#else
cudaError_t cudaGraphAddNode(cudaGraphNode_t *node, cudaGraph_t graph,
                             const cudaGraphNode_t *dependencies, size_t count,
                             struct cudaGraphNodeParams *parameters)
#endif
{
    return node && parameters ? add_by_type(node, graph, dependencies, count, parameters)
                              : context_note(cudaErrorInvalidValue);
}
