#include "runner/build.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "runner/cache.h"
#include "runner/opencl_build.h"
#include "runner/rights.h"
#include "sandbox/status.h"
#include "worker/symbols.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

enum { MAX_SOURCE_BYTES = 1 << 26, MAX_LOG_BYTES = 1 << 16, COMPILE_SECONDS = 600 };

#define COMPILE_BYTES (8ULL << 30)

/* With less room than this, a complaint of a full disk is believed. */
#define AMPLE_DISK_BYTES (1ULL << 28)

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
    static const char *const variables[] = {
        "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS",  "NVCC_CCBIN",         "CPATH",
        "C_INCLUDE_PATH",     "CPLUS_INCLUDE_PATH", SANDBOX_READ_VARIABLE};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        text = arena_format(arena, "%s\n%s", text, value ? value : "");
    }
    /* What was built with more files in sight must not stand in for what is built with fewer. */
    text = arena_format(arena, "%s\nconfined %d", text,
                        build->recipe && !build->unconfined && sandbox_probe().landlock);
    for (size_t i = 0; build->recipe && i < build->recipe->hidden.count; i++) {
        char real[PATH_MAX];
        const char *hidden = build->recipe->hidden.items[i];
        text = arena_format(arena, "%s\n%s", text, realpath(hidden, real) ? real : hidden);
    }
    build->key = hash_bytes(text, strlen(text));
}

