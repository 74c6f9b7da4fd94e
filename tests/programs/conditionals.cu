#include "check.cuh"

#if CUDART_VERSION >= 13000
#define NO_EDGE_DATA nullptr,
#else
#define NO_EDGE_DATA
#endif

using Handle = cudaGraphConditionalHandle;

__global__ void decide(Handle handle, const int *value)
{
    cudaGraphSetConditional(handle, *value);
}

__global__ void count_down(Handle handle, int *value)
{
    if (--*value == 0) {
        cudaGraphSetConditional(handle, 0);
    }
}

// The trace gains a digit.
__global__ void note(int *trace, int digit)
{
    *trace = *trace * 10 + digit;
}

static int *value, *trace;
static cudaStream_t stream;

static cudaGraph_t new_graph()
{
    cudaGraph_t graph;
    OK(cudaGraphCreate(&graph, 0));
    return graph;
}

static Handle new_handle(cudaGraph_t graph, unsigned initial = 0, unsigned flags = 0)
{
    Handle handle;
    OK(cudaGraphConditionalHandleCreate(&handle, graph, initial, flags));
    return handle;
}

static void begin(cudaGraph_t graph)
{
    OK(cudaStreamBeginCaptureToGraph(stream, graph, nullptr, nullptr, 0,
                                     cudaStreamCaptureModeGlobal));
}

// Adds a conditional node to the capture, and returns its bodies.
static cudaGraph_t *branch(Handle handle, cudaGraphConditionalNodeType type, unsigned size,
                           bool waits = true)
{
    cudaStreamCaptureStatus status;
    cudaGraph_t graph;
    const cudaGraphNode_t *tips;
    size_t count;
    cudaGraphNode_t node;
    cudaGraphNodeParams parameters = {cudaGraphNodeTypeConditional};
    parameters.conditional = {handle, type, size};
    OK(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &tips, NO_EDGE_DATA & count));
    OK(cudaGraphAddNode(&node, graph, tips, NO_EDGE_DATA waits ? count : 0, &parameters));
    OK(cudaStreamUpdateCaptureDependencies(stream, &node, NO_EDGE_DATA 1,
                                           cudaStreamSetCaptureDependencies));
    return parameters.conditional.phGraph_out;
}

static void add_note(cudaGraph_t graph, int digit)
{
    cudaGraphNode_t node;
    void *arguments[] = {&trace, &digit};
    cudaGraphNodeParams parameters = {cudaGraphNodeTypeKernel};
    parameters.kernel.func = (void *)note;
    parameters.kernel.gridDim = parameters.kernel.blockDim = dim3(1);
    parameters.kernel.kernelParams = arguments;
    OK(cudaGraphAddNode(&node, graph, nullptr, NO_EDGE_DATA 0, &parameters));
}

static cudaGraphExec_t instantiate(cudaGraph_t graph)
{
    cudaGraphExec_t instance;
    OK(cudaGraphInstantiate(&instance, graph, 0));
    return instance;
}

static int trace_of(cudaGraphExec_t instance, int input)
{
    int result;
    OK(cudaMemcpyAsync(value, &input, sizeof input, cudaMemcpyDefault, stream));
    OK(cudaMemsetAsync(trace, 0, sizeof result, stream));
    OK(cudaGraphLaunch(instance, stream));
    OK(cudaStreamSynchronize(stream));
    OK(cudaMemcpy(&result, trace, sizeof result, cudaMemcpyDefault));
    return result;
}

// Body n notes n + 1, and the graph then notes 9.
static cudaGraph_t choice(cudaGraphConditionalNodeType type, unsigned size, bool decides = true,
                          bool waits = true)
{
    cudaGraph_t graph = new_graph();
    Handle handle = new_handle(graph);
    begin(graph);
    if (decides) {
        decide<<<1, 1, 0, stream>>>(handle, value);
    }
    cudaGraph_t *bodies = branch(handle, type, size, waits);
    note<<<1, 1, 0, stream>>>(trace, 9);
    OK(cudaStreamEndCapture(stream, nullptr));
    for (unsigned i = 0; i < size; i++) {
        add_note(bodies[i], i + 1);
    }
    return graph;
}

static void choices()
{
    cudaGraphExec_t once = instantiate(choice(cudaGraphCondTypeIf, 1));
    EXPECT(trace_of(once, 5) == 19 && trace_of(once, 0) == 9);
    cudaGraphExec_t either = instantiate(choice(cudaGraphCondTypeIf, 2));
    EXPECT(trace_of(either, 1) == 19 && trace_of(either, 0) == 29);
    cudaGraphExec_t any = instantiate(choice(cudaGraphCondTypeSwitch, 3));
    EXPECT(trace_of(any, 0) == 19 && trace_of(any, 2) == 39 && trace_of(any, 3) == 9);
}

// do { count down; if (any is left) note 1; else note 2; } while (any is left);
static void nested_loop()
{
    cudaGraph_t graph = new_graph();
    Handle outer = new_handle(graph, 1, cudaGraphCondAssignDefault);
    begin(graph);
    cudaGraph_t loop = *branch(outer, cudaGraphCondTypeWhile, 1);
    OK(cudaStreamEndCapture(stream, nullptr));
    Handle inner = new_handle(loop);
    begin(loop);
    count_down<<<1, 1, 0, stream>>>(outer, value);
    decide<<<1, 1, 0, stream>>>(inner, value);
    cudaGraph_t *bodies = branch(inner, cudaGraphCondTypeIf, 2);
    OK(cudaStreamEndCapture(stream, nullptr));
    add_note(bodies[0], 1);
    add_note(bodies[1], 2);
    cudaGraphExec_t instance = instantiate(graph);
    OK(cudaGraphDestroy(graph));
    EXPECT(trace_of(instance, 4) == 1112 && trace_of(instance, 2) == 12);
}

static void restrictions()
{
    cudaGraph_t graph = choice(cudaGraphCondTypeIf, 1), clone;
    cudaGraphExec_t first = instantiate(graph), second;
    cudaGraphNode_t node;
    EXPECT(cudaGraphInstantiate(&second, graph, 0) != cudaSuccess);
    EXPECT(cudaGraphClone(&clone, graph) != cudaSuccess);
    EXPECT(cudaGraphAddChildGraphNode(&node, new_graph(), nullptr, 0, graph) != cudaSuccess);
    OK(cudaGraphExecDestroy(first));
    EXPECT(trace_of(instantiate(graph), 1) == 19);
}

int main(int, char **arguments)
{
    value = device_ints();
    trace = device_ints();
    stream = side_stream();
    cudaGraph_t graph = choice(cudaGraphCondTypeIf, 1, !asked(arguments, "unset"),
                               !asked(arguments, "missing-edge"));
    cudaGraphExec_t instance = instantiate(graph);
    EXPECT(trace_of(instance, 1) == 19);
    if (asked(arguments, "update")) {
        cudaGraphExecUpdateResultInfo outcome;
        cudaGraphExecUpdate(instance, graph, &outcome);
    }
    choices();
    nested_loop();
    restrictions();
}
