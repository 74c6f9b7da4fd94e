#include "runner/build.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "runner/cache.h"
#include "worker/symbols.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SOURCE_BYTES = 1 << 26, MAX_LOG_BYTES = 1 << 16, COMPILE_SECONDS = 600 };

static void add_arguments(Build *build, const char *const *arguments)
{
    for (; *arguments; arguments++) {
        *ARENA_PUSH(&build->arena, build->arguments, build->argument_count) = *arguments;
    }
}

#define ADD(build, ...) add_arguments(build, (const char *const[]){__VA_ARGS__, NULL})

/* The runtime is left unlinked, so that the worker decides which one answers. */
static void add_cuda_flags(Build *build, const Target *target)
{
    int number = target->architecture;
    const char *suffix =
        number == 90 ? "a" : ""; /* the variant that has all of Hopper's instructions */
    const char *code = target->kind == DEVICE_VIRTUAL ? "compute" : "sm";
    ADD(build, "-O3", "-lineinfo", "-gencode",
        arena_format(&build->arena, "arch=compute_%d%s,code=%s_%d%s", number, suffix, code, number,
                     suffix),
        "--expt-relaxed-constexpr", "--extended-lambda", "--no-compress", "-cudart", "none");
}

static void add_c_flags(Build *build, const char *text)
{
    ADD(build, "-O3", "-march=native", "-Werror=implicit-function-declaration", "-pthread",
        "-shared", "-fPIC");
    if (strstr(text, "pragma omp")) {
        ADD(build, "-fopenmp");
    }
}

static void make_key(Build *build)
{
    Arena *arena = &build->arena;
    build->flags = "";
    for (size_t i = 1; i < build->argument_count; i++) {
        build->flags =
            arena_format(arena, "%s%s%s", build->flags, i > 1 ? " " : "", build->arguments[i]);
    }
    const char *text =
        arena_format(arena, "%s\n%s\n%s\n%s\n%s", build->compiler.program, build->compiler.identity,
                     build->flags, build->real_source, build->source_hash.text);
    /* Compilers take more flags and header folders from these. */
    static const char *const variables[] = {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS",
                                            "NVCC_CCBIN",         "CPATH",
                                            "C_INCLUDE_PATH",     "CPLUS_INCLUDE_PATH"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        text = arena_format(arena, "%s\n%s", text, value ? value : "");
    }
    build->key = hash_bytes(text, strlen(text));
}

static bool start_compiler(Build *build, Error *error)
{
    Arena *arena = &build->arena;
    char *scratch = arena_format(arena, "%s/build-XXXXXX", build->cache);
    if (!mkdtemp(scratch)) {
        return error_set(error, ERROR_RESOURCES, "cannot create a folder in %s: %s", build->cache,
                         strerror(errno));
    }
    build->scratch = scratch;
    if (build->cacheable) {
        ADD(build, "-MD", "-MF", path_join(arena, scratch, "rule"));
    }
    ADD(build, "-o", path_join(arena, scratch, "binary"), build->real_source, "-lm");
    *ARENA_PUSH(arena, build->arguments, build->argument_count) = NULL;
    const char *const environment[] = {arena_format(arena, "TMPDIR=%s", scratch), "LC_ALL=C", NULL};
    clock_gettime(CLOCK_REALTIME, &build->started);
    return process_start(
        &build->process,
        &(ProcessOptions){.arguments = build->arguments, .environment = environment}, error);
}

/* Returns the source's text, or NULL. */
static const char *read_source(Build *build, const char *source, Language language, Error *error)
{
    Arena *arena = &build->arena;
    size_t size = 0;
    const char *text = file_read(arena, source, MAX_SOURCE_BYTES, &size, error);
    if (!text || !compiler_find(arena, language, &build->compiler, error)) {
        return NULL;
    }
    char folder[PATH_MAX];
    build->source = arena_format(arena, "%s", source);
    build->real_source = realpath(path_folder(arena, source), folder)
                             ? path_join(arena, folder, path_name(source))
                             : build->source;
    build->source_hash = hash_bytes(text, size);
    ADD(build, build->compiler.program);
    return text;
}

static bool find_or_compile(Build *build, bool cacheable, Error *error)
{
    make_key(build);
    build->cache = cache_folder(&build->arena, error);
    build->cacheable = cacheable;
    build->binary =
        build->cache && cacheable ? cache_find(&build->arena, build->cache, &build->key) : NULL;
    build->cached = build->binary != NULL;
    return build->cached || (build->cache && start_compiler(build, error));
}

