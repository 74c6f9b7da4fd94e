/* kernvet run */
#include "tools/cli/run.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "contract/gpu_model.h"
#include "contract/profile.h"
#include "judge/verify.h"
#include "run/build/build.h"
#include "run/build/stubs.h"
#include "run/call/virtual.h"
#include "run/sandbox/limits.h"
#include "tools/report/terminal.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIGNAL_EXIT_BASE = 128, REPORT_SECONDS = 10 };

/* In warp instructions: about a minute of one core, and half a second under the checkers. */
#define DEFAULT_LAUNCH_BUDGET 4000000000
#define DEFAULT_CHECKED_BUDGET 10000000

/* Compiler arguments, in the order given. */
typedef struct {
    Arena *arena;
    const char **items;
    size_t count;
} Extras;

typedef struct {
    Extras extras;
    Target target;
    bool no_checks;
    bool counts;
    uint64_t seed;
    size_t memory_limit; /* 0 for the default */
    PythonProgram python;
} Settings;

static bool add_extra(Extras *extras, const char *prefix, const char *value)
{
    *ARENA_PUSH(extras->arena, extras->items, extras->count) =
        arena_format(extras->arena, "%s%s", prefix, value);
    return *value != '\0';
}

static bool read_include(const char *value, void *target)
{
    return add_extra(target, "-I", value);
}

static bool read_define(const char *value, void *target)
{
    return add_extra(target, "-D", value);
}

static bool read_compiler_flag(const char *value, void *target)
{
    return add_extra(target, "", value);
}

/* "5000", "1e9", "inf" */
static bool read_budget(const char *value, void *target)
{
    char *end = NULL;
    double count = strtod(value, &end);
    bool is_valid = count >= 1 && !*end;
    *(uint64_t *)target = is_valid ? (uint64_t)fmin(count, 0x1p63) : 0;
    return is_valid;
}

static const Flag flags[] = {
    {"-m", "MODULE", "run a Python module, such as pytest", read_text,
     offsetof(Settings, python.module)},
    {"-I", "FOLDER", "look for headers there too", read_include, offsetof(Settings, extras)},
    {"-D", "NAME[=VALUE]", "define a macro", read_define, offsetof(Settings, extras)},
    {"--nvcc-flag", "FLAG", "pass a flag to nvcc, such as --use_fast_math", read_compiler_flag,
     offsetof(Settings, extras)},
    {"--arch", "NAME", "the virtual GPU: " ARCHITECTURE_NAMES " (default: sm_80)",
     read_architecture, offsetof(Settings, target.architecture)},
    {"--no-checks", NULL, "check only bounds and alignment, and use every core", read_switch,
     offsetof(Settings, no_checks)},
    {"--counts", NULL, "print FLOP, bytes, sectors, bank conflicts and divergence for each line",
     read_switch, offsetof(Settings, counts)},
    {"--seed", "N", "seeds the order of blocks and warps (default 0)", read_seed,
     offsetof(Settings, seed)},
    {"--memory", "SIZE", "the virtual GPU's memory (default 8G; for Python, half the machine's)",
     read_bytes, offsetof(Settings, memory_limit)},
    {"--budget", "N", "for Python: the most warp instructions of a launch (default 4e9)",
     read_budget, offsetof(Settings, python.launch_budget)},
    {"--check-budget", "N", "and how many of them the checkers see (default 1e7; inf for all)",
     read_budget, offsetof(Settings, python.checked_budget)},
    {"--waivers", "FILE", "for Python: known findings (default: the nearest kernvet-waivers.yaml)",
     read_text, offsetof(Settings, python.waivers)},
    {"--attach", NULL, "lend devices to the caller, as pytest --kernvet has it do", read_switch,
     offsetof(Settings, python.attaches)},
};

static const Syntax syntax = {
    "usage: kernvet run FILE.cu [more sources] [flags] [-- ARGUMENTS]\n"
    "       kernvet run SCRIPT.py [flags] [-- ARGUMENTS]\n"
    "       kernvet run -m MODULE [flags] [-- ARGUMENTS]\n\n"
    "Exits with the program's status, or 1 if a checker found something, or 3 if undecided.",
    flags, COUNT_OF(flags)};

int run_exit_code(const Process *program)
{
    if (WIFSIGNALED(program->status)) {
        char end[128];
        process_describe_end(program, end, sizeof end);
        fprintf(stderr, "kernvet: the program %s\n", end);
        return SIGNAL_EXIT_BASE + WTERMSIG(program->status);
    }
    return WEXITSTATUS(program->status);
}

static int report(const Process *program, const DeviceReport *findings)
{
    Terminal terminal = terminal_open(stderr);
    if (findings->warning.kind != ERROR_NONE) {
        terminal_error(&terminal, "warning", &findings->warning);
    }
    if (findings->library_refusal.kind != ERROR_NONE) {
        terminal_error(&terminal, "warning", &findings->library_refusal);
    }
    if (findings->flow.oddity.kind != ERROR_NONE &&
        findings->flow.uninitialised.kind == ERROR_NONE) {
        terminal_error(&terminal, "warning", &findings->flow.oddity);
    }
    for (Unchecked what = 0; what < UNCHECKED_COUNT; what++) {
        if (findings->unchecked >> what & 1) {
            fprintf(stderr, "kernvet: unchecked: %s\n", unchecked_name(what));
        }
    }
    if (findings->fault.kind != FINDING_NONE) {
        bool undecided = findings->fault.kind == FINDING_UNDECIDED;
        terminal_error(&terminal, undecided ? "undecided" : "error", &findings->fault.error);
        return undecided ? EXIT_UNDECIDED : EXIT_REJECTED;
    }
    if (findings->flow.uninitialised.kind != ERROR_NONE) {
        terminal_error(&terminal, "error", &findings->flow.uninitialised);
        return EXIT_REJECTED;
    }
    return run_exit_code(program);
}