static bool start_compiler(Build *build, Error *error)
{
    Arena *arena = &build->arena;
    Sandbox *sandbox = &build->sandbox;
    *sandbox = (Sandbox){.arena = arena,
                         .profile = build->language == LANGUAGE_OPENCL ? &profile_opencl_compiler
                                                                       : &profile_compiler,
                         .disabled = build->unconfined,
                         .memory_limit = COMPILE_BYTES,
                         .cpu_seconds = COMPILE_SECONDS};
    if (!sandbox_make_scratch(sandbox, build->cache, error)) {
        return false;
    }
    if (build->cacheable) {
        ADD(build, "-MD", "-MF", path_join(arena, sandbox->scratch, "rule"));
    }
    ADD(build, "-o", path_join(arena, sandbox->scratch, "binary"), build->real_source, "-lm");
    *ARENA_PUSH(arena, build->arguments, build->argument_count) = NULL;
    /* ccache's store is shared, so a confined compiler may not write to it. */
    const char *setting =
        build->recipe ? "CCACHE_DISABLE=1" : arena_format(arena, "TMPDIR=%s", sandbox->scratch);
    ProcessOptions options = {.arguments = build->arguments,
                              .environment = (const char *const[]){setting, "LC_ALL=C", NULL}};
    clock_gettime(CLOCK_REALTIME, &build->started);
    if (!build->recipe) {
        return process_start(&build->process, &options, error);
    }
    rights_hide(sandbox, build->recipe, build->cache);
    rights_to_compile(sandbox, build->language, build->real_source, build->recipe);
    return sandbox_start(sandbox, &build->process, &options, error);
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
    build->language = language;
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
    Language language = language_for(source, target);
    const char *text = read_source(build, source, language, error);
    build->recipe = recipe;
    build->unconfined = target->unconfined;
    if (text && language >= LANGUAGE_OPENCL) {
        opencl_add_flags(build, recipe, target);
    } else if (text && language == LANGUAGE_CUDA) {
        add_cuda_flags(build, target);
        ADD(build, "-shared", "-Xcompiler", "-fPIC");
    } else if (text) {
        add_c_flags(build, text);
    }
    if (recipe->dtype && language < LANGUAGE_OPENCL) {
        ADD(build,
            arena_format(&build->arena, "-DDTYPE=%s",
                         language == LANGUAGE_C ? recipe->dtype->in_c : recipe->dtype->in_cuda));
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

/* Indented lines only quote the source. */
static bool mentions_any(const char *log, const char *const *phrases)
{
    for (const char *line = log; *line; line += strspn(line, "\n")) {
        size_t length = strcspn(line, "\n");
        for (size_t i = 0; *line != ' ' && *line != '\t' && phrases[i]; i++) {
            if (memmem(line, length, phrases[i], strlen(phrases[i]))) {
                return true;
            }
        }
        line += length;
    }
    return false;
}

#define MENTIONS(log, ...) mentions_any(log, (const char *const[]){__VA_ARGS__, NULL})

/* A source can make the compiler print anything, so only what we see ourselves invites a retry. */
static bool explain_exhaustion(const Build *build, const char *log, Error *error)
{
    struct statvfs disk;
    bool full = statvfs(build->cache, &disk) == 0 &&
                ((uint64_t)disk.f_bavail * disk.f_frsize < AMPLE_DISK_BYTES ||
                 (disk.f_files > 0 && disk.f_favail < 64));
    return error_set(error, full ? ERROR_RESOURCES : ERROR_LIMIT,
                     "the compiler ran out of disk, memory or time: %.600s", log);
}

static bool explain_log(Build *build, const char *log, Error *error)
{
    static const char *const markers[] = {
        ": error: ", ": fatal error: ", ": catastrophic error: ", ": error #"};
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

/* Whether the same command, with the same rights, compiles a source that has nothing in it. */
static bool toolchain_works(Build *build)
{
    Arena *arena = &build->arena;
    const char *empty = path_join(arena, build->sandbox.scratch,
                                  build->language == LANGUAGE_CUDA ? "empty.cu" : "empty.c");
    for (size_t i = 0; build->arguments[i]; i++) {
        build->arguments[i] =
            build->arguments[i] == build->real_source ? empty : build->arguments[i];
    }
    ProcessOptions options = {.arguments = build->arguments,
                              .environment = (const char *const[]){"CCACHE_DISABLE=1", NULL}};
    Error ignored;
    process_stop(&build->process);
    return file_write(empty, "\n", 1, &ignored) &&
           sandbox_start(&build->sandbox, &build->process, &options, &ignored) &&
           process_wait(&build->process, clock_seconds() + COMPILE_SECONDS) &&
           process_succeeded(&build->process);
}

static bool explain_denial(Build *build, const char *log, Error *error)
{
    if (!toolchain_works(build)) {
        return error_set(
            error, ERROR_TOOLCHAIN,
            "the compiler does not work in the sandbox; name the folders that it needs "
            "in " SANDBOX_READ_VARIABLE ": %.600s",
            log);
    }
    explain_log(build, log, error);
    if (MENTIONS(log, "Permission denied", "file not found: ")) {
        text_append(error->message, sizeof error->message,
                    "\nin the sandbox a source reads only the toolchain, headers that it names by "
                    "relative paths, and what " SANDBOX_READ_VARIABLE
                    " lists; never the problem's files");
    }
    return false;
}

static bool explain_failure(Build *build, Error *error)
{
    char *log = arena_allocate(&build->arena, MAX_LOG_BYTES);
    process_output(&build->process, false, log, MAX_LOG_BYTES);
    if (process_was_killed(&build->process)) {
        return error_set(error, ERROR_RESOURCES, "the compiler was killed");
    }
    if (MENTIONS(log, "No space left on device", "Disk quota exceeded", "File too large",
                 "Cannot allocate memory", "out of memory", "memory exhausted", "Killed")) {
        return explain_exhaustion(build, log, error);
    }
    bool may_be_denied = MENTIONS(log, "Permission denied", "Function not implemented",
                                  "cannot execute", "cannot find", "not found", "shared libraries");
    return (build->recipe && may_be_denied ? explain_denial : explain_log)(build, log, error);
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
    const char *rule = file_read(arena, path_join(arena, build->sandbox.scratch, "rule"),
                                 MAX_SOURCE_BYTES, NULL, error);
    build->binary = cache_store(arena, build->cache, &build->key,
                                path_join(arena, build->sandbox.scratch, "binary"),
                                rule ? rule : "", build->started, error);
    return build->binary != NULL;
}

void build_free(Build *build)
{
    process_stop(&build->process);
    if (build->sandbox.scratch) {
        folder_remove(build->sandbox.scratch);
    }
    arena_free(&build->arena);
    *build = (Build){0};
}
