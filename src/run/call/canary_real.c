/* The canaries for a real GPU: Python sources of our own, which take no arguments. */
#include "run/call/canary.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "run/call/runner.h"
#include "run/sandbox/status.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

/* Nothing tells us when a compiler or ninja is removed, so a success is not trusted for long. */
enum { TRUSTED_SECONDS = 3600, CALL_SECONDS = 60 };

static const struct {
    const char *file;
    const char *title;
} canaries[CANARY_COUNT] = {
    {"operators.py", "PyTorch"},
    {"triton_kernel.py", "Triton"},
    {"extension.py", "building an extension"},
};

static const char *success_path(Build *build)
{
    static const char *const variables[] = {
        "PATH",      "LD_LIBRARY_PATH",     "LIBRARY_PATH",      "CPATH",
        "CUDA_HOME", "TRITON_LIBCUDA_PATH", "TRITON_PTXAS_PATH", SANDBOX_READ_VARIABLE};
    Arena *arena = &build->arena;
    const Python *python = &build->python->interpreter;
    const char *nvcc = compiler_path(arena, LANGUAGE_CUDA);
    const char *key =
        arena_format(arena, "%s %s %s %s %s %s %d %d", build->source_hash.text, python->program,
                     build->compiler.version, python->search_path, nvcc ? nvcc : "",
                     build->target.uuid, build->target.unconfined, sandbox_probe().landlock);
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        key = arena_format(arena, "%s\n%s", key, value ? value : "");
    }
    return arena_format(arena, "%s/%s.canary", build->cache, hash_bytes(key, strlen(key)).text);
}

static bool is_recent(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && difftime(time(NULL), status.st_mtime) < TRUSTED_SECONDS;
}

static bool call(const Build *build, const Problem *problem, Error *error)
{
    PythonCode code = *build->python;
    code.canaries = NULL;
    Runner runner = {
        .problem = problem, .target = build->target, .library = build->binary, .python = &code};
    Outcome *outcome = allocate_zeroed(sizeof *outcome);
    bool returned =
        runner_call(&runner, &(Values){0}, &(CallOptions){.timeout = CALL_SECONDS}, outcome);
    *error = outcome->fault.error;
    runner_stop(&runner);
    outcome_free(outcome);
    free(outcome);
    return returned;
}

bool canary_try_on_gpu(const Target *target, Canary canary, bool anew, Error *error)
{
    Build build = {0};
    Problem *problem = ARENA_NEW(&build.arena, Problem, 1);
    problem->entry = "solve";
    problem->recipe.use = USE_REFERENCE;
    const char *source = path_beside_program(
        &build.arena, arena_format(&build.arena, "share/kernvet/python/kernvet/real/canaries/%s",
                                   canaries[canary].file));
    Error cause;
    bool works = python_build(&build, source, &problem->recipe, target, &cause);
    const char *success = works ? success_path(&build) : NULL;
    if (works && (anew || !is_recent(success))) {
        works = call(&build, problem, &cause);
        if (works) {
            file_write(success, "", 0, &(Error){0});
        } else {
            remove(success);
        }
    }
    build_free(&build);
    return works ||
           error_set(error, cause.kind == ERROR_RESOURCES ? ERROR_RESOURCES : ERROR_TOOLCHAIN,
                     "%s does not work on this GPU%s, even in kernvet's own small trial: %s",
                     canaries[canary].title, target->unconfined ? "" : " in the sandbox",
                     cause.message);
}