static int run_on(VirtualGpu *gpu, Arena *arena, const char *binary, char **arguments)
{
    Extras command = {.arena = arena};
    add_extra(&command, "", binary);
    for (; arguments && *arguments; arguments++) {
        add_extra(&command, "", *arguments);
    }
    *ARENA_PUSH(arena, command.items, command.count) = NULL;
    const char *setting = arena_format(arena, VGPU_DESCRIPTORS_VARIABLE "=%d,%d",
                                       PROCESS_FIRST_PASSED, PROCESS_FIRST_PASSED + 1);
    ProcessOptions options = {.arguments = command.items,
                              .environment = (const char *const[]){setting, NULL},
                              .passed = {gpu->runtime_channel, gpu->shared_file},
                              .passed_count = 2,
                              .foreground = true};
    Process program;
    Error error;
    if (!process_start(&program, &options, &error)) {
        return cli_fail(&error);
    }
    descriptor_close(&gpu->runtime_channel);
    process_wait(&program, NO_DEADLINE);
    DeviceReport *findings = ARENA_NEW(arena, DeviceReport, 1);
    LineCounts *lines = ARENA_NEW(arena, LineCounts, MAX_LINES);
    if (virtual_end(gpu, findings, lines, clock_seconds() + REPORT_SECONDS) != CHANNEL_OK) {
        findings->fault.kind = FINDING_UNDECIDED;
        virtual_explain_loss(gpu, &findings->fault.error);
    }
    terminal_counts(stderr, lines, findings->line_count);
    int code = report(&program, findings);
    process_stop(&program);
    return code;
}

/* A program has no problem to scale a budget by, so only a deadlock counts as a hang. */
static ControlRequest configure(const Settings *settings, size_t usual_memory)
{
    return (ControlRequest){.command = CONTROL_CONFIGURE,
                            .architecture = (uint32_t)settings->target.architecture,
                            .memory_limit =
                                settings->memory_limit ? settings->memory_limit : usual_memory,
                            .observed = !settings->no_checks || settings->counts,
                            .traced = true,
                            .profiled = settings->counts,
                            .fill = 0xff,
                            .schedule = settings->seed,
                            .budget = UINT64_MAX};
}

static int build_and_run(Arena *arena, const Settings *settings, const Parsed *parsed)
{
    ControlRequest device = configure(settings, verify_defaults().memory_limit);
    Build build = {0};
    VirtualGpu gpu = {0};
    Error error;
    bool ready = limits_suffice(&error) &&
                 build_start_program(&build, parsed->words[0], settings->extras.items,
                                     &settings->target, &error) &&
                 build_finish(&build, &error);
    device.library = ready && stubs_leave_library(build.binary);
    ready = ready && virtual_start(&gpu, &device, VIRTUAL_FOREGROUND, &error);
    int code = ready ? run_on(&gpu, arena, build.binary, parsed->rest) : cli_fail(&error);
    virtual_stop(&gpu);
    build_free(&build);
    return code;
}

static int start_python(Arena *arena, Settings *settings, const Parsed *parsed)
{
    PythonProgram *program = &settings->python;
    if (parsed->word_count + (program->module != NULL) + program->attaches > 1) {
        return cli_wrong_call("expected one program; its own arguments go after --");
    }
    if (settings->extras.count > 0 || settings->counts) {
        return cli_wrong_call("-I, -D, --nvcc-flag and --counts are for CUDA programs");
    }
    program->script = parsed->word_count > 0 ? parsed->words[0] : NULL;
    if (program->script && !path_is_file(program->script)) {
        return cli_wrong_call("there is no script %s", program->script);
    }
    program->launch_budget =
        program->launch_budget ? program->launch_budget : DEFAULT_LAUNCH_BUDGET;
    program->checked_budget =
        program->checked_budget ? program->checked_budget : DEFAULT_CHECKED_BUDGET;
    size_t machine = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize();
    ControlRequest device = configure(settings, machine / 2);
    return run_python(arena, program, &device, parsed->rest);
}

int command_run(Arena *arena, char **arguments)
{
    Settings settings = {.extras = {.arena = arena},
                         .target = {.kind = DEVICE_VIRTUAL, .architecture = DEFAULT_ARCHITECTURE}};
    Parsed parsed;
    if (!flags_parse(arena, &syntax, arguments, &settings, &parsed)) {
        return parsed.exit_code;
    }
    const PythonProgram *python = &settings.python;
    if (python->module || python->attaches ||
        (parsed.word_count > 0 && text_ends_with(parsed.words[0], ".py"))) {
        return start_python(arena, &settings, &parsed);
    }
    if (parsed.word_count == 0) {
        return cli_wrong_call("expected a program: kernvet run FILE.cu, SCRIPT.py or -m MODULE");
    }
    if (python->waivers || python->launch_budget || python->checked_budget) {
        return cli_wrong_call("--budget, --check-budget and --waivers are for Python programs");
    }
    for (size_t i = 1; i < parsed.word_count; i++) {
        if (!path_is_file(parsed.words[i])) {
            return cli_wrong_call(
                "there is no source file %s; the program's own arguments go after --",
                parsed.words[i]);
        }
        add_extra(&settings.extras, "", path_join(arena, current_folder(arena), parsed.words[i]));
    }
    *ARENA_PUSH(arena, settings.extras.items, settings.extras.count) = NULL;
    return build_and_run(arena, &settings, &parsed);
}
