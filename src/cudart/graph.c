#include "cudart/graph.h"

#include "cudart/allocation.h"
#include "cudart/conditional.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static cudaGraph_t *keep_bodies(const cudaGraph_t *bodies, size_t count)
{
    cudaGraph_t *kept = allocate_zeroed(count * sizeof(cudaGraph_t));
    for (size_t i = 0; i < count; i++) {
        if (bodies) {
            kept[i] = graph_copy(bodies[i]);
        } else {
            cudaGraphCreate(&kept[i], 0);
        }
    }
    return kept;
}

static Work keep_work(const Work *work)
{
    Work kept = *work;
    if (work->kind == WORK_LAUNCH) {
        kept.launch.description =
            memcpy(allocate_zeroed(work->launch.size), work->launch.description, work->launch.size);
    } else if (work->kind == WORK_GRAPH) {
        kept.graph = graph_copy(work->graph);
    } else if (work->kind == WORK_CONDITIONAL) {
        kept.conditional.bodies = keep_bodies(work->conditional.bodies, work->conditional.count);
    } else if (work->kind == WORK_ALLOCATE || work->kind == WORK_FREE) {
        allocation_hold(work->allocation);
    }
    return kept;
}

static void destroy(cudaGraph_t graph);

static void drop_work(const Work *work)
{
    GraphList inner = work_graphs(work);
    for (size_t i = 0; i < inner.count; i++) {
        destroy(inner.items[i]);
    }
    if (work->kind == WORK_LAUNCH) {
        free(work->launch.description);
    } else if (work->kind == WORK_CONDITIONAL) {
        free(work->conditional.bodies);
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

static void destroy(cudaGraph_t graph)
{
    for (size_t i = 0; i < graph->nodes.count; i++) {
        drop_work(&graph->nodes.items[i]->work);
    }
    arena_free(&graph->arena);
    free(graph);
}

/* A body belongs to its node. */
cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    if (!graph || graph->parent) {
        return context_note(cudaErrorInvalidValue);
    }
    destroy(graph);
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

bool graph_has_all(cudaGraph_t graph, const cudaGraphNode_t *nodes, size_t count)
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
    if (!graph_has_all(graph, dependencies, count)) {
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
    bool valid = graph_has_all(graph, from, count) && graph_has_all(graph, to, count);
    for (size_t i = 0; valid && i < count; i++) {
        valid = from[i] != to[i] && !node_list_has(to[i]->dependencies, from[i]);
        if (valid) {
            push_node(graph, &to[i]->dependencies, from[i]);
        }
    }
    return context_require(valid, cudaErrorInvalidValue);
}

cudaGraph_t graph_copy(cudaGraph_t original)
{
    cudaGraph_t graph = NULL;
    cudaGraphCreate(&graph, 0);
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
    return graph;
}

cudaError_t cudaGraphClone(cudaGraph_t *clone, cudaGraph_t original)
{
    cudaError_t error = context_require(original, cudaErrorInvalidValue);
    error = error ? error : context_require(!conditional_is_in(original), cudaErrorNotSupported);
    if (!error) {
        *clone = graph_copy(original);
    }
    return error;
}

static bool sort_within(const Work *work)
{
    GraphList inner = work_graphs(work);
    bool sorted = true;
    for (size_t i = 0; sorted && i < inner.count; i++) {
        sorted = graph_sort(inner.items[i]);
    }
    return sorted;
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
            if (is_ready(node, placed) && sort_within(&node->work)) {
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
        WorkKind kind = node->work.kind;
        *type = (enum cudaGraphNodeType)(kind == WORK_LIBRARY ? WORK_LAUNCH : kind);
    }
    return context_require(node, cudaErrorInvalidValue);
}
