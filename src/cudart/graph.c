#include "cudart/graph.h"

#include "cudart/allocation.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static Work keep_work(const Work *work)
{
    Work kept = *work;
    if (work->kind == WORK_LAUNCH) {
        kept.launch.description =
            memcpy(allocate_zeroed(work->launch.size), work->launch.description, work->launch.size);
    } else if (work->kind == WORK_GRAPH) {
        cudaGraphClone(&kept.graph, work->graph);
    } else if (work->kind == WORK_ALLOCATE || work->kind == WORK_FREE) {
        allocation_hold(work->allocation);
    }
    return kept;
}

static void drop_work(const Work *work)
{
    if (work->kind == WORK_LAUNCH) {
        free(work->launch.description);
    } else if (work->kind == WORK_GRAPH) {
        cudaGraphDestroy(work->graph);
    } else if (work->kind == WORK_ALLOCATE || work->kind == WORK_FREE) {
        allocation_drop(work->allocation);
    }
}

cudaError_t graph_replace_work(cudaGraphNode_t node, const Work *work)
{
    cudaError_t error =
        context_require(node && node->work.kind == work->kind, cudaErrorInvalidValue);
    if (!error) {
        Work old = node->work;
        node->work = keep_work(work);
        drop_work(&old);
    }
    return error;
}

cudaError_t cudaGraphCreate(cudaGraph_t *graph, unsigned flags)
{
    *graph = allocate_zeroed(sizeof **graph);
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    if (!graph) {
        return context_note(cudaErrorInvalidValue);
    }
    for (size_t i = 0; i < graph->nodes.count; i++) {
        drop_work(&graph->nodes.items[i]->work);
    }
    arena_free(&graph->arena);
    free(graph);
    return cudaSuccess;
}

static void push_node(cudaGraph_t graph, NodeList *list, cudaGraphNode_t node)
{
    *ARENA_PUSH(&graph->arena, list->items, list->count) = node;
}

static cudaGraphNode_t add_node(cudaGraph_t graph, const Work *work)
{
    cudaGraphNode_t node = ARENA_NEW(&graph->arena, struct CUgraphNode_st, 1);
    *node = (struct CUgraphNode_st){
        .graph = graph, .index = graph->nodes.count, .work = keep_work(work)};
    push_node(graph, &graph->nodes, node);
    return node;
}

static bool all_belong(cudaGraph_t graph, const cudaGraphNode_t *nodes, size_t count)
{
    bool belong = graph && (nodes || count == 0);
    for (size_t i = 0; belong && i < count; i++) {
        belong = nodes[i] && nodes[i]->graph == graph;
    }
    return belong;
}

cudaError_t graph_add(cudaGraph_t graph, const Work *work, const cudaGraphNode_t *dependencies,
                      size_t count, cudaGraphNode_t *node)
{
    if (!all_belong(graph, dependencies, count)) {
        return context_note(cudaErrorInvalidValue);
    }
    /* Callers often pass one variable as both the dependency and the result. */
    cudaGraphNode_t added = add_node(graph, work);
    for (size_t i = 0; i < count; i++) {
        push_node(graph, &added->dependencies, dependencies[i]);
    }
    *node = added;
    return cudaSuccess;
}

/* An edge that lets a kernel start early is kept as a full one, which is also a valid run. */
#if CUDART_VERSION >= 13000
cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t *from,
                                     const cudaGraphNode_t *to, const cudaGraphEdgeData *edges,
                                     size_t count)
#else
cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t *from,
                                     const cudaGraphNode_t *to, size_t count)
#endif
{
    bool valid = all_belong(graph, from, count) && all_belong(graph, to, count);
    for (size_t i = 0; valid && i < count; i++) {
        valid = from[i] != to[i] && !node_list_has(to[i]->dependencies, from[i]);
        if (valid) {
            push_node(graph, &to[i]->dependencies, from[i]);
        }
    }
    return context_require(valid, cudaErrorInvalidValue);
}

cudaError_t cudaGraphClone(cudaGraph_t *clone, cudaGraph_t original)
{
    if (!original) {
        return context_note(cudaErrorInvalidValue);
    }
    cudaGraphCreate(clone, 0);
    cudaGraph_t graph = *clone;
    for (size_t i = 0; i < original->nodes.count; i++) {
        add_node(graph, &original->nodes.items[i]->work);
    }
    for (size_t i = 0; i < graph->nodes.count; i++) {
        NodeList dependencies = original->nodes.items[i]->dependencies;
        for (size_t j = 0; j < dependencies.count; j++) {
            push_node(graph, &graph->nodes.items[i]->dependencies,
                      graph->nodes.items[dependencies.items[j]->index]);
        }
    }
    return cudaSuccess;
}

static bool is_ready(cudaGraphNode_t node, const bool *placed)
{
    bool ready = !placed[node->index];
    for (size_t i = 0; ready && i < node->dependencies.count; i++) {
        ready = placed[node->dependencies.items[i]->index];
    }
    return ready;
}

/* Nodes mostly follow their dependencies already, and then one pass places them all. */
bool graph_sort(cudaGraph_t graph)
{
    bool *placed = ARENA_NEW(&graph->arena, bool, graph->nodes.count);
    graph->order = (NodeList){0};
    for (size_t before = SIZE_MAX; before != graph->order.count;) {
        before = graph->order.count;
        for (size_t i = 0; i < graph->nodes.count; i++) {
            cudaGraphNode_t node = graph->nodes.items[i];
            if (is_ready(node, placed) &&
                (node->work.kind != WORK_GRAPH || graph_sort(node->work.graph))) {
                placed[i] = true;
                push_node(graph, &graph->order, node);
            }
        }
    }
    return graph->order.count == graph->nodes.count;
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count)
{
    if (!graph) {
        return context_note(cudaErrorInvalidValue);
    }
    for (size_t i = 0; nodes && i < *count; i++) {
        nodes[i] = i < graph->nodes.count ? graph->nodes.items[i] : NULL;
    }
    *count = nodes ? MIN(*count, graph->nodes.count) : graph->nodes.count;
    return cudaSuccess;
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, enum cudaGraphNodeType *type)
{
    if (node) {
        *type = (enum cudaGraphNodeType)node->work.kind;
    }
    return context_require(node, cudaErrorInvalidValue);
}
