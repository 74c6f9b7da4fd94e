/* Stream capture: work that goes into a capturing stream becomes a node of a graph. */
#ifndef KERNVET_CUDART_CAPTURE_H
#define KERNVET_CUDART_CAPTURE_H

#include "cudart/graph.h"

/* What an event remembers. The nodes are valid while that capture lasts. */
typedef struct {
    uint64_t identity; /* of the capture; 0 for none */
    NodeList tips;
} CapturePoint;

/* Calls that CUDA forbids during some captures, since a graph could not repeat them. */
typedef enum { HAZARD_LEGACY_STREAM, HAZARD_DEVICE_WAIT, HAZARD_ALLOCATION } Hazard;

/* Spoils each capture that forbids the call, and fails if there is one. */
cudaError_t capture_forbid(Hazard hazard);

/* Makes the capture fail when it ends. Returns `error`. */
cudaError_t capture_spoil(Capture *capture, cudaError_t error);

cudaError_t capture_add(Stream *stream, const Work *work);
CapturePoint capture_point(const Stream *stream);

/* The stream waits for the point, and so becomes part of its capture. */
cudaError_t capture_join(Stream *stream, const CapturePoint *point);

#endif
