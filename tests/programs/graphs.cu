#include "check.cuh"

static cudaGraphExec_t instantiate(cudaGraph_t graph)
{
    cudaGraphExec_t instance;
    OK(cudaGraphInstantiate(&instance, graph, 0));
    OK(cudaGraphDestroy(graph));
    return instance;
}

static void make_wait(cudaStream_t waiter, cudaStream_t awaited)
{
    cudaEvent_t event;
    OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    OK(cudaEventRecord(event, awaited));
    OK(cudaStreamWaitEvent(waiter, event));
    OK(cudaEventDestroy(event));
}

// total += 2 * value, with the two terms made side by side, one in memory of the graph's own.
static cudaGraph_t capture_fork(int *total, int *term, int value)
{
    cudaStream_t trunk = side_stream(), branch = side_stream();
    cudaGraph_t graph;
    int *scratch;
    OK(cudaStreamBeginCapture(trunk, cudaStreamCaptureModeGlobal));
    make_wait(branch, trunk);
    set<<<BLOCKS, THREADS, 0, branch>>>(term, value);
    OK(cudaMallocAsync(&scratch, BYTES, trunk));
    set<<<BLOCKS, THREADS, 0, trunk>>>(scratch, value);
    add<<<BLOCKS, THREADS, 0, trunk>>>(total, scratch);
    OK(cudaFreeAsync(scratch, trunk));
    make_wait(trunk, branch);
    add<<<BLOCKS, THREADS, 0, trunk>>>(total, term);
    OK(cudaStreamEndCapture(trunk, &graph));
    return graph;
}

static void captured()
{
    int *total = device_ints(), *term = device_ints();
    size_t before, after, all;
    OK(cudaMemset(total, 0, BYTES));
    OK(cudaMemGetInfo(&before, &all));
    cudaGraphExec_t instance = instantiate(capture_fork(total, term, 1));
    unsigned long long held = 0;
    OK(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrUsedMemCurrent, &held));
    EXPECT(held == BYTES && all_equal(total, 0));
    OK(cudaGraphLaunch(instance, side_stream()));
    OK(cudaGraphLaunch(instance, side_stream()));
    EXPECT(all_equal(total, 4));

    cudaGraph_t changed = capture_fork(total, term, 10);
    cudaGraphExecUpdateResultInfo outcome;
    OK(cudaGraphExecUpdate(instance, changed, &outcome));
    OK(cudaGraphLaunch(instance, 0));
    EXPECT(all_equal(total, 24));

    cudaGraphNode_t extra;
    OK(cudaGraphAddEmptyNode(&extra, changed, nullptr, 0));
    EXPECT(cudaGraphExecUpdate(instance, changed, &outcome) == cudaErrorGraphExecUpdateFailure);
    OK(cudaGraphDestroy(changed));
    OK(cudaGraphExecDestroy(instance));
    OK(cudaMemGetInfo(&after, &all));
    EXPECT(after == before);
}

static void spoiled_captures()
{
    cudaStream_t trunk, branch = side_stream();
    cudaGraph_t graph;
    int *x = device_ints();
    OK(cudaStreamCreate(&trunk));
    OK(cudaStreamBeginCapture(trunk, cudaStreamCaptureModeGlobal));
    EXPECT(cudaStreamSynchronize(trunk) == cudaErrorStreamCaptureUnsupported);
    EXPECT(cudaMalloc(&graph, 4) == cudaErrorStreamCaptureUnsupported);
    EXPECT(cudaMemsetAsync(x, 0, 4, cudaStreamLegacy) == cudaErrorStreamCaptureImplicit);
    EXPECT(cudaStreamEndCapture(trunk, &graph) == cudaErrorStreamCaptureInvalidated && !graph);

    OK(cudaStreamBeginCapture(trunk, cudaStreamCaptureModeGlobal));
    make_wait(branch, trunk);
    set<<<BLOCKS, THREADS, 0, branch>>>(x, 1);
    EXPECT(cudaStreamEndCapture(branch, &graph) == cudaErrorStreamCaptureUnmatched);
    EXPECT(cudaStreamEndCapture(trunk, &graph) == cudaErrorStreamCaptureUnjoined);
}

// A memset and a launch, then their sum, its copy to the host, and a host function.
static void by_hand(bool has_every_edge)
{
    int *x = device_ints(), *y = device_ints(), value = 1, result = 0;
    void *set_arguments[] = {&y, &value}, *add_arguments[] = {&y, &x};
    cudaKernelNodeParams setting = {(void *)set, BLOCKS, THREADS, 0, set_arguments, nullptr};
    cudaKernelNodeParams adding = {(void *)add, BLOCKS, THREADS, 0, add_arguments, nullptr};
    cudaMemsetParams filling = {x, 0, 1000, sizeof(int), COUNT, 1};
    cudaHostNodeParams negating = {[](void *data) { *(int *)data *= -1; }, &result};
    cudaGraph_t graph, outer;
    cudaGraphNode_t sources[2], last;
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddKernelNode(&sources[0], graph, nullptr, 0, &setting));
    OK(cudaGraphAddMemsetNode(&sources[1], graph, nullptr, 0, &filling));
    OK(cudaGraphAddKernelNode(&last, graph, sources, has_every_edge ? 2 : 1, &adding));
    OK(cudaGraphAddMemcpyNode1D(&last, graph, &last, 1, &result, y, sizeof result,
                                cudaMemcpyDefault));
    OK(cudaGraphAddHostNode(&last, graph, &last, 1, &negating));

    cudaGraphExec_t instance;
    OK(cudaGraphInstantiate(&instance, graph, 0));
    value = 2;
    OK(cudaGraphExecKernelNodeSetParams(instance, sources[0], &setting));
    OK(cudaGraphLaunch(instance, 0));
    OK(cudaDeviceSynchronize());
    EXPECT(result == -1002);

    OK(cudaGraphCreate(&outer, 0));
    OK(cudaGraphAddChildGraphNode(&last, outer, nullptr, 0, graph));
    OK(cudaGraphDestroy(graph));
    OK(cudaGraphLaunch(instantiate(outer), 0));
    OK(cudaDeviceSynchronize());
    EXPECT(result == -1001);
}

int main(int, char **arguments)
{
    captured();
    spoiled_captures();
    by_hand(!asked(arguments, "missing-edge"));
}
