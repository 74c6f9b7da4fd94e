/* Graphs: work that is kept, with the order that it needs. A graph owns its nodes and their work.
 */
#ifndef KERNVET_CUDART_GRAPH_H
#define KERNVET_CUDART_GRAPH_H

#include "base/arena.h"
#include "cudart/work.h"

struct CUgraphNode_st {
    cudaGraph_t graph;
    size_t index; /* in the graph, and in its clones */
    Work work;
    NodeList dependencies;
    uint64_t owed_to; /* the capture that must wait for it before it ends, or 0 */
    /* Of the graph's latest run. */
    size_t lane;
    uint64_t done_event;
};

struct CUgraph_st {
    Arena arena;
    NodeList nodes;
    NodeList order; /* each node after its dependencies; set by graph_sort */
    uint64_t start_event;
    Condition *conditions; /* whose handles were made for it */
    cudaGraph_t parent;    /* if it is a conditional node's body */
};

static inline bool node_list_has(NodeList list, cudaGraphNode_t node)
{
    for (size_t i = 0; i < list.count; i++) {
        if (list.items[i] == node) {
            return true;
        }
    }
    return false;
}

bool graph_has_all(cudaGraph_t graph, const cudaGraphNode_t *nodes, size_t count);
cudaGraph_t graph_copy(cudaGraph_t original);

/* These copy what the work points to. */
cudaError_t graph_add(cudaGraph_t graph, const Work *work, const cudaGraphNode_t *dependencies,
                      size_t count, cudaGraphNode_t *node);
cudaError_t graph_replace_work(cudaGraphNode_t node, const Work *work);

/* Sorts it and the graphs within it. False if there is a cycle. */
bool graph_sort(cudaGraph_t graph);

/* Runs a sorted graph as one piece of the stream's work. */
cudaError_t graph_run(cudaGraph_t graph, const Stream *stream);

/* The node's counterpart in an instantiated graph, or NULL. */
cudaGraphNode_t graph_instance_node(cudaGraphExec_t instance, cudaGraphNode_t node);

#endif
