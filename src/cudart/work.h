/* Anything that goes into a stream: it is done at once, or becomes a graph's node for later. */
#ifndef KERNVET_CUDART_WORK_H
#define KERNVET_CUDART_WORK_H

#include "cudart/framework.h"
#include "cudart/registry.h"
#include "cudart/streams.h"

typedef enum {
    WORK_NOTHING = cudaGraphNodeTypeEmpty,
    WORK_LAUNCH = cudaGraphNodeTypeKernel,
    WORK_COPY = cudaGraphNodeTypeMemcpy,
    WORK_FILL = cudaGraphNodeTypeMemset,
    WORK_HOST = cudaGraphNodeTypeHost,
    WORK_GRAPH = cudaGraphNodeTypeGraph,
    WORK_ALLOCATE = cudaGraphNodeTypeMemAlloc,
    WORK_FREE = cudaGraphNodeTypeMemFree,
    WORK_CONDITIONAL = cudaGraphNodeTypeConditional,
    WORK_LIBRARY = cudaGraphNodeTypeCount, /* kernels, as far as the program can tell */
} WorkKind;

typedef struct Allocation Allocation;
typedef struct Condition Condition;

/* It owns nothing that it points to, until a graph keeps it. */
typedef struct {
    WorkKind kind;
    union {
        struct {
            const Kernel *kernel;
            LaunchDescription *description;
            size_t size; /* with the parameters */
        } launch;
        struct cudaMemcpy3DParms copy;
        struct cudaMemsetParams fill;
        struct cudaHostNodeParams host;
        struct {
            LibraryFunction function;
            void *data;
        } library;
        cudaGraph_t graph;
        Allocation *allocation;
        struct {
            Condition *condition;
            enum cudaGraphConditionalNodeType type;
            size_t count;
            cudaGraph_t *bodies; /* NULL for empty ones */
        } conditional;
    };
} Work;

typedef struct {
    const cudaGraph_t *items;
    size_t count;
} GraphList;

/* The graphs directly within kept work. */
GraphList work_graphs(const Work *work);

cudaError_t work_submit(const Work *work, cudaStream_t handle);
cudaError_t work_run(const Work *work, const Stream *stream);

#endif
