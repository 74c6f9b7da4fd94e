/* What a worker needs from a device. */
#ifndef KERNVET_WORKER_BACKEND_H
#define KERNVET_WORKER_BACKEND_H

#include "worker/wire.h"

typedef struct {
    /* Returns the state that the others take, or NULL. Describes the device in the reply. */
    void *(*open)(const WorkerSetup *setup, WorkerReply *reply);
    void *(*allocate)(void *state, size_t size, Error *error);
    void (*release)(void *state, void *memory, size_t size);
    bool (*copy)(void *state, void *to, const void *from, size_t size, Error *error);
    /* Waits for all work on every stream, and reports any that failed. */
    bool (*wait)(void *state, Error *error);
    bool (*empty_cache)(void *state, Error *error);
} Backend;

extern const Backend cpu_backend;
extern const Backend cuda_backend;

#endif
