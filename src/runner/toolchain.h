/* The compilers and the devices that this machine has. */
#ifndef KERNVET_RUNNER_TOOLCHAIN_H
#define KERNVET_RUNNER_TOOLCHAIN_H

#include "base/arena.h"

typedef enum { LANGUAGE_C, LANGUAGE_CUDA } Language;

typedef enum { DEVICE_AUTO, DEVICE_VIRTUAL, DEVICE_CUDA, DEVICE_OPENCL, DEVICE_CPU } DeviceKind;

/* Where code is compiled for and runs. */
typedef struct {
    DeviceKind kind;
    int index;
    int architecture; /* 80 for sm_80 */
    char name[256];
    char uuid[48]; /* of a real GPU */
} Target;

typedef struct {
    const char *program;
    const char *version;  /* one line */
    const char *identity; /* everything about it that can change what it produces */
} Compiler;

const char *device_kind_name(DeviceKind kind);

/* By the file's extension. */
bool language_of(const char *path, Language *language, Error *error);

/* KERNVET_NVCC and CC override the search. Strings live in the arena. */
bool compiler_find(Arena *arena, Language language, Compiler *compiler, Error *error);

/* Where a language's compiler is, or NULL. */
const char *compiler_path(Arena *arena, Language language);

/* The library that answers CUDA's calls on a target. KERNVET_CUDART overrides NVIDIA's. */
const char *cuda_runtime_path(Arena *arena, DeviceKind kind);

/* A part of kernvet that is installed beside the program. */
const char *component_path(Arena *arena, const char *name);

#endif
