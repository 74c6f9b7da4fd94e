/* Copies and memsets. As with unified addressing, the pointers decide the direction. */
#ifndef KERNVET_CUDART_COPY_H
#define KERNVET_CUDART_COPY_H

#include "cudart/work.h"

struct cudaMemcpy3DParms copy_of_rows(void *to, size_t to_pitch, const void *from,
                                      size_t from_pitch, size_t width, size_t height,
                                      enum cudaMemcpyKind kind);

cudaError_t copy_check(const struct cudaMemcpy3DParms *copy);
cudaError_t copy_run(const struct cudaMemcpy3DParms *copy, const Stream *stream);

cudaError_t fill_check(const struct cudaMemsetParams *fill);
cudaError_t fill_run(const struct cudaMemsetParams *fill, const Stream *stream);
cudaError_t fill_submit(const struct cudaMemsetParams *fill, cudaStream_t stream);

/* Ends a memset that is not asynchronous by name: it still is, unless the memory is pinned. */
cudaError_t fill_finish(cudaError_t error, const void *pointer);

/* Pieces of this size stay in the processor's cache between the two copies. */
enum { COPY_PIECE_BYTES = 1 << 20 };

/* Between the host and the device, by a call that reads or writes. What is pooled needs no stage.
 */
cudaError_t copy_staged(RuntimeCall call, char *to, const char *from, size_t size,
                        const Stream *stream);

#endif
