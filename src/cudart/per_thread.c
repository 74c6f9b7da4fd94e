/* The names that calls have in code compiled with --default-stream per-thread. */
#include "cudart/streams.h"

#define TWIN(signature, call)                                                                      \
    EXPORTED cudaError_t signature                                                                 \
    {                                                                                              \
        stream_default_per_thread(true);                                                           \
        cudaError_t error = call;                                                                  \
        stream_default_per_thread(false);                                                          \
        return error;                                                                              \
    }

TWIN(cudaMemcpy_ptds(void *to, const void *from, size_t size, enum cudaMemcpyKind kind),
     cudaMemcpy(to, from, size, kind))
TWIN(cudaMemcpyToSymbol_ptds(const void *symbol, const void *from, size_t size, size_t offset,
                             enum cudaMemcpyKind kind),
     cudaMemcpyToSymbol(symbol, from, size, offset, kind))
TWIN(cudaMemcpyFromSymbol_ptds(void *to, const void *symbol, size_t size, size_t offset,
                               enum cudaMemcpyKind kind),
     cudaMemcpyFromSymbol(to, symbol, size, offset, kind))
TWIN(cudaMemcpy2D_ptds(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                       size_t height, enum cudaMemcpyKind kind),
     cudaMemcpy2D(to, to_pitch, from, from_pitch, width, height, kind))
TWIN(cudaMemcpy3D_ptds(const struct cudaMemcpy3DParms *copy), cudaMemcpy3D(copy))
TWIN(cudaMemset_ptds(void *pointer, int value, size_t size), cudaMemset(pointer, value, size))
TWIN(cudaMemset2D_ptds(void *pointer, size_t pitch, int value, size_t width, size_t height),
     cudaMemset2D(pointer, pitch, value, width, height))
TWIN(cudaMemset3D_ptds(struct cudaPitchedPtr box, int value, struct cudaExtent extent),
     cudaMemset3D(box, value, extent))

TWIN(cudaMemcpyAsync_ptsz(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                          cudaStream_t stream),
     cudaMemcpyAsync(to, from, size, kind, stream))
TWIN(cudaMemcpyToSymbolAsync_ptsz(const void *symbol, const void *from, size_t size, size_t offset,
                                  enum cudaMemcpyKind kind, cudaStream_t stream),
     cudaMemcpyToSymbolAsync(symbol, from, size, offset, kind, stream))
TWIN(cudaMemcpyFromSymbolAsync_ptsz(void *to, const void *symbol, size_t size, size_t offset,
                                    enum cudaMemcpyKind kind, cudaStream_t stream),
     cudaMemcpyFromSymbolAsync(to, symbol, size, offset, kind, stream))
TWIN(cudaMemcpy2DAsync_ptsz(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                            size_t width, size_t height, enum cudaMemcpyKind kind,
                            cudaStream_t stream),
     cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, stream))
TWIN(cudaMemcpy3DAsync_ptsz(const struct cudaMemcpy3DParms *copy, cudaStream_t stream),
     cudaMemcpy3DAsync(copy, stream))
TWIN(cudaMemsetAsync_ptsz(void *pointer, int value, size_t size, cudaStream_t stream),
     cudaMemsetAsync(pointer, value, size, stream))
TWIN(cudaMemset2DAsync_ptsz(void *pointer, size_t pitch, int value, size_t width, size_t height,
                            cudaStream_t stream),
     cudaMemset2DAsync(pointer, pitch, value, width, height, stream))
TWIN(cudaMemset3DAsync_ptsz(struct cudaPitchedPtr box, int value, struct cudaExtent extent,
                            cudaStream_t stream),
     cudaMemset3DAsync(box, value, extent, stream))
TWIN(cudaMallocAsync_ptsz(void **pointer, size_t size, cudaStream_t handle),
     cudaMallocAsync(pointer, size, handle))
TWIN(cudaMallocFromPoolAsync_ptsz(void **pointer, size_t size, cudaMemPool_t pool,
                                  cudaStream_t stream),
     cudaMallocFromPoolAsync(pointer, size, pool, stream))
TWIN(cudaFreeAsync_ptsz(void *pointer, cudaStream_t handle), cudaFreeAsync(pointer, handle))
TWIN(cudaStreamAttachMemAsync_ptsz(cudaStream_t stream, void *pointer, size_t size, unsigned flags),
     cudaStreamAttachMemAsync(stream, pointer, size, flags))
TWIN(cudaStreamQuery_ptsz(cudaStream_t handle), cudaStreamQuery(handle))
TWIN(cudaStreamSynchronize_ptsz(cudaStream_t handle), cudaStreamSynchronize(handle))
TWIN(cudaStreamGetFlags_ptsz(cudaStream_t handle, unsigned *flags),
     cudaStreamGetFlags(handle, flags))
TWIN(cudaStreamGetId_ptsz(cudaStream_t handle, unsigned long long *identity),
     cudaStreamGetId(handle, identity))
TWIN(cudaStreamGetPriority_ptsz(cudaStream_t handle, int *priority),
     cudaStreamGetPriority(handle, priority))
TWIN(cudaStreamSetAttribute_ptsz(cudaStream_t handle, cudaStreamAttrID attribute,
                                 const cudaStreamAttrValue *value),
     cudaStreamSetAttribute(handle, attribute, value))
