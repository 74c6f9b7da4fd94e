/* What a worker needs from a device. */
#ifndef KERNVET_RUN_WORKER_BACKEND_H
#define KERNVET_RUN_WORKER_BACKEND_H

#include "contract/worker.h"

typedef struct {
    /* Returns the state that the others take, or NULL. Describes the device in the reply. */
    void *(*open)(const WorkerSetup *setup, WorkerReply *reply);
    void *(*allocate)(void *state, size_t size, Error *error);
    void (*release)(void *state, void *memory, size_t size);
    bool (*copy)(void *state, void *to, const void *from, size_t size, Error *error);
    /* Waits for all work on every stream, and reports any that failed. */
    bool (*wait)(void *state, Error *error);
    bool (*empty_cache)(void *state, Error *error);
    /* The device's own clock, or NULL for the host's. Stopping it includes the wait. */
    bool (*start_timer)(void *state, Error *error);
    bool (*stop_timer)(void *state, double *seconds, Error *error);
    /* A record of the device's own work, or NULL. Its end gives the seconds of that many calls,
     * each from its first work to its last; or 0 if there is no whole record. */
    void (*begin_trace)(void *state);
    double (*end_trace)(void *state, unsigned calls);
    double (*try_trace)(void *state);
    bool (*measure)(void *state, uint64_t bytes, Peaks *peaks, Error *error);
    /* Loads a library of the vendor's that defines a missing symbol; false if none. May be NULL. */
    bool (*supply)(void *state, const char *symbol);
    /* For a virtual GPU alone: where a call begins and ends in its caller's stream. */
    bool (*enter_stream)(void *state, CallerStream which, void **stream, Error *error);
    void (*leave_stream)(void *state, void *stream);
} Backend;

extern const Backend cpu_backend;
extern const Backend cuda_backend;
extern const Backend opencl_backend;

#endif