bool build_start(Build *build, const char *source, const Recipe *recipe, const Target *target,
                 Error *error)
{
    Language language = target->kind == DEVICE_CPU ? LANGUAGE_C : LANGUAGE_CUDA;
    const char *text = read_source(build, source, language, error);
    if (text && language == LANGUAGE_CUDA) {
        add_cuda_flags(build, target);
        ADD(build, "-shared", "-Xcompiler", "-fPIC");
    } else if (text) {
        add_c_flags(build, text);
    }
    for (size_t i = 0; i < recipe->define.count; i++) {
        ADD(build, arena_format(&build->arena, "-D%s", recipe->define.items[i]));
    }
    return text && find_or_compile(build, true, error);
}

/* Not always cached: nvcc lists the headers of one source only, and relative folders move. */
bool build_start_program(Build *build, const char *source, const char *const *extras,
                         const Target *target, Error *error)
{
    Arena *arena = &build->arena;
    if (!read_source(build, source, LANGUAGE_CUDA, error)) {
        return false;
    }
    const char *runtime = cuda_runtime_path(arena, DEVICE_VIRTUAL);
    add_cuda_flags(build, target);
    ADD(build, "-Xlinker",
        arena_format(arena, "--no-as-needed,%s,-rpath,%s", runtime, path_folder(arena, runtime)));
    bool cacheable = true;
    for (; *extras; extras++) {
        if (text_equal(*extras, "-lcuda") || text_equal(*extras, "-lcudart")) {
            continue; /* the stand-in answers for both */
        }
        ADD(build, *extras);
        cacheable &= text_starts_with(*extras, "-D") || text_starts_with(*extras, "-I/");
    }
    return find_or_compile(build, cacheable, error);
}

/* `place` is "FILE(LINE)" from nvcc, or "FILE:LINE:COLUMN" from a C compiler. */
static void locate_compile_error(char *place, Error *error)
{
    bool bracketed = text_ends_with(place, ")");
    char *mark = strrchr(place, bracketed ? '(' : ':');
    long column = 0;
    if (mark && !bracketed) {
        column = strtol(mark + 1, NULL, 10);
        *mark = '\0';
        mark = strrchr(place, ':');
    }
    if (mark) {
        *mark = '\0';
        error_locate(error, place, (int)strtol(mark + 1, NULL, 10), (int)column);
    }
}

static bool explain_failure(Build *build, Error *error)
{
    static const char *const markers[] = {
        ": error: ", ": fatal error: ", ": catastrophic error: ", ": error #"};
    char *log = arena_allocate(&build->arena, MAX_LOG_BYTES);
    process_output(&build->process, false, log, MAX_LOG_BYTES);
    if (strstr(log, "No space left on device") || strstr(log, "Cannot allocate memory") ||
        strstr(log, "Killed")) {
        return error_set(error, ERROR_RESOURCES, "the compiler ran out of disk or memory: %.600s",
                         log);
    }
    static const char unlinked[] = "undefined reference to `";
    char *rest = arena_format(&build->arena, "%s", log);
    char *symbol = strstr(rest, unlinked);
    if (symbol) {
        symbol += strlen(unlinked);
        return explain_missing_symbol(strsep(&symbol, "'"), error);
    }
    for (char *line = NULL; (line = strsep(&rest, "\n"));) {
        for (size_t i = 0; i < COUNT_OF(markers); i++) {
            char *marker = strstr(line, markers[i]);
            if (marker) {
                *marker = '\0';
                error_format(error, ERROR_CANDIDATE, "does not compile: %s",
                             marker + strlen(markers[i]));
                locate_compile_error(line, error);
                return false;
            }
        }
    }
    bool blames_source = strstr(log, "rror") && !strstr(log, "nvcc fatal");
    return error_set(error, blames_source ? ERROR_CANDIDATE : ERROR_TOOLCHAIN, "%s: %.600s",
                     blames_source ? "does not compile" : "the compiler fails", log);
}

bool build_finish(Build *build, Error *error)
{
    if (build->binary) {
        return true;
    }
    if (!process_wait(&build->process, clock_seconds() + COMPILE_SECONDS)) {
        return error_set(error, ERROR_RESOURCES, "the compiler has not finished in %d s",
                         COMPILE_SECONDS);
    }
    if (!process_succeeded(&build->process)) {
        return explain_failure(build, error);
    }
    Arena *arena = &build->arena;
    const char *rule =
        file_read(arena, path_join(arena, build->scratch, "rule"), MAX_SOURCE_BYTES, NULL, error);
    build->binary =
        cache_store(arena, build->cache, &build->key, path_join(arena, build->scratch, "binary"),
                    rule ? rule : "", build->started, error);
    return build->binary != NULL;
}

void build_free(Build *build)
{
    process_stop(&build->process);
    if (build->scratch) {
        folder_remove(build->scratch);
    }
    arena_free(&build->arena);
    *build = (Build){0};
}
