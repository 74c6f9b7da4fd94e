#include "run/build/toolchain.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "run/build/entry.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_IDENTITY_BYTES = 1 << 16, ANSWER_SECONDS = 30 };

const char *device_kind_name(DeviceKind kind)
{
    static const char *const names[] = {"auto", "virtual", "cuda", "opencl", "cpu"};
    return names[kind];
}

bool path_is_python(const char *path)
{
    return text_ends_with(path, ".py") || text_ends_with(path, ".json");
}

static Language language_by_name(const char *path)
{
    if (text_ends_with(path, ".cu") || header_is_cuda(path)) {
        return LANGUAGE_CUDA;
    }
    if (text_ends_with(path, ".cl")) {
        return LANGUAGE_OPENCL;
    }
    return path_is_python(path) ? LANGUAGE_PYTHON : LANGUAGE_C;
}

bool language_of(const char *path, Language *language, Error *error)
{
    *language = language_by_name(path);
    /* Its launches are read from its comments, before any compiler sees it. */
    if (*language == LANGUAGE_OPENCL && file_is_utf16(path)) {
        return error_set(error, ERROR_INPUT, "%s: " UTF16_COMPLAINT, path);
    }
    return *language != LANGUAGE_C || text_ends_with(path, ".c") || text_ends_with(path, ".h") ||
           error_set(error, ERROR_INPUT, "%s: expected a .cu, .cl, .c or .py file, or a header",
                     path);
}

bool device_runs(DeviceKind kind, Language language)
{
    switch (language) {
    case LANGUAGE_C: return kind == DEVICE_CPU;
    case LANGUAGE_CUDA: return kind == DEVICE_CUDA || kind == DEVICE_VIRTUAL;
    case LANGUAGE_PYTHON: return kind != DEVICE_OPENCL && kind != DEVICE_AUTO;
    default: return kind == DEVICE_OPENCL;
    }
}

Language language_for(const char *path, const Target *target)
{
    if (path_is_python(path)) {
        return LANGUAGE_PYTHON;
    }
    switch (target->kind) {
    case DEVICE_CPU: return LANGUAGE_C;
    case DEVICE_OPENCL: return LANGUAGE_OPENCL;
    default: return text_ends_with(path, ".cl") ? LANGUAGE_OPENCL_PTX : LANGUAGE_CUDA;
    }
}

const char *opencl_library_path(Arena *arena)
{
    static const char *const folders[] = {"/usr/lib", "/usr/lib64", "/usr/share", "/usr/local/lib"};
    const char *chosen = getenv("KERNVET_LIBCLC");
    if (chosen && *chosen) {
        return path_is_file(chosen) ? chosen : NULL;
    }
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        const char *path = path_join(arena, folders[i], "clc/nvptx64--nvidiacl.bc");
        if (path_is_file(path)) {
            return path;
        }
    }
    return NULL;
}

static const char *find_first(Arena *arena, const char *variable, const char *const *choices)
{
    const char *chosen = getenv(variable);
    if (chosen && *chosen) {
        return path_find_program(arena, chosen);
    }
    const char *found = NULL;
    for (; *choices && !found; choices++) {
        found = path_find_program(arena, *choices);
    }
    return found;
}

/* The last choice is the one that kernvet was built with, which `make` may have installed. */
static const char *find_nvcc(Arena *arena)
{
    return find_first(
        arena, "KERNVET_NVCC",
        (const char *const[]){"nvcc", "/usr/local/cuda/bin/nvcc", KERNVET_BUILD_NVCC, NULL});
}

static const char *ask(Arena *arena, const char *const *arguments, Error *error)
{
    Process process;
    if (!process_start(&process, &(ProcessOptions){.arguments = arguments}, error)) {
        return NULL;
    }
    process_wait(&process, clock_seconds() + ANSWER_SECONDS);
    char *answer = arena_allocate(arena, MAX_IDENTITY_BYTES);
    process_output(&process, false, answer, MAX_IDENTITY_BYTES);
    if (!process_succeeded(&process)) {
        char end[128];
        process_describe_end(&process, end, sizeof end);
        error_format(error, process_exit_code(&process) < 0 ? ERROR_RESOURCES : ERROR_TOOLCHAIN,
                     "%s does not work: %.300s", arguments[0], *answer ? answer : end);
        answer = NULL;
    }
    process_stop(&process);
    return answer;
}

