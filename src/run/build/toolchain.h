/* The compilers and the devices that this machine has. */
#ifndef KERNVET_RUN_BUILD_TOOLCHAIN_H
#define KERNVET_RUN_BUILD_TOOLCHAIN_H

#include "base/arena.h"

/* The last is never a file's own: it is OpenCL C, as it is built for the virtual GPU. */
typedef enum {
    LANGUAGE_C,
    LANGUAGE_CUDA,
    LANGUAGE_PYTHON,
    LANGUAGE_OPENCL,
    LANGUAGE_OPENCL_PTX
} Language;

typedef enum { DEVICE_AUTO, DEVICE_VIRTUAL, DEVICE_CUDA, DEVICE_OPENCL, DEVICE_CPU } DeviceKind;

/* Where code is compiled for and runs. */
typedef struct {
    DeviceKind kind;
    int index;
    int card; /* for a virtual GPU, which of its architecture's cards; 0 for the usual one */
    int architecture; /* 80 for sm_80 */
    char name[256];
    char uuid[48];         /* of a real GPU or an OpenCL device */
    char driver[128];      /* of an OpenCL device */
    unsigned alignment;    /* likewise: of a sub-buffer's start, in bytes */
    bool unconfined;       /* its compilers and workers run outside the sandbox */
    bool is_exclusive;     /* a real GPU that takes one process at a time */
    char runtime[1024];    /* for Python on a real GPU, PyTorch's own libcudart, if it brings one */
    char passed_over[400]; /* why the virtual GPU was chosen though there is a real one */
} Target;

typedef struct {
    const char *program;
    const char *version;  /* one line */
    const char *identity; /* everything about it that can change what it produces */
} Compiler;

const char *device_kind_name(DeviceKind kind);

/* A solution in a peer's JSON format counts, since Python reads and runs it. */
bool path_is_python(const char *path);

/* By the file's extension. */
bool language_of(const char *path, Language *language, Error *error);

/* Whether a source in that language can be a candidate on that kind of device. */
bool device_runs(DeviceKind kind, Language language);

/* What a source is compiled as, for a target that runs it or for the virtual GPU beside one. */
Language language_for(const char *path, const Target *target);

/* libclc's built-in functions for PTX, or NULL. KERNVET_LIBCLC overrides the search. */
const char *opencl_library_path(Arena *arena);

/* KERNVET_NVCC, KERNVET_CLANG and CC override the search. Strings live in the arena. */
bool compiler_find(Arena *arena, Language language, Compiler *compiler, Error *error);

/* Where a language's compiler is, or NULL. */
const char *compiler_path(Arena *arena, Language language);

/* KERNVET_PTXAS, else the one that nvcc would use, else any; or NULL. */
const char *ptxas_path(Arena *arena);

/* The library that answers CUDA's calls on a target. KERNVET_CUDART overrides NVIDIA's. */
const char *cuda_runtime_path(Arena *arena, DeviceKind kind);

/* A part of kernvet that is installed beside the program. */
const char *component_path(Arena *arena, const char *name);

#endif
