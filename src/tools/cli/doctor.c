/* kernvet doctor: each finding is printed as it is made, and added to the JSON. */
#include "tools/cli/cli.h"

#include "base/file.h"
#include "base/text.h"
#include "judge/probe.h"
#include "judge/timing/peaks.h"
#include "run/build/cache.h"
#include "run/build/python.h"
#include "run/call/canary.h"
#include "tools/report/fields.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEVICES = 16 };

typedef struct {
    bool json;
    bool no_time;
    bool no_sandbox;
    double budget;
} Settings;

static const Flag flags[] = {
    {"--json", NULL, "print JSON instead", read_switch, offsetof(Settings, json)},
    {"--no-time", NULL, "measure nothing", read_switch, offsetof(Settings, no_time)},
    {"--budget", "SECONDS", "how long each kind of device is timed (default 1)", read_seconds,
     offsetof(Settings, budget)},
    {"--no-sandbox", NULL, "try the devices outside the sandbox", read_switch,
     offsetof(Settings, no_sandbox)},
};

static const Syntax syntax = {
    "usage: kernvet doctor [flags]\n\n"
    "Lists toolchains, devices, the sandbox's protections and the cache, and measures the "
    "smallest\n"
    "speedup that each kind of device can resolve. Exits 0 whatever is missing.",
    flags, COUNT_OF(flags)};

typedef struct {
    Arena *arena;
    Settings settings;
} Doctor;

static void print_heading(const Doctor *doctor, const char *heading)
{
    if (!doctor->settings.json) {
        puts(heading);
    }
}

/* `mark` is a tick, a cross or a blank. */
static void print_row(const Doctor *doctor, const char *mark, const char *name, const char *text)
{
    if (!doctor->settings.json) {
        printf("  %s %-12s %s\n", mark, name, text);
        fflush(stdout);
    }
}

/* `text` says what was found, or else why not and what to do. */
static json_t *report(const Doctor *doctor, const char *name, bool available, const char *text)
{
    print_row(doctor, available ? "✓" : "✗", name, text);
    return json_pack("{s:s, s:b, s:o}", "name", name, "available", available,
                     available ? "description" : "advice", text_json(text));
}

static json_t *examine_compiler(const Doctor *doctor, const char *name, Language language,
                                const char *advice)
{
    Arena *arena = doctor->arena;
    Compiler compiler;
    Error error;
    bool found = compiler_find(arena, language, &compiler, &error);
    return report(doctor, name, found,
                  found ? arena_format(arena, "%s, at %s", compiler.version, compiler.program)
                        : arena_format(arena, "%s; %s", error.message, advice));
}

/* Only for versions that no test has run, since the first time takes half a minute. */
static void examine_canaries(const Doctor *doctor, const Python *python, json_t *list)
{
    static const char passed[] = "passes its canary on the virtual GPU";
    Arena *arena = doctor->arena;
    Error error;
    const char *prepared = python_prepare_device(arena, python, &error);
    bool unconfined = doctor->settings.no_sandbox;
    bool works = prepared && canary_try(arena, python, prepared, CANARY_TORCH, unconfined, &error);
    json_array_append_new(list, report(doctor, "pytorch", works, works ? passed : error.message));
    if (works) {
        works = canary_try(arena, python, prepared, CANARY_TRITON, unconfined, &error);
        json_array_append_new(list,
                              report(doctor, "triton", works, works ? passed : error.message));
    }
}

static void examine_python(const Doctor *doctor, json_t *list)
{
    Arena *arena = doctor->arena;
    Python python;
    Error error;
    bool found = python_find(arena, PYTHON_FOR_VIRTUAL, &python, &error);
    const char *text =
        found ? arena_format(arena, "%s, at %s", python_describe(arena, &python), python.program)
              : "no PyTorch, which Python kernels need on the virtual GPU: "
                "run 'kernvet setup-python'";
    json_array_append_new(list, report(doctor, "python", found, text));
    if (found && *python.untested) {
        examine_canaries(doctor, &python, list);
    }
}

