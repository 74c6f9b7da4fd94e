/* A kernel of our own, which shows that a GPU works before a candidate can be blamed. */
#ifndef KERNVET_RUN_WORKER_PROBE_H
#define KERNVET_RUN_WORKER_PROBE_H

#include "run/worker/backend.h"

/* `device` is the CUDA back end's, opened. Fails with ERROR_TOOLCHAIN. */
bool probe_cuda(void *device, Error *error);

#endif
