/*
 * Whether an installation of PyTorch or Triton works on the virtual GPU. Both are joined to it
 * through their internals, so a version is neither trusted nor refused by its number: a small
 * program of our own (python/kernvet/virtual/canary.py) is run, on a device of its own. A success
 * is remembered in the cache. A failure is ours or the installation's, and never the candidate's.
 */
#ifndef KERNVET_RUN_CALL_CANARY_H
#define KERNVET_RUN_CALL_CANARY_H

#include "run/build/python_build.h"

typedef enum { CANARY_TORCH, CANARY_TRITON } Canary;

/* `prepared` is from python_prepare_device. Triton's needs PyTorch's to have passed. */
bool canary_try(Arena *arena, const Python *python, const char *prepared, Canary canary,
                Error *error);

/* Before a worker starts. Triton's failure matters only to code that imports it. */
bool canary_clear(const PythonCode *code, Error *error);

/* For a worker's environment: what hides a Triton that failed, or NULL. `code` may be NULL. */
const char *canary_setting(const PythonCode *code);

#endif
