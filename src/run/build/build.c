#include "run/build/build.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/symbols.h"
#include "base/text.h"
#include "run/build/cache.h"
#include "run/build/command.h"
#include "run/build/complaint.h"
#include "run/build/entry.h"
#include "run/build/lean.h"
#include "run/build/nvcc_words.h"
#include "run/build/opencl_build.h"
#include "run/build/python_build.h"
#include "run/build/rights.h"
#include "run/build/stubs.h"
#include "run/sandbox/includes.h"
#include "run/sandbox/status.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SOURCE_BYTES = 1 << 26, MAX_LOG_BYTES = 1 << 16, COMPILE_SECONDS = 600 };

#define COMPILE_BYTES (8ULL << 30)

static void join_flags(Build *build)
{
    build->flags = "";
    for (size_t i = 1; i < build->argument_count; i++) {
        build->flags = arena_format(&build->arena, "%s%s%s", build->flags, i > 1 ? " " : "",
                                    build->arguments[i]);
    }
}

/* What decides the binary beside the flags and the files that the compiler lists. */
static const char *describe_recipe(Build *build)
{
    Arena *arena = &build->arena;
    const Recipe *recipe = build->recipe;
    const char *text =
        arena_format(arena, "%d\n%s\n%s", recipe->forbid_library, build->entry ? build->entry : "",
                     recipe->flags.count > 0 ? current_folder(arena) : "");
    for (size_t i = 0; i < build->part_count; i++) {
        text = arena_format(arena, "%s\n%s", text, build->parts[i].binary);
    }
    for (size_t i = 0; !build->is_part && i < recipe->libs.count; i++) {
        Hash hash = {0};
        if (*recipe->libs.items[i] == '/') {
            hash_file(recipe->libs.items[i], &hash, &(Error){0});
        }
        text = arena_format(arena, "%s\n%s %s", text, recipe->libs.items[i], hash.text);
    }
    /* A new header in an earlier folder takes the place of one that is still unchanged. */
    Words named = {0};
    if (recipe->include.count > 0) {
        named = includes_find(&(Sandbox){.arena = arena}, build->real_source, false, recipe);
    }
    for (size_t i = 0; i < named.count; i++) {
        Hash so_far = hash_bytes(text, strlen(text));
        text = arena_format(arena, "%s\n%s", so_far.text, named.items[i]);
    }
    return text;
}

/* The functions of NVIDIA's libraries that will be answered, and so get no stubs. */
static Words list_answered(Build *build)
{
    if (build->target.kind != DEVICE_VIRTUAL || (build->recipe && build->recipe->forbid_library)) {
        return (Words){0};
    }
    return stubs_spared_by(&build->arena, cuda_runtime_path(&build->arena, DEVICE_VIRTUAL));
}

static void make_key(Build *build)
{
    Arena *arena = &build->arena;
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
                        build->recipe && !build->target.unconfined && sandbox_probe().landlock);
    for (size_t i = 0; build->recipe && i < build->recipe->hidden.count; i++) {
        char real[PATH_MAX];
        const char *hidden = build->recipe->hidden.items[i];
        text = arena_format(arena, "%s\n%s", text, realpath(hidden, real) ? real : hidden);
    }
    text = arena_format(arena, "%s\n%s", text, build->recipe ? describe_recipe(build) : "");
    text = arena_format(arena, "%s%s", text, words_join(arena, list_answered(build), " "));
    build->key = hash_bytes(text, strlen(text));
}

static const char *scratch_path(Build *build, const char *name)
{
    return path_join(&build->arena, build->sandbox.scratch, name);
}

static bool start_command(Build *build, Process *process, Words command, Error *error)
{
    Arena *arena = &build->arena;
    if (build->language == LANGUAGE_CUDA &&
        !nvcc_make_plain(arena, build->sandbox.scratch, &command, error)) {
        return false;
    }
    /* ccache's store is shared, so a confined compiler may not write to it. */
    const char *setting = build->recipe ? "CCACHE_DISABLE=1"
                                        : arena_format(arena, "TMPDIR=%s", build->sandbox.scratch);
    ProcessOptions options = {.arguments = words_finish(arena, &command),
                              .environment = (const char *const[]){setting, "LC_ALL=C", NULL}};
    return build->recipe ? sandbox_start(&build->sandbox, process, &options, error)
                         : process_start(process, &options, error);
}

