/*
 * Conditional nodes. A handle is the address of a ConditionValue on the device, so the checkers see
 * the kernels that set it and the node that reads it as they do any other memory's users.
 */
#ifndef KERNVET_CUDART_CONDITIONAL_H
#define KERNVET_CUDART_CONDITIONAL_H

#include "cudart/graph.h"

/* Also gives the parameters their bodies, which the node owns. */
cudaError_t conditional_add(cudaGraph_t graph, struct cudaConditionalNodeParams *parameters,
                            const cudaGraphNode_t *dependencies, size_t count,
                            cudaGraphNode_t *node);

bool conditional_is_in(cudaGraph_t graph);

/* A graph with such nodes may have one instance at a time, and only some work in their bodies. */
cudaError_t conditional_check_instantiation(cudaGraph_t graph);
void conditional_set_instantiated(cudaGraph_t graph, bool instantiated);

/* Gives all the graph's conditions the values that a launch starts with. */
cudaError_t conditional_reset(cudaGraph_t graph, const Stream *stream);

cudaError_t conditional_run(const Work *work, const Stream *stream);

#endif
