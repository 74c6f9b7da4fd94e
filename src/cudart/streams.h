/* Streams. Work is done when it is submitted; these calls tell the device what orders it. */
#ifndef KERNVET_CUDART_STREAMS_H
#define KERNVET_CUDART_STREAMS_H

#include "cudart/context.h"

typedef struct Capture Capture;

typedef struct {
    cudaGraphNode_t *items;
    size_t count;
} NodeList;

/* A stream lives as long as the process. */
typedef struct {
    uint64_t number; /* on the device; 0 is the legacy stream */
    cudaStream_t handle;
    unsigned flags;
    int priority;
    struct cudaAccessPolicyWindow window;
    bool destroyed;
    Capture *capture; /* that it is part of, or NULL */
    NodeList tips;    /* what the next captured node depends on */
} Stream;

cudaError_t stream_find(cudaStream_t handle, Stream **stream);

/* The same, to put something into it, which a capture may forbid. */
cudaError_t stream_use(cudaStream_t handle, Stream **stream);

/* Makes a non-blocking stream for the stand-in's own use, unless `*stream` is one already. */
cudaError_t stream_obtain_private(Stream **stream);

/* The host waits. */
cudaError_t stream_wait(const Stream *stream);

/* Records the device's event of that number, or a new one for 0. */
cudaError_t stream_record(const Stream *stream, uint64_t *event);

/* stream_attributes.c */
cudaError_t stream_check_window(const struct cudaAccessPolicyWindow *window);
int stream_clamp_priority(int priority);

/* Whether, in this thread, the null handle means the thread's own stream. */
void stream_default_per_thread(bool per_thread);

/* Any of the calls by which the host waits. */
cudaError_t host_wait(RuntimeCall call, uint64_t stream, uint64_t event, bool is_query);

#endif