TWIN(cudaStreamGetAttribute_ptsz(cudaStream_t handle, cudaStreamAttrID attribute,
                                 cudaStreamAttrValue *value),
     cudaStreamGetAttribute(handle, attribute, value))
TWIN(cudaStreamWaitEvent_ptsz(cudaStream_t handle, cudaEvent_t event, unsigned flags),
     cudaStreamWaitEvent(handle, event, flags))
TWIN(cudaStreamAddCallback_ptsz(cudaStream_t handle, cudaStreamCallback_t callback, void *data,
                                unsigned flags),
     cudaStreamAddCallback(handle, callback, data, flags))
TWIN(cudaEventRecord_ptsz(cudaEvent_t event, cudaStream_t stream), cudaEventRecord(event, stream))
TWIN(cudaEventRecordWithFlags_ptsz(cudaEvent_t event, cudaStream_t handle, unsigned flags),
     cudaEventRecordWithFlags(event, handle, flags))
TWIN(cudaLaunchKernel_ptsz(const void *function, dim3 grid, dim3 block, void **arguments,
                           size_t shared, cudaStream_t stream),
     cudaLaunchKernel(function, grid, block, arguments, shared, stream))
TWIN(cudaLaunchKernelExC_ptsz(const cudaLaunchConfig_t *config, const void *function,
                              void **arguments),
     cudaLaunchKernelExC(config, function, arguments))
TWIN(cudaLaunchCooperativeKernel_ptsz(const void *function, dim3 grid, dim3 block, void **arguments,
                                      size_t shared, cudaStream_t stream),
     cudaLaunchCooperativeKernel(function, grid, block, arguments, shared, stream))
TWIN(cudaLaunchHostFunc_ptsz(cudaStream_t stream, cudaHostFn_t function, void *data),
     cudaLaunchHostFunc(stream, function, data))
TWIN(cudaStreamBeginCapture_ptsz(cudaStream_t handle, enum cudaStreamCaptureMode mode),
     cudaStreamBeginCapture(handle, mode))
TWIN(cudaStreamBeginCaptureToGraph_ptsz(cudaStream_t handle, cudaGraph_t graph,
                                        const cudaGraphNode_t *tips, const cudaGraphEdgeData *edges,
                                        size_t count, enum cudaStreamCaptureMode mode),
     cudaStreamBeginCaptureToGraph(handle, graph, tips, edges, count, mode))
TWIN(cudaStreamEndCapture_ptsz(cudaStream_t handle, cudaGraph_t *graph),
     cudaStreamEndCapture(handle, graph))
TWIN(cudaStreamIsCapturing_ptsz(cudaStream_t handle, enum cudaStreamCaptureStatus *status),
     cudaStreamIsCapturing(handle, status))
TWIN(cudaGraphUpload_ptsz(cudaGraphExec_t instance, cudaStream_t handle),
     cudaGraphUpload(instance, handle))
TWIN(cudaGraphLaunch_ptsz(cudaGraphExec_t instance, cudaStream_t handle),
     cudaGraphLaunch(instance, handle))

// NOLINTNEXTLINE(bugprone-reserved-identifier): what <<<...>>> compiles to
TWIN(__cudaLaunchKernel_ptsz(const void *function, dim3 grid, dim3 block, void **arguments,
                             size_t shared, cudaStream_t stream),
     cudaLaunchKernel(function, grid, block, arguments, shared, stream))

#if CUDART_VERSION >= 13000
TWIN(cudaMemPrefetchAsync_ptsz(const void *pointer, size_t size, struct cudaMemLocation place,
                               unsigned flags, cudaStream_t stream),
     cudaMemPrefetchAsync(pointer, size, place, flags, stream))
TWIN(cudaStreamGetCaptureInfo_ptsz(cudaStream_t handle, enum cudaStreamCaptureStatus *status,
                                   unsigned long long *identity, cudaGraph_t *graph,
                                   const cudaGraphNode_t **tips, const cudaGraphEdgeData **edges,
                                   size_t *tip_count),
     cudaStreamGetCaptureInfo(handle, status, identity, graph, tips, edges, tip_count))
TWIN(cudaStreamUpdateCaptureDependencies_ptsz(cudaStream_t handle, cudaGraphNode_t *nodes,
                                              const cudaGraphEdgeData *edges, size_t count,
                                              unsigned flags),
     cudaStreamUpdateCaptureDependencies(handle, nodes, edges, count, flags))
#else
TWIN(cudaStreamUpdateCaptureDependencies_ptsz(cudaStream_t handle, cudaGraphNode_t *nodes,
                                              size_t count, unsigned flags),
     cudaStreamUpdateCaptureDependencies(handle, nodes, count, flags))
TWIN(cudaMemPrefetchAsync_ptsz(const void *pointer, size_t size, int place, cudaStream_t stream),
     cudaMemPrefetchAsync(pointer, size, place, stream))
TWIN(cudaStreamGetCaptureInfo_v2_ptsz(cudaStream_t handle, enum cudaStreamCaptureStatus *status,
                                      unsigned long long *identity, cudaGraph_t *graph,
                                      const cudaGraphNode_t **tips, size_t *tip_count),
     cudaStreamGetCaptureInfo(handle, status, identity, graph, tips, tip_count))
#endif