/* `stubs` is one more source, or NULL. */
static bool run_compiler(Build *build, const char *source, const char *stubs, Error *error)
{
    build->argument_count = build->flag_count;
    if (build->is_lean) {
        ADD(build, LEAN_FLAGS);
    }
    if (stubs) {
        ADD(build, stubs);
    } else if (build->cacheable) {
        ADD(build, "-MD", "-MF", scratch_path(build, "rule"));
    }
    ADD(build, "-o", scratch_path(build, "binary"), source);
    if (!build->is_part) {
        command_add_linked(build);
    }
    Words command = {0};
    words_add_all(&build->arena, &command, (Words){build->arguments, build->argument_count});
    process_stop(&build->process);
    return start_command(build, &build->process, command, error);
}

static bool start_compiler(Build *build, Error *error)
{
    Sandbox *sandbox = &build->sandbox;
    *sandbox = (Sandbox){.arena = &build->arena,
                         .profile = build->language == LANGUAGE_OPENCL ? &profile_opencl_compiler
                                                                       : &profile_compiler,
                         .disabled = build->target.unconfined,
                         .memory_limit = COMPILE_BYTES,
                         .cpu_seconds = COMPILE_SECONDS};
    if (!sandbox_make_scratch(sandbox, build->cache, error)) {
        return false;
    }
    build->flag_count = build->argument_count;
    build->is_lean = lean_may_do(build);
    build->compiled =
        build->entry
            ? scratch_path(build, build->language == LANGUAGE_CUDA ? "entry.cu" : "entry.c")
            : build->real_source;
    clock_gettime(CLOCK_REALTIME, &build->started);
    if (build->recipe) {
        rights_hide(sandbox, build->recipe, build->cache);
        rights_to_compile(sandbox, build->language, build->real_source, build->recipe);
    }
    for (size_t i = 0; i < build->part_count; i++) {
        sandbox_allow_own(sandbox, build->parts[i].binary);
    }
    return (!build->entry ||
            file_write(build->compiled, build->entry, strlen(build->entry), error)) &&
           run_compiler(build, build->compiled, NULL, error);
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
    bool started = build->cached || (build->cache && start_compiler(build, error));
    bool is_discarded = !build->cached && build->recipe && build->recipe->is_discarded;
    build->store = is_discarded ? build->sandbox.scratch : build->cache;
    return started;
}

/* Everything up to the flags, for a library or for a part of one. */
static bool prepare(Build *build, const char *source, const Recipe *recipe, const Target *target,
                    Error *error)
{
    Language language = language_for(source, target);
    const char *text = read_source(build, source, language, error);
    if (!text) {
        return false;
    }
    Recipe *own = memcpy(ARENA_NEW(&build->arena, Recipe, 1), recipe, sizeof *recipe);
    build->recipe = own;
    build->target = *target;
    if (language >= LANGUAGE_OPENCL) {
        /* A driver compiles one source, and there is no host code to call or link. */
        *own = (Recipe){.define = recipe->define,
                        .include = recipe->include,
                        .flags = recipe->flags,
                        .is_candidates = recipe->is_candidates,
                        .is_discarded = recipe->is_discarded,
                        .hidden = recipe->hidden};
        opencl_add_flags(build, recipe, target);
    } else if (language == LANGUAGE_CUDA) {
        command_add_cuda_flags(build, target);
        ADD(build, build->is_part ? "-c" : "-shared", "-Xcompiler", "-fPIC");
    } else {
        command_add_c_flags(build, text);
    }
    if (language == LANGUAGE_C && build->is_part) {
        ADD(build, "-c");
    }
    command_add_recipe(build);
    join_flags(build);
    return true;
}

