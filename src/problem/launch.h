/* How an OpenCL source's kernels are launched: by its comments, or else by the problem's key. */
#ifndef KERNVET_PROBLEM_LAUNCH_H
#define KERNVET_PROBLEM_LAUNCH_H

#include "problem/document.h"
#include "problem/problem.h"

enum { MAX_LAUNCHES = 8, MAX_DIMENSIONS = 3, MAX_LOCAL_POINTERS = 8, MAX_KERNEL_NAME = 127 };

typedef struct {
    const Expression *items[MAX_LOCAL_POINTERS];
    size_t count;
} Sizes;

typedef struct {
    const char *kernel; /* NULL for the problem's entry, or else the only one */
    Sizes global;
    Sizes local;       /* none to leave it to the runtime */
    Sizes local_bytes; /* one for each __local pointer */
} KernelLaunch;

/* They run in this order. */
struct Launches {
    KernelLaunch items[MAX_LAUNCHES];
    size_t count;
};

/* The key `launch`. */
bool read_launch(Problem *problem, YamlNode *node);

/*
 * Sets `launches` to NULL unless the source is OpenCL. They live in the arena or in the problem. A
 * missing or faulty declaration is ERROR_INPUT.
 */
bool launches_read(Arena *arena, const Problem *problem, const char *source,
                   const Launches **launches, Error *error);

#endif
