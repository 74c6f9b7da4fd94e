/* What the files of the CUDA back end share. */
#ifndef KERNVET_RUN_WORKER_CUDA_H
#define KERNVET_RUN_WORKER_CUDA_H

#include "run/worker/backend.h"

typedef struct {
    int (*create_event)(void **);
    int (*record)(void *event, void *stream);
    int (*wait_for_event)(void *stream, void *event, unsigned flags);
    int (*elapsed)(float *milliseconds, void *start, void *end);
    int (*record_context)(void *context, void *event); /* NULL before the driver of CUDA 12.5 */
    void *context;
    void *start;
    void *all_work;
    void *end; /* NULL until the timer is first used */
} CudaTimer;

typedef struct {
    int (*set_device)(int);
    int (*get_properties)(void *, int);
    int (*get_attribute)(int *, int, int);
    int (*allocate)(void **, size_t);
    int (*release)(void *);
    int (*copy)(void *, const void *, size_t, int);
    int (*fill)(void *, int, size_t);
    int (*synchronize)(void);
    int (*last_error)(void);
    int (*reset_persisting_lines)(void);
    const char *(*error_string)(int);
    int (*create_stream)(void **, unsigned);
    int (*note_call)(void *stream, bool has_returned); /* the stand-in's alone */
    void *side_stream;
    int version; /* of the runtime: 13000 for 13.0 */
    int l2_bytes;
    int persisting_bytes; /* 0 on a device that cannot keep lines in its L2 */
    int multiprocessors;
    void *cache_filler;
    CudaTimer timer;
} Cuda;

bool cuda_succeeded(const Cuda *cuda, int status, ErrorKind blame, const char *what, Error *error);

/* A library of NVIDIA's that is loaded already, or lies near the runtime in use; or NULL. */
void *cuda_open_library(const Cuda *cuda, const char *file, int flags);

/* cuda_timing.c: the members of Backend that have these names. */
bool cuda_start_timer(void *state, Error *error);
bool cuda_stop_timer(void *state, double *seconds, Error *error);
bool cuda_measure(void *state, uint64_t bytes, Peaks *peaks, Error *error);
double cuda_try_trace(void *state);

/* cuda_trace.c: likewise. */
void cuda_begin_trace(void *state);
double cuda_end_trace(void *state, unsigned calls);

#endif
