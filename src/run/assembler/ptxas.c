#include "run/assembler/ptxas.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/words.h"
#include "contract/gpu_model.h"
#include "ptx/lexer.h"
#include "run/build/cache.h"
#include "run/build/rights.h"

#include <ctype.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { EXIT_REFUSED = 255 };

#define ASSEMBLY_MEMORY (8ULL << 30)

/* Those that change what a kernel needs. The others could name files, and are dropped. */
static const struct {
    const char *names[2];
    bool has_value;
} known_options[] = {
    {{"maxrregcount", "maxrregcount"}, true},
    {{"minnctapersm", "minnctapersm"}, true},
    {{"maxntid", "maxntid"}, true},
    {{"opt-level", "O"}, true},
    {{"fmad", "fmad"}, true},
    {{"register-usage-level", "regUsageLevel"}, true},
    {{"override-directive-values", "override-directive-values"}, false},
    {{"device-debug", "g"}, false},
    {{"compile-only", "c"}, false},
};

static void add_option(Arena *arena, Words *command, const char *name, const char *value)
{
    for (size_t i = 0; i < COUNT_OF(known_options); i++) {
        const char *const *names = known_options[i].names;
        if (!text_equal(name, names[0]) && !text_equal(name, names[1])) {
            continue;
        }
        if (!known_options[i].has_value) {
            words_add(arena, command, arena_format(arena, "--%s", names[0]));
        } else if (isalnum((unsigned char)*value)) {
            words_add(arena, command, arena_format(arena, "--%s=%s", names[0], value));
        }
    }
}

/* A value follows its name after '=' or a space, or at once as in -O3. */
static void add_options(Arena *arena, Words *command, const char *options)
{
    for (const char *at = options; *(at += strspn(at, " ")); at += strcspn(at, " ")) {
        const char *name = at + strspn(at, "-");
        size_t length = strcspn(name, " =0123456789");
        const char *value = name + length + strspn(name + length, " =");
        if (name > at) {
            add_option(arena, command, arena_copy_text(arena, name, length),
                       arena_copy_text(arena, value, strcspn(value, " ")));
        }
    }
}

/* Warnings quote the module, which could thus write lines of the report. */
static Words make_command(Arena *arena, const char *program, const char *target,
                          const char *options)
{
    const char *start[] = {program, "--verbose", "--disable-warnings", "--gpu-name", target};
    Words command = {0};
    words_add_all(arena, &command, (Words){start, COUNT_OF(start)});
    add_options(arena, &command, options);
    return command;
}

static const char *read_log(Arena *arena, const Process *process)
{
    struct stat status = {0};
    fstat(process->log, &status);
    size_t size = MIN((size_t)status.st_size + 1, MAX_ASSEMBLY_BYTES);
    char *log = arena_allocate(arena, size);
    process_output(process, false, log, size);
    return log;
}

static Assembled judge_end(Arena *arena, const Process *process)
{
    static const char exhausted[] = "ptxas fatal   : Memory allocation failure";
    const char *log = read_log(arena, process);
    if (process_succeeded(process)) {
        return (Assembled){ASSEMBLY_DONE, log};
    }
    if (!WIFSIGNALED(process->status)) {
        bool refused = process_exit_code(process) == EXIT_REFUSED && !strstr(log, exhausted);
        return (Assembled){refused ? ASSEMBLY_REFUSED : ASSEMBLY_GAVE_UP, log};
    }
    char end[128];
    process_describe_end(process, end, sizeof end);
    int number = WTERMSIG(process->status);
    bool by_itself = signal_is_own_doing(number) || number == SIGXCPU;
    return (Assembled){by_itself ? ASSEMBLY_GAVE_UP : ASSEMBLY_INTERRUPTED,
                       arena_format(arena, "it %s", end)};
}

static Assembled run_in(Sandbox *sandbox, Words start, const char *ptx)
{
    Arena *arena = sandbox->arena;
    const char *source = path_join(arena, sandbox->scratch, "module.ptx");
    const char *end[] = {"--output-file", "/dev/null", source};
    Words command = {0};
    words_add_all(arena, &command, start);
    words_add_all(arena, &command, (Words){end, COUNT_OF(end)});
    ProcessOptions options = {.arguments = words_finish(arena, &command),
                              .environment = (const char *const[]){"LC_ALL=C", NULL}};
    Process process = {0};
    Error error;
    if (!file_write(source, ptx, strlen(ptx), &error)) {
        return (Assembled){ASSEMBLY_INTERRUPTED, arena_format(arena, "%s", error.message)};
    }
    if (!sandbox_start(sandbox, &process, &options, &error)) {
        bool passing = error.kind == ERROR_RESOURCES;
        return (Assembled){passing ? ASSEMBLY_INTERRUPTED : ASSEMBLY_UNAVAILABLE,
                           arena_format(arena, "%s", error.message)};
    }
    process_wait(&process, NO_DEADLINE);
    Assembled result = judge_end(arena, &process);
    process_stop(&process);
    return result;
}

/* A module begins with its version, after any comments. Without one it is wrong for any ptxas. */
static const char *empty_module_like(Arena *arena, const char *ptx, const char *target)
{
    const char *version = "8.0";
    Lexer lexer = lexer_start(ptx, strlen(ptx));
    if (lexer_take(&lexer, ".version") && lexer.kind == TOKEN_NUMBER) {
        version = arena_copy_text(arena, lexer.text, lexer.length);
    }
    /* The target itself may be too new for that version, which is the module's own fault. */
    return arena_format(arena, ".version %s\n.target %s\n.address_size 64\n.entry empty {ret;}\n",
                        version, strtod(version, NULL) < 8 ? "sm_50" : target);
}

