#include "cudart/capture.h"

#include <pthread.h>
#include <stdlib.h>

struct Capture {
    Capture *next;
    uint64_t identity;
    enum cudaStreamCaptureMode mode;
    pthread_t thread;
    bool spoiled;
    cudaGraph_t graph;
    bool owns_graph;
    NodeList excused; /* tips that the program dropped, which need not be joined */
    Arena arena;
    Stream **members; /* the one that began it first */
    size_t member_count;
};

static struct {
    Capture *first;
    uint64_t begun;
} captures;

static _Thread_local enum cudaStreamCaptureMode thread_mode = cudaStreamCaptureModeGlobal;

cudaError_t capture_spoil(Capture *capture, cudaError_t error)
{
    capture->spoiled = true;
    return context_note(error);
}

static bool forbids(const Capture *capture, Hazard hazard)
{
    if (hazard == HAZARD_LEGACY_STREAM) {
        bool blocking = false;
        for (size_t i = 0; i < capture->member_count; i++) {
            blocking |= !(capture->members[i]->flags & cudaStreamNonBlocking);
        }
        return blocking;
    }
    if (hazard == HAZARD_DEVICE_WAIT) {
        return true;
    }
    return pthread_equal(capture->thread, pthread_self())
               ? capture->mode != cudaStreamCaptureModeRelaxed &&
                     thread_mode != cudaStreamCaptureModeRelaxed
               : capture->mode == cudaStreamCaptureModeGlobal &&
                     thread_mode == cudaStreamCaptureModeGlobal;
}

cudaError_t capture_forbid(Hazard hazard)
{
    cudaError_t error = cudaSuccess;
    context_lock();
    for (Capture *capture = captures.first; capture; capture = capture->next) {
        if (forbids(capture, hazard)) {
            error = capture_spoil(capture, hazard == HAZARD_LEGACY_STREAM
                                               ? cudaErrorStreamCaptureImplicit
                                               : cudaErrorStreamCaptureUnsupported);
        }
    }
    context_unlock();
    return error;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode)
{
    enum cudaStreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return cudaSuccess;
}

static void enlist(Capture *capture, Stream *stream)
{
    *ARENA_PUSH(&capture->arena, capture->members, capture->member_count) = stream;
    stream->capture = capture;
    stream->tips = (NodeList){0};
}

/* Events share the lists of tips, so a list is replaced and never changed. */
static NodeList merge_tips(Arena *arena, NodeList first, NodeList second)
{
    NodeList merged = {ARENA_NEW(arena, cudaGraphNode_t, first.count + second.count), 0};
    for (size_t i = 0; i < first.count + second.count; i++) {
        cudaGraphNode_t node = i < first.count ? first.items[i] : second.items[i - first.count];
        if (!node_list_has(merged, node)) {
            merged.items[merged.count++] = node;
        }
    }
    return merged;
}

/* Into a new graph if `graph` is NULL. */
static cudaError_t begin(cudaStream_t handle, enum cudaStreamCaptureMode mode, cudaGraph_t graph,
                         NodeList tips)
{
    Stream *stream = NULL;
    cudaError_t error = stream_find(handle, &stream);
    error = error ? error : context_require(stream->number, cudaErrorStreamCaptureUnsupported);
    error = error ? error : context_require(!stream->capture, cudaErrorIllegalState);
    if (error) {
        return error;
    }
    Capture *capture = allocate_zeroed(sizeof *capture);
    context_lock();
    *capture = (Capture){.next = captures.first,
                         .identity = ++captures.begun,
                         .mode = mode,
                         .thread = pthread_self(),
                         .graph = graph,
                         .owns_graph = !graph};
    if (!graph) {
        cudaGraphCreate(&capture->graph, 0);
    }
    enlist(capture, stream);
    stream->tips = merge_tips(&capture->arena, stream->tips, tips);
    captures.first = capture;
    context_unlock();
    return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t handle, enum cudaStreamCaptureMode mode)
{
    return begin(handle, mode, NULL, (NodeList){0});
}

cudaError_t cudaStreamBeginCaptureToGraph(cudaStream_t handle, cudaGraph_t graph,
                                          const cudaGraphNode_t *tips,
                                          const cudaGraphEdgeData *edges, size_t count,
                                          enum cudaStreamCaptureMode mode)
{
    return graph_has_all(graph, tips, count)
               ? begin(handle, mode, graph, (NodeList){(cudaGraphNode_t *)tips, count})
               : context_note(cudaErrorInvalidValue);
}

#if CUDART_VERSION >= 13000
cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t handle, cudaGraphNode_t *nodes,
                                                const cudaGraphEdgeData *edges, size_t count,
                                                unsigned flags)
#else
cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t handle, cudaGraphNode_t *nodes,
                                                size_t count, unsigned flags)
#endif
{
    Stream *stream = NULL;
    cudaError_t error = stream_find(handle, &stream);
    Capture *capture = stream->capture;
    if (error || !capture) {
        return error ? error : context_note(cudaErrorIllegalState);
    }
    if (flags > cudaStreamSetCaptureDependencies || !graph_has_all(capture->graph, nodes, count)) {
        return context_note(cudaErrorInvalidValue);
    }
    context_lock();
    for (size_t i = 0; flags == cudaStreamSetCaptureDependencies && i < stream->tips.count; i++) {
        *ARENA_PUSH(&capture->arena, capture->excused.items, capture->excused.count) =
            stream->tips.items[i];
    }
    NodeList kept = flags == cudaStreamSetCaptureDependencies ? (NodeList){0} : stream->tips;
    stream->tips = merge_tips(&capture->arena, kept, (NodeList){nodes, count});
    context_unlock();
    return cudaSuccess;
}