static json_t *examine_toolchains(const Doctor *doctor)
{
    print_heading(doctor, "toolchains");
    json_t *list = json_array();
    json_array_append_new(
        list, examine_compiler(doctor, "cc", LANGUAGE_C, "references need it: install gcc"));
    json_array_append_new(list, examine_compiler(doctor, "nvcc", LANGUAGE_CUDA,
                                                 "CUDA needs it: install the CUDA toolkit"));
    const char *ptxas = ptxas_path(doctor->arena);
    json_array_append_new(
        list, report(doctor, "ptxas", ptxas != NULL,
                     ptxas ? ptxas : "not found, so registers are not counted: set KERNVET_PTXAS"));
    json_array_append_new(list, examine_compiler(doctor, "clang", LANGUAGE_OPENCL_PTX,
                                                 "OpenCL's counts, bounds and races need it"));
    examine_python(doctor, list);
    const char *objdump = path_find_program(doctor->arena, "objdump");
    json_array_append_new(
        list, report(doctor, "objdump", objdump != NULL,
                     objdump ? objdump
                             : "not found, so constants in compiled host code are not tried: "
                               "install binutils"));
    return list;
}

static void report_unmeasured(const Doctor *doctor, json_t *device, const Error *error)
{
    print_row(doctor, " ", "", arena_format(doctor->arena, "not measured: %s", error->message));
    json_object_set_new(device, "unmeasured", text_json(error->message));
}

static void add_peaks(const Doctor *doctor, const Target *target, json_t *device)
{
    Peaks peaks;
    Error error;
    if (!peaks_measure(target, 0, &peaks, &error)) {
        report_unmeasured(doctor, device, &error);
        return;
    }
    const char *cores = arena_format(doctor->arena, " on one of %u cores", peaks.units);
    print_row(doctor, " ", "",
              arena_format(doctor->arena, "peaks: %.1f GB/s and %.1f GFLOP/s%s",
                           peaks.bytes_per_second / 1e9, peaks.flops_per_second / 1e9,
                           peaks.units > 1 ? cores : ""));
    json_object_set_new(device, "peaks",
                        json_pack("{s:f, s:f, s:i}", "bytes_per_second", peaks.bytes_per_second,
                                  "flops_per_second", peaks.flops_per_second, "units",
                                  (int)peaks.units));
}

static void add_resolution(const Doctor *doctor, const Target *target, json_t *device)
{
    TimedShape timed;
    Error error;
    if (!probe_timing(target, doctor->settings.budget, &timed, &error)) {
        report_unmeasured(doctor, device, &error);
        return;
    }
    const Ruling *ruling = &timed.ruling;
    print_row(doctor, " ", "",
              arena_format(
                  doctor->arena, "resolves a speedup of %.2fx in %.1f s, for a kernel of %.3g ms",
                  ruling->resolvable, timed.elapsed, 1e3 * ruling->seconds[SIDE_BASELINE]));
    json_object_set_new(device, "timing",
                        json_pack("{s:f, s:f, s:f, s:f}", "resolvable_speedup", ruling->resolvable,
                                  "resolution_seconds", ruling->resolution, "kernel_seconds",
                                  ruling->seconds[SIDE_BASELINE], "elapsed_seconds",
                                  timed.elapsed));
}

/* A missing device is listed only if it is the first of its kind. */
static bool examine_device(const Doctor *doctor, Target target, Language language, json_t *list)
{
    Arena *arena = doctor->arena;
    const char *name = device_kind_name(target.kind);
    bool numbered = target.kind == DEVICE_CUDA || target.kind == DEVICE_OPENCL;
    Error error;
    if (!target_resolve(&target, language, &error)) {
        const char *advice =
            target.kind == DEVICE_CUDA ? "; to time CUDA takes an NVIDIA GPU and its driver" : "";
        if (target.index == 0) {
            json_array_append_new(list, report(doctor, name, false,
                                               arena_format(arena, "%s%s", error.message, advice)));
        }
        return false;
    }
    json_t *device = report(
        doctor, numbered ? arena_format(arena, "%s:%d", name, target.index) : name, true,
        *target.driver ? arena_format(arena, "%s (%s)", target.name, target.driver) : target.name);
    json_array_append_new(list, device);
    if (target.kind != DEVICE_VIRTUAL && !doctor->settings.no_time) {
        add_peaks(doctor, &target, device);
        if (target.index == 0) {
            add_resolution(doctor, &target, device);
        }
    }
    return numbered;
}