static Assembled run_confined(Arena *arena, const char *cache, Words command, const char *target,
                              const char *ptx, bool unconfined)
{
    Sandbox sandbox = {.arena = arena,
                       .disabled = unconfined,
                       .profile = &profile_compiler,
                       .memory_limit = ASSEMBLY_MEMORY,
                       .cpu_seconds = ASSEMBLY_SECONDS};
    Error error;
    if (!sandbox_make_scratch(&sandbox, cache, &error)) {
        return (Assembled){ASSEMBLY_INTERRUPTED, arena_format(arena, "%s", error.message)};
    }
    sandbox_hide(&sandbox, cache);
    rights_to_toolchain(&sandbox, LANGUAGE_CUDA);
    Assembled result = run_in(&sandbox, command, ptx);
    if (result.outcome == ASSEMBLY_REFUSED || result.outcome == ASSEMBLY_GAVE_UP) {
        Assembled control = run_in(&sandbox, command, empty_module_like(arena, ptx, target));
        if (control.outcome == ASSEMBLY_INTERRUPTED) {
            result = control;
        } else if (control.outcome != ASSEMBLY_DONE) {
            result = (Assembled){ASSEMBLY_UNAVAILABLE, control.log};
        }
    }
    folder_remove(sandbox.scratch);
    return result;
}

static const char *entry_path(Arena *arena, const char *cache, Words command, const char *ptx)
{
    struct stat program = {0};
    stat(command.items[0], &program);
    const char *text = arena_format(arena, "%s %lld %lld", hash_bytes(ptx, strlen(ptx)).text,
                                    (long long)program.st_size, (long long)program.st_mtime);
    for (size_t i = 0; i < command.count; i++) {
        text = arena_format(arena, "%s\n%s", text, command.items[i]);
    }
    return arena_format(arena, "%s/%s.ptxas", cache, hash_bytes(text, strlen(text)).text);
}

/* An entry is a log after its own hash, so that a damaged one is not believed. */
static const char *recall(Arena *arena, const char *path)
{
    size_t size = 0;
    const char *entry = file_read(arena, path, MAX_ASSEMBLY_BYTES, &size, &(Error){0});
    if (!entry || size < sizeof(Hash)) {
        return NULL;
    }
    const char *log = entry + sizeof(Hash);
    return text_starts_with(entry, hash_bytes(log, strlen(log)).text) ? log : NULL;
}

static void remember(Arena *arena, const char *path, const char *log)
{
    const char *entry = arena_format(arena, "%s\n%s", hash_bytes(log, strlen(log)).text, log);
    file_write(path, entry, strlen(entry), &(Error){0});
}

/* nvcc does not escape a quote in a source's name, and ptxas would stumble over it. */
static const char *without_file_names(Arena *arena, const char *ptx)
{
    char *text = arena_copy_text(arena, ptx, strlen(ptx));
    for (char *line = text; *(line += strspn(line, " \t\r\n")); line += strcspn(line, "\n")) {
        size_t length = strcspn(line, "\n");
        char *first = text_starts_with(line, ".file") ? memchr(line, '"', length) : NULL;
        char *last = first ? memrchr(line, '"', length) : NULL;
        if (last > first) {
            memset(first + 1, '_', (size_t)(last - first - 1));
        }
    }
    return text;
}

static Assembled assemble_one(Arena *arena, const AssemblyRequest *request, const char *ptx,
                              bool unconfined)
{
    const char *program = ptxas_path(arena);
    if (!program) {
        return (Assembled){ASSEMBLY_UNAVAILABLE, "ptxas was not found"};
    }
    Error error;
    const char *cache = cache_folder(arena, &error);
    if (!cache) {
        return (Assembled){ASSEMBLY_INTERRUPTED, arena_format(arena, "%s", error.message)};
    }
    const char *target = arena_format(arena, "sm_%u%s", request->architecture,
                                      gpu_target_suffix((int)request->architecture));
    Words command = make_command(arena, program, target, request->options);
    ptx = without_file_names(arena, ptx);
    const char *path = entry_path(arena, cache, command, ptx);
    const char *log = recall(arena, path);
    if (log) {
        return (Assembled){ASSEMBLY_DONE, log};
    }
    Assembled result = run_confined(arena, cache, command, target, ptx, unconfined);
    if (result.outcome == ASSEMBLY_DONE) {
        remember(arena, path, result.log);
    }
    return result;
}

/* Separately compiled sources come one after another, and each begins with its version. */
static size_t length_of_first(const char *ptx)
{
    Lexer lexer = lexer_start(ptx, strlen(ptx));
    do {
        lexer_advance(&lexer);
    } while (lexer.kind != TOKEN_END && !lexer_is(&lexer, ".version"));
    return (size_t)(lexer.text - ptx);
}

Assembled ptxas_assemble(Arena *arena, const AssemblyRequest *request, const char *ptx,
                         bool unconfined)
{
    if (!strstr(request->options, "--compile-only")) {
        return assemble_one(arena, request, ptx, unconfined);
    }
    Assembled all = {ASSEMBLY_DONE, ""};
    for (size_t length = 0; *ptx; ptx += length) {
        length = length_of_first(ptx);
        Assembled one =
            assemble_one(arena, request, arena_copy_text(arena, ptx, length), unconfined);
        if (one.outcome != ASSEMBLY_DONE) {
            return one;
        }
        all.log = arena_format(arena, "%s%s", all.log, one.log);
    }
    return all;
}