bool build_start(Build *build, const char *source, const Recipe *recipe, const Target *target,
                 Error *error)
{
    if (path_is_python(source) || source_is_extension(source)) {
        return python_build(build, source, recipe, target, error);
    }
    if (!prepare(build, source, recipe, target, error)) {
        return false;
    }
    recipe = build->recipe;
    if (recipe->call.text || path_is_header(source) || text_ends_with(source, ".cpp")) {
        build->entry =
            entry_text(&build->arena, build->real_source, recipe, build->language, error);
        if (!build->entry) {
            return false;
        }
    }
    build->awaits_parts = recipe->sources.count > 0;
    return build->awaits_parts || find_or_compile(build, true, error);
}

/* Each is compiled and cached alone: nvcc lists the headers of one source only. */
static bool build_parts(Build *build, Error *error)
{
    const Words *sources = &build->recipe->sources;
    build->parts = ARENA_NEW(&build->arena, Build, sources->count);
    for (size_t i = 0; i < sources->count; i++) {
        const char *source = sources->items[i];
        /* One `build` may serve a CUDA candidate and a C reference. */
        if (path_same_file(source, build->real_source) ||
            (build->language == LANGUAGE_C && !text_ends_with(source, ".c"))) {
            continue;
        }
        Build *part = &build->parts[build->part_count++];
        part->is_part = true;
        if (!prepare(part, source, build->recipe, &build->target, error) ||
            !find_or_compile(part, true, error) || !build_finish(part, error)) {
            return false;
        }
        if (build->language == LANGUAGE_C && strstr(part->flags, "-fopenmp")) {
            ADD(build, "-fopenmp");
        }
    }
    build->awaits_parts = false;
    return find_or_compile(build, true, error);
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
    build->target = *target;
    command_add_cuda_flags(build, target);
    command_add_shared_library(build, runtime);
    bool cacheable = true;
    for (; *extras; extras++) {
        if (text_equal(*extras, "-lcuda") || text_equal(*extras, "-lcudart") ||
            (text_starts_with(*extras, "-l") && is_vendor_name(*extras + 2))) {
            continue; /* stand-ins answer for these */
        }
        ADD(build, *extras);
        cacheable &= text_starts_with(*extras, "-D") || text_starts_with(*extras, "-I/");
    }
    join_flags(build);
    return find_or_compile(build, cacheable, error);
}

static bool await_compiler(Build *build, Error *error)
{
    return process_wait(&build->process, clock_seconds() + COMPILE_SECONDS) ||
           error_set(error, ERROR_LIMIT, "the compiler has not finished in %d s", COMPILE_SECONDS);
}

/* Whether the same command, with the same rights, compiles a source that has nothing in it. */
static bool toolchain_works(Build *build)
{
    const char *empty =
        scratch_path(build, build->language == LANGUAGE_CUDA ? "empty.cu" : "empty.c");
    const char *text = build->recipe ? "\n" : "int main() {}\n";
    Error ignored;
    return file_write(empty, text, strlen(text), &ignored) &&
           run_compiler(build, empty, NULL, &ignored) && await_compiler(build, &ignored) &&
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
                    "\nin the sandbox a source reads only the toolchain, code that it names by "
                    "relative paths, the folders of -I, and what " SANDBOX_READ_VARIABLE
                    " lists; never the problem's files");
    }
    return false;
}

static const char *read_log(Build *build)
{
    char *log = arena_allocate(&build->arena, MAX_LOG_BYTES);
    process_output(&build->process, false, log, MAX_LOG_BYTES);
    return log;
}

/* Either this source crashes the compiler, or something keeps ending it. */
static bool explain_death(Build *build, const char *log, Error *error)
{
    char end[128];
    process_describe_end(&build->process, end, sizeof end);
    bool is_ours = process_was_killed(&build->process) || !toolchain_works(build);
    return error_set(error, is_ours ? ERROR_RESOURCES : ERROR_LIMIT, "the compiler %s%s%.600s", end,
                     *log ? ": " : "", log);
}

static bool has_died(const Build *build, const char *log)
{
    return process_exit_code(&build->process) < 0 || complaint_tells_of_death(log);
}