/* On the first GPU, if PyTorch can use that. It may where the toolkit cannot. */
static void examine_python_on_gpu(const Doctor *doctor, json_t *list)
{
    static const char *const names[CANARY_COUNT] = {"cuda+torch", "cuda+triton", "cuda+ninja"};
    Target target = {.unconfined = doctor->settings.no_sandbox};
    Error error;
    if (!target_resolve(&target, LANGUAGE_PYTHON, &error)) {
        json_array_append_new(list, report(doctor, names[0], false, error.message));
    } else if (*target.passed_over) {
        json_array_append_new(list, report(doctor, names[0], false, target.passed_over));
    } else if (target.kind == DEVICE_CUDA) {
        for (Canary canary = 0; canary < CANARY_COUNT; canary++) {
            bool works = canary_try_on_gpu(&target, canary, true, &error);
            json_array_append_new(list, report(doctor, names[canary], works,
                                               works ? "passes its canary" : error.message));
        }
    }
}

static bool has_virtual_gpu(Arena *arena)
{
    return path_is_file(component_path(arena, "kernvet-vgpu")) &&
           path_is_file(component_path(arena, "kernvet-assembler")) &&
           path_is_file(cuda_runtime_path(arena, DEVICE_VIRTUAL));
}

static json_t *examine_devices(const Doctor *doctor)
{
    static const struct {
        DeviceKind kind;
        Language language;
    } kinds[] = {{DEVICE_CPU, LANGUAGE_C},
                 {DEVICE_VIRTUAL, LANGUAGE_CUDA},
                 {DEVICE_CUDA, LANGUAGE_CUDA},
                 {DEVICE_OPENCL, LANGUAGE_OPENCL}};
    print_heading(doctor, "devices");
    json_t *list = json_array();
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        Target target = {.kind = kinds[i].kind, .unconfined = doctor->settings.no_sandbox};
        if (target.kind == DEVICE_VIRTUAL && !has_virtual_gpu(doctor->arena)) {
            json_array_append_new(list, report(doctor, "virtual", false,
                                               "the folder libexec beside kernvet lacks it: "
                                               "build or install kernvet again"));
            continue;
        }
        while (target.index < MAX_DEVICES &&
               examine_device(doctor, target, kinds[i].language, list)) {
            target.index++;
        }
        if (target.kind == DEVICE_CUDA) {
            examine_python_on_gpu(doctor, list);
        }
    }
    return list;
}

static json_t *examine_sandbox(const Doctor *doctor)
{
    print_heading(doctor, "sandbox");
    SandboxStatus status = sandbox_probe();
    char in_force[128] = "";
    json_t *names[2] = {json_array(), json_array()};
    for (size_t i = 0; i < PROTECTION_COUNT; i++) {
        bool holds = protection_holds(&protections[i], status);
        json_array_append_new(names[holds], json_string(protections[i].name));
        if (holds) {
            text_append(in_force, sizeof in_force, "%s%s", *in_force ? ", " : "",
                        protections[i].name);
        }
    }
    print_row(doctor, status.landlock ? "✓" : "✗", "Landlock",
              status.landlock ? arena_format(doctor->arena, "version %d", status.landlock)
                              : "needs Linux 5.13 or later, with landlock among its lsm= modules");
    print_row(doctor, status.seccomp ? "✓" : "✗", "seccomp",
              status.seccomp ? "filters" : "needs a Linux built with CONFIG_SECCOMP_FILTER");
    print_row(doctor, " ", "protects", in_force);
    return json_pack("{s:o, s:o, s:i, s:b}", "in_force", names[true], "missing", names[false],
                     "landlock", status.landlock, "seccomp", status.seccomp);
}

static json_t *examine_cache(const Doctor *doctor)
{
    print_heading(doctor, "cache");
    Error error;
    const char *folder = cache_folder(doctor->arena, &error);
    return report(doctor, "folder", folder != NULL, folder ? folder : error.message);
}

int command_doctor(Arena *arena, char **arguments)
{
    Doctor doctor = {arena, {.budget = 1}};
    Parsed parsed;
    if (!flags_parse(arena, &syntax, arguments, &doctor.settings, &parsed)) {
        return parsed.exit_code;
    }
    if (parsed.word_count > 0) {
        return cli_wrong_call("unexpected '%s': kernvet doctor takes only flags", parsed.words[0]);
    }
    json_t *root = json_pack("{s:i, s:s}", "schema", 1, "kernvet", KERNVET_VERSION);
    json_object_set_new(root, "toolchains", examine_toolchains(&doctor));
    json_object_set_new(root, "sandbox", examine_sandbox(&doctor));
    json_object_set_new(root, "cache", examine_cache(&doctor));
    json_object_set_new(root, "devices", examine_devices(&doctor));
    if (doctor.settings.json) {
        json_dumpf(root, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(8));
        putchar('\n');
    }
    json_decref(root);
    return EXIT_SUCCESS;
}
