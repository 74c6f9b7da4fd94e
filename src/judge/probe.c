#include "judge/probe.h"

#include "base/file.h"
#include "run/build/cache.h"

#include <stdlib.h>
#include <string.h>

#define PROBLEM(reference)                                                                         \
    "axes: {n: 4096}\n"                                                                            \
    "args:\n"                                                                                      \
    "  - in u32 x[n]\n"                                                                            \
    "  - out u32 y[n]\n"                                                                           \
    "  - i32 n\n"                                                                                  \
    "reference: " reference "\n"

/* Each step needs the one before, so that the time depends on little but the clock. */
#define STEPS(count, start)                                                                        \
    "unsigned v = " start ";\n"                                                                    \
    "for (int step = 0; step < " count "; step++) v = (v ^ v >> 15) * 2654435761u;\n"

static const char c_source[] =
    "void solve(const unsigned *x, unsigned *y, int n) {\n"
    "for (int i = 0; i < n; i++) {\n" STEPS("150", "x[i] + (i ? y[i - 1] : 0)") "y[i] = v; } }\n";

static const char cuda_source[] =
    "__global__ void mix(const unsigned *x, unsigned *y) {\n"
    "int i = blockIdx.x * 128 + threadIdx.x;\n" STEPS(
        "100000", "x[i]") "y[i] = v; }\n"
                          "extern \"C\" void solve(const unsigned *x, unsigned *y, int n) {\n"
                          "mix<<<n / 128, 128>>>(x, y); }\n";

static const char opencl_source[] =
    "// kernvet: global = [n], local = [128]\n"
    "__kernel void solve(__global const uint *x, __global uint *y, int n) {\n"
    "int i = get_global_id(0);\n" STEPS("100", "x[i]") "y[i] = v; }\n";

static const struct {
    const char *path;
    const char *text;
    const char *source_path;
    const char *source;
} probes[] = {
    [DEVICE_CUDA] = {"probe-cuda.yaml", PROBLEM("probe.cu"), "probe.cu", cuda_source},
    [DEVICE_OPENCL] = {"probe-opencl.yaml", PROBLEM("probe.cl"), "probe.cl", opencl_source},
    [DEVICE_CPU] = {"probe-c.yaml", PROBLEM("probe.c"), "probe.c", c_source},
};

/* Returns the problem's path. It lies in the cache, so that its build is found there next time. */
static const char *write_problem(Arena *arena, DeviceKind kind, Error *error)
{
    const char *folder = cache_folder(arena, error);
    if (!folder) {
        return NULL;
    }
    const char *source = probes[kind].source;
    const char *text = probes[kind].text;
    const char *path = path_join(arena, folder, probes[kind].path);
    return file_write(path_join(arena, folder, probes[kind].source_path), source, strlen(source),
                      error) &&
                   file_write(path, text, strlen(text), error)
               ? path
               : NULL;
}

static bool time_against_itself(const Problem *problem, const Target *target, double budget,
                                TimedShape *found, Error *error)
{
    VerifyOptions options = verify_defaults();
    options.candidate = problem->reference;
    options.target = *target;
    options.budget = budget;
    options.only = 1U << CHECK_TIMED_OUTPUTS;
    Result *result = allocate_zeroed(sizeof *result);
    bool timed = verify(problem, &options, result, error);
    if (timed && result->speed.shape_count == 0) {
        *error = result->verdict == VERDICT_REJECTED ? result->checks[result->failed].finding
                                                     : result->undecided;
        timed = false;
    }
    *found = result->speed.shapes[0];
    free(result);
    return timed;
}

bool probe_timing(const Target *target, double budget, TimedShape *found, Error *error)
{
    if (!probes[target->kind].path) {
        return error_set(error, ERROR_UNSUPPORTED, "only a real device can be timed");
    }
    Arena arena = {0};
    const char *path = write_problem(&arena, target->kind, error);
    bool timed = false;
    if (path) {
        Problem problem;
        timed = problem_load(&problem, path, error) &&
                time_against_itself(&problem, target, budget, found, error);
        problem_free(&problem);
    }
    arena_free(&arena);
    return timed;
}
