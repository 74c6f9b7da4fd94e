/* What the files of the OpenCL back end share. */
#ifndef KERNVET_RUN_WORKER_OPENCL_H
#define KERNVET_RUN_WORKER_OPENCL_H

#include "run/worker/backend.h"
#include "run/worker/opencl_api.h"

/* OpenCL's buffers have no addresses, so each is given a range of the host's. */
typedef struct {
    char *start; /* NULL for a free entry */
    size_t size;
    void *buffer;
} OpenclMemory;

typedef struct {
    OpenclApi api;
    void *queue;
    void *program;
    bool is_cpu;
    OpenclMemory *memories;
    size_t memory_count;
    const OpenclMemory *cache_filler;
    void *events[WIRE_MAX_LAUNCHES]; /* of the launches since the last wait */
    unsigned event_count;
} Opencl;

/* NULL for the host's own memory. */
OpenclMemory *opencl_memory_at(Opencl *opencl, uintptr_t address);

/* Loads a binary that opencl_compile made, as opencl->program. */
bool opencl_load_program(Opencl *opencl, const char *path, Error *error);

/* `local` may be NULL. */
bool opencl_enqueue(Opencl *opencl, void *kernel, unsigned dimensions, const size_t *global,
                    const size_t *local, Error *error);

/* opencl_peaks.c: both need kernvet's own kernels as the program. */
bool opencl_probe(Opencl *opencl, Error *error);
bool opencl_measure(void *state, uint64_t bytes, Peaks *peaks, Error *error);

#endif
