/* Runs kernels that come without host code, by the sizes that the judge gives for each call. */
#ifndef KERNVET_RUN_WORKER_LAUNCHER_H
#define KERNVET_RUN_WORKER_LAUNCHER_H

#include "contract/worker.h"

typedef struct {
    /* `device` is the back end's state. Returns the state that the others take, or NULL. */
    void *(*load)(void *device, const WorkerSetup *setup, Error *error);
    /* All that can be done before the clock starts. A buffer's `scalar` is its address by now. */
    bool (*bind)(void *state, const WorkerRequest *prepared, Error *error);
    bool (*launch)(void *state, const WorkerRequest *prepared, Error *error);
} Launcher;

extern const Launcher opencl_launcher;
extern const Launcher ptx_launcher; /* for OpenCL C as clang compiles it, on the CUDA back end */

/* Which of `names`, with semicolons between them, a launch means; or NULL. */
const char *launcher_choose(const WorkerSetup *setup, size_t launch, const char *names,
                            Error *error);

#endif