const char *compiler_path(Arena *arena, Language language)
{
    switch (language) {
    case LANGUAGE_CUDA: return find_nvcc(arena);
    case LANGUAGE_OPENCL: return component_path(arena, "kernvet-worker");
    case LANGUAGE_OPENCL_PTX:
        return find_first(arena, "KERNVET_CLANG", (const char *const[]){"clang", "clang-14", NULL});
    default: return find_first(arena, "CC", (const char *const[]){"cc", "gcc", "clang", NULL});
    }
}

/* A device's own compiler is its driver, which the target describes. */
static bool find_for_opencl(Arena *arena, Language language, Compiler *compiler, Error *error)
{
    const char *program = compiler_path(arena, language);
    if (language == LANGUAGE_OPENCL) {
        *compiler = (Compiler){program, "", ""};
        return true;
    }
    if (!program || !opencl_library_path(arena)) {
        return error_set(
            error, ERROR_TOOLCHAIN, "%s was not found: install clang-14 and libclc-14, or set %s",
            program ? "libclc" : "clang", program ? "KERNVET_LIBCLC" : "KERNVET_CLANG");
    }
    const char *identity = ask(arena, (const char *const[]){program, "--version", NULL}, error);
    if (identity) {
        *compiler = (Compiler){program, arena_copy_text(arena, identity, strcspn(identity, "\n")),
                               identity};
    }
    return identity != NULL;
}

bool compiler_find(Arena *arena, Language language, Compiler *compiler, Error *error)
{
    if (language == LANGUAGE_OPENCL || language == LANGUAGE_OPENCL_PTX) {
        return find_for_opencl(arena, language, compiler, error);
    }
    bool cuda = language == LANGUAGE_CUDA;
    const char *program = compiler_path(arena, language);
    if (!program) {
        return error_set(error, ERROR_TOOLCHAIN, "%s",
                         cuda ? "nvcc was not found: put it on PATH, or set KERNVET_NVCC"
                              : "no C compiler was found: put cc on PATH, or set CC");
    }
    /* A C compiler's predefined macros give its version, and what -march=native means here. */
    const char *const macros[] = {program, "-march=native", "-dM", "-E", "-x",
                                  "c",     "/dev/null",     NULL};
    const char *identity =
        ask(arena, cuda ? (const char *const[]){program, "--version", NULL} : macros, error);
    if (!identity) {
        return false;
    }
    const char *marker = cuda ? ", V" : "__VERSION__ \"";
    const char *version = strstr(identity, marker);
    version = version ? version + strlen(marker) : "";
    *compiler = (Compiler){
        program,
        arena_format(arena, "%s %.*s", path_name(program), (int)strcspn(version, "\"\n"), version),
        identity};
    return true;
}

const char *cuda_runtime_path(Arena *arena, DeviceKind kind)
{
    if (kind == DEVICE_VIRTUAL) {
        return component_path(arena, "libkernvet-cudart.so");
    }
    const char *chosen = getenv("KERNVET_CUDART");
    if (chosen && *chosen) {
        char whole[PATH_MAX]; /* a worker starts in another folder */
        return strchr(chosen, '/') && realpath(chosen, whole) ? arena_format(arena, "%s", whole)
                                                              : chosen;
    }
    static const char *const places[] = {"lib64/libcudart.so", "lib/libcudart.so.13",
                                         "lib/libcudart.so.12"};
    const char *nvcc = find_nvcc(arena);
    char real[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(places) && nvcc && realpath(nvcc, real); i++) {
        const char *path = arena_format(arena, "%s/../%s", path_folder(arena, real), places[i]);
        if (path_is_file(path)) {
            return path;
        }
    }
    return "libcudart.so";
}

const char *component_path(Arena *arena, const char *name)
{
    return path_beside_program(arena, arena_format(arena, "libexec/%s", name));
}

const char *ptxas_path(Arena *arena)
{
    const char *chosen = getenv("KERNVET_PTXAS");
    if (chosen && *chosen) {
        return path_find_program(arena, chosen);
    }
    const char *nvcc = compiler_path(arena, LANGUAGE_CUDA);
    char real[PATH_MAX];
    const char *beside = NULL;
    if (nvcc && realpath(nvcc, real)) {
        beside = path_find_program(arena, path_join(arena, path_folder(arena, real), "ptxas"));
    }
    return beside ? beside : path_find_program(arena, "ptxas");
}
