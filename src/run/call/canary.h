/*
 * Whether an installation of PyTorch or Triton works on the virtual GPU. Both are joined to it
 * through their internals, so a version is neither trusted nor refused by its number: a small
 * program of our own (python/kernvet/virtual/canary.py) is run, on a device of its own. A success
 * is remembered in the cache. A failure is ours or the installation's, and never the candidate's.
 *
 * On a real GPU they run as they are, but need the driver, compilers and ninja from within the
 * sandbox. So there the canaries (python/kernvet/real/canaries) are called as a candidate is.
 */
#ifndef KERNVET_RUN_CALL_CANARY_H
#define KERNVET_RUN_CALL_CANARY_H

#include "run/build/python_build.h"

typedef enum {
    CANARY_TORCH,
    CANARY_TRITON,
    CANARY_EXTENSION /* on a real GPU alone */,
    CANARY_COUNT
} Canary;

/* `prepared` is from python_prepare_device. Triton's needs PyTorch's to have passed. */
bool canary_try(Arena *arena, const Python *python, const char *prepared, Canary canary,
                bool unconfined, Error *error);

/* canary_real.c. `target` is resolved for Python. A success is trusted for an hour, unless `anew`.
 */
bool canary_try_on_gpu(const Target *target, Canary canary, bool anew, Error *error);

/* Before a worker starts. Triton's failure matters only to code that imports it. */
bool canary_clear(const PythonCode *code, Error *error);

/* For a worker's environment: what hides a Triton that failed, or NULL. `code` may be NULL. */
const char *canary_setting(const PythonCode *code);

#endif
