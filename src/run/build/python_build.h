/* Making Python source ready for a worker. Whatever it compiles, it compiles there. */
#ifndef KERNVET_RUN_BUILD_PYTHON_BUILD_H
#define KERNVET_RUN_BUILD_PYTHON_BUILD_H

#include "problem/problem.h"
#include "run/build/build.h"
#include "run/build/neighbours.h"
#include "run/build/python.h"

/* What run/call/canary.h found. An error has no kind if its canary passed. */
typedef struct {
    bool were_tried;
    Error torch; /* on a real GPU, of whichever failed among those that the code needs */
    Error triton;
} Canaries;

/* Lives in its build's arena. */
typedef struct PythonCode {
    Python interpreter;
    const Build *build;
    const char *adapter;  /* or NULL */
    const char *work;     /* a folder that its workers share, so that a new one need not compile */
    const char *prepared; /* PyTorch's virtual device, or NULL */
    Canaries *canaries;   /* NULL on a CPU; filled in before the first worker starts */
    bool wants_arrays;    /* NumPy's, and not tensors */
    bool must_start_anew; /* a nursery's imports are of no use to it, or would come too early */
    /* What its time limits are widened by, before and after a call has returned. */
    double first_seconds;
    double later_seconds;
} PythonCode;

/* The folder that has PyTorch's virtual device, or NULL. It is compiled once for each Python. */
const char *python_prepare_device(Arena *arena, const Python *python, Error *error);

/* build_start for Python. Nothing is left for build_finish to do. */
bool python_build(Build *build, const char *source, const Recipe *recipe, const Target *target,
                  Error *error);

/* `given`, and what else a worker's Python needs in its environment. */
const char *const *python_settings(Arena *arena, const Python *python, const char *const *given);

/* Makes a worker's options run Python instead. */
void python_command(Arena *arena, const PythonCode *code, const Problem *problem,
                    ProcessOptions *options);
void python_grant(Sandbox *sandbox, const PythonCode *code);

#endif