cudaError_t capture_add(Stream *stream, const Work *work)
{
    Capture *capture = stream->capture;
    context_lock();
    cudaGraphNode_t *node = ARENA_NEW(&capture->arena, cudaGraphNode_t, 1);
    cudaError_t error = context_require(!capture->spoiled, cudaErrorStreamCaptureInvalidated);
    error = error ? error
                  : graph_add(capture->graph, work, stream->tips.items, stream->tips.count, node);
    if (!error) {
        (*node)->owed_to = capture->identity;
        stream->tips = (NodeList){node, 1};
    }
    context_unlock();
    return error;
}

CapturePoint capture_point(const Stream *stream)
{
    return stream->capture ? (CapturePoint){stream->capture->identity, stream->tips}
                           : (CapturePoint){0};
}

static cudaError_t join(Capture *capture, Stream *stream, NodeList tips)
{
    if (stream->number == 0) {
        return capture_spoil(capture, cudaErrorStreamCaptureImplicit);
    }
    if (stream->capture && stream->capture != capture) {
        return capture_spoil(stream->capture, cudaErrorStreamCaptureMerge);
    }
    if (!stream->capture) {
        enlist(capture, stream);
    }
    stream->tips = merge_tips(&capture->arena, stream->tips, tips);
    return cudaSuccess;
}

cudaError_t capture_join(Stream *stream, const CapturePoint *point)
{
    context_lock();
    Capture *capture = captures.first;
    while (capture && capture->identity != point->identity) {
        capture = capture->next;
    }
    cudaError_t error =
        capture ? join(capture, stream, point->tips) : context_note(cudaErrorInvalidValue);
    context_unlock();
    return error;
}

/* Marks the nodes, and queues those that were not marked yet. */
static void reach(NodeList nodes, bool *awaited, NodeList *queue)
{
    for (size_t i = 0; i < nodes.count; i++) {
        if (!awaited[nodes.items[i]->index]) {
            awaited[nodes.items[i]->index] = true;
            queue->items[queue->count++] = nodes.items[i];
        }
    }
}

/* Whether the first stream has waited for all that was captured. */
static bool is_joined(Capture *capture)
{
    NodeList nodes = capture->graph->nodes;
    bool *awaited = ARENA_NEW(&capture->arena, bool, nodes.count);
    NodeList queue = {ARENA_NEW(&capture->arena, cudaGraphNode_t, nodes.count), 0};
    reach(capture->members[0]->tips, awaited, &queue);
    reach(capture->excused, awaited, &queue);
    for (size_t i = 0; i < queue.count; i++) {
        reach(queue.items[i]->dependencies, awaited, &queue);
    }
    bool joined = true;
    for (size_t i = 0; i < nodes.count; i++) {
        joined &= awaited[i] || nodes.items[i]->owed_to != capture->identity;
    }
    return joined;
}

static void dissolve(Capture *capture)
{
    Capture **link = &captures.first;
    while (*link != capture) {
        link = &(*link)->next;
    }
    *link = capture->next;
    for (size_t i = 0; i < capture->member_count; i++) {
        capture->members[i]->capture = NULL;
        capture->members[i]->tips = (NodeList){0};
    }
    arena_free(&capture->arena);
    free(capture);
}

static cudaError_t finish(Capture *capture, cudaGraph_t *graph)
{
    context_lock();
    cudaError_t error = cudaErrorStreamCaptureInvalidated;
    if (!capture->spoiled) {
        error = is_joined(capture) ? cudaSuccess : cudaErrorStreamCaptureUnjoined;
    }
    if (capture->owns_graph && (error || !graph)) {
        cudaGraphDestroy(capture->graph);
    } else if (!error && graph) {
        *graph = capture->graph;
    }
    dissolve(capture);
    context_unlock();
    return context_note(error);
}

cudaError_t cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t *graph)
{
    Stream *stream = NULL;
    if (graph) {
        *graph = NULL;
    }
    cudaError_t error = stream_find(handle, &stream);
    error = error ? error : context_require(stream->capture, cudaErrorIllegalState);
    error = error ? error
                  : context_require(stream->capture->members[0] == stream,
                                    cudaErrorStreamCaptureUnmatched);
    return error ? error : finish(stream->capture, graph);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t handle, enum cudaStreamCaptureStatus *status)
{
    Stream *stream = NULL;
    cudaError_t error = stream_find(handle, &stream);
    *status = cudaStreamCaptureStatusNone;
    if (stream->capture) {
        *status = stream->capture->spoiled ? cudaStreamCaptureStatusInvalidated
                                           : cudaStreamCaptureStatusActive;
    }
    return error;
}

#if CUDART_VERSION >= 13000
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t handle, enum cudaStreamCaptureStatus *status,
                                     unsigned long long *identity, cudaGraph_t *graph,
                                     const cudaGraphNode_t **tips, const cudaGraphEdgeData **edges,
                                     size_t *tip_count)
#else
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t handle, enum cudaStreamCaptureStatus *status,
                                     unsigned long long *identity, cudaGraph_t *graph,
                                     const cudaGraphNode_t **tips, size_t *tip_count)
#endif
{
    Stream *stream = NULL;
    cudaError_t error = cudaStreamIsCapturing(handle, status);
    if (error || stream_find(handle, &stream) || !stream->capture) {
        return error;
    }
    if (identity) {
        *identity = stream->capture->identity;
    }
    if (graph) {
        *graph = stream->capture->graph;
    }
    if (tips) {
        *tips = stream->tips.items;
    }
    if (tip_count) {
        *tip_count = stream->tips.count;
    }
#if CUDART_VERSION >= 13000
    if (edges) {
        context_lock();
        *edges = ARENA_NEW(&stream->capture->arena, cudaGraphEdgeData, stream->tips.count);
        context_unlock();
    }
#endif
    return cudaSuccess;
}
