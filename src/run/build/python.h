/* Finding a Python that suits a job, and running the modules of our package in it. */
#ifndef KERNVET_RUN_BUILD_PYTHON_H
#define KERNVET_RUN_BUILD_PYTHON_H

#include "base/arena.h"
#include "problem/recipe.h"

typedef enum {
    PYTHON_NUMPY,
    PYTHON_TORCH,
    PYTHON_FOR_VIRTUAL, /* a PyTorch to which the virtual GPU can be added */
    PYTHON_CUDA_BUILD,
} PythonNeed;

/* Its strings live in an arena. A package's version is empty if it is not installed. */
typedef struct {
    const char *program;
    const char *version;
    const char *torch;
    const char *torch_build; /* cpu, cuda or rocm */
    const char *triton;
    const char *numpy;
    const char *untested;     /* those of torch and triton whose version no test has run */
    const char *cuda_runtime; /* the libcudart that comes with PyTorch; empty if none does */
    const char *search_path;  /* as a setting of PYTHONPATH */
    Words folders;            /* that it reads */
} Python;

/*
 * The first that suits, of those that KERNVET_PYTHON lists; or else of the one that called us or is
 * on PATH, and those that `kernvet setup-python` made.
 */
bool python_find(Arena *arena, PythonNeed need, Python *python, Error *error);

/* "Python 3.12.1, PyTorch 2.13.0 (cpu), Triton 3.6.0" */
const char *python_describe(Arena *arena, const Python *python);

/* Where `kernvet setup-python` puts its environment; NULL for a user with no home. */
const char *python_own_folder(Arena *arena);

/* Runs a module of ours with the user's rights, and returns its answer: python/kernvet/answer.py.
 */
const char *python_ask(Arena *arena, const Python *python, const char *module,
                       const Words *arguments, Error *error);

/* The same for one that uses a virtual GPU: `device` is its runtime channel and its shared file. */
const char *python_ask_on_device(Arena *arena, const Python *python, const char *module,
                                 const Words *arguments, const int device[2], Error *error);

#endif