static bool explain_failure(Build *build, Error *error)
{
    const char *log = read_log(build);
    if (has_died(build, log)) {
        return explain_death(build, log, error);
    }
    if (MENTIONS(log, "No space left on device", "Disk quota exceeded", "File too large",
                 "Too many open files", "Resource temporarily unavailable",
                 "Cannot allocate memory", "out of memory", "memory exhausted")) {
        return explain_exhaustion(build, log, error);
    }
    if (build->recipe && build->recipe->libs.count > 0 && MENTIONS(log, "cannot find -l")) {
        return error_set(error, ERROR_TOOLCHAIN, "a library of 'libs' is missing: %.600s", log);
    }
    bool may_be_denied = MENTIONS(log, "Permission denied", "Function not implemented",
                                  "cannot execute", "cannot find", "not found", "shared libraries");
    return (build->recipe && may_be_denied ? explain_denial : explain_log)(build, log, error);
}

/* Only the linker knows which of a vendor's functions are referred to, so this compiles again. */
static bool supply_stubs(Build *build, Error *error)
{
    Arena *arena = &build->arena;
    bool forbidden = build->recipe && build->recipe->forbid_library;
    if (build->is_part || build->language >= LANGUAGE_OPENCL ||
        (!forbidden && build->target.kind != DEVICE_VIRTUAL)) {
        return true;
    }
    Words symbols =
        process_succeeded(&build->process)
            ? stubs_needed_by(arena, scratch_path(build, "binary"), list_answered(build))
            : stubs_missed_in(arena, read_log(build));
    if (symbols.count == 0) {
        return true;
    }
    const char *text = stubs_text(arena, &symbols, forbidden);
    const char *path = scratch_path(build, "stubs.c");
    return file_write(path, text, strlen(text), error) &&
           run_compiler(build, build->compiled, path, error) && await_compiler(build, error);
}

static bool complete(Build *build, Error *error)
{
    if (!await_compiler(build, error) || !supply_stubs(build, error)) {
        return false;
    }
    if (!build->is_lean || process_succeeded(&build->process) ||
        process_was_killed(&build->process)) {
        return true;
    }
    build->is_lean = false;
    return run_compiler(build, build->compiled, NULL, error) && await_compiler(build, error) &&
           supply_stubs(build, error);
}

/*
 * A step of the compiler that was ended from outside shows only in words, which vary, and which a
 * source can imitate. So a failure that points at no line of a source counts only if it repeats.
 */
static bool complete_or_repeat(Build *build, Error *error)
{
    if (!complete(build, error)) {
        return false;
    }
    const char *log = read_log(build);
    if (process_succeeded(&build->process) || process_was_killed(&build->process) ||
        (complaint_has_place(&build->arena, log) && !has_died(build, log))) {
        return true;
    }
    return run_compiler(build, build->compiled, NULL, error) && complete(build, error);
}

bool build_finish(Build *build, Error *error)
{
    if (build->awaits_parts && !build_parts(build, error)) {
        return false;
    }
    if (build->binary) {
        return true;
    }
    if (!complete_or_repeat(build, error)) {
        return false;
    }
    if (!process_succeeded(&build->process)) {
        return explain_failure(build, error);
    }
    Arena *arena = &build->arena;
    const char *rule = file_read(arena, path_join(arena, build->sandbox.scratch, "rule"),
                                 MAX_SOURCE_BYTES, NULL, error);
    build->binary = cache_store(arena, build->store, &build->key,
                                path_join(arena, build->sandbox.scratch, "binary"),
                                rule ? rule : "", build->started, error);
    return build->binary != NULL;
}

void build_free(Build *build)
{
    for (size_t i = 0; i < build->part_count; i++) {
        build_free(&build->parts[i]);
    }
    process_stop(&build->process);
    if (build->sandbox.scratch) {
        folder_remove(build->sandbox.scratch);
    }
    arena_free(&build->arena);
    *build = (Build){0};
}

bool build_is_same_call(const Build *candidate, const Build *reference, Error *warning)
{
    error_format(warning, ERROR_CANDIDATE,
                 "the reference is this same file and call, so no wrong value can show; give "
                 "--baseline git:REV, or a copy as the reference");
    return candidate->entry && reference->entry && text_equal(candidate->entry, reference->entry);
}
