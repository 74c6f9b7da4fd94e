/* kernvet setup-python */
#include "tools/cli/cli.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "run/build/python.h"

#include <stdio.h>

/* The versions that the tests run with. PyPI has no CPU build of PyTorch for Linux. */
#define CONDA_PACKAGES                                                                             \
    "python=3.12", "pytorch-cpu=2.13", "numpy", "pyyaml", "safetensors", "ninja", "pip"
#define PIP_PACKAGES "triton==3.6.0"

typedef struct {
    const char *folder;
} Settings;

static const Flag flags[] = {
    {"--into", "FOLDER", "where to make it (default: kernvet/python in your data folder)",
     read_text, offsetof(Settings, folder)},
};

static const Syntax syntax = {
    "usage: kernvet setup-python [flags]\n\n"
    "Makes an environment with a CPU build of PyTorch and with Triton (3 GB), unless kernvet\n"
    "finds one. It needs micromamba, mamba or conda.",
    flags, COUNT_OF(flags)};

static bool run(Arena *arena, const char *const *command, Error *error)
{
    const char *shown = "";
    for (const char *const *word = command; *word; word++) {
        shown = arena_format(arena, "%s %s", shown, *word);
    }
    printf("Running%s\n", shown);
    fflush(stdout);
    Process process = {0};
    bool ran = process_start(&process, &(ProcessOptions){.arguments = command, .foreground = true},
                             error) &&
               ((process_wait(&process, NO_DEADLINE) && process_succeeded(&process)) ||
                error_set(error, ERROR_TOOLCHAIN, "%s failed", command[0]));
    process_stop(&process);
    return ran;
}

static bool install(Arena *arena, const char *folder, Error *error)
{
    static const char *const managers[] = {"micromamba", "mamba", "conda"};
    const char *manager = NULL;
    for (size_t i = 0; !manager && i < COUNT_OF(managers); i++) {
        manager = path_find_program(arena, managers[i]);
    }
    if (!manager) {
        return error_set(error, ERROR_TOOLCHAIN,
                         "put micromamba, mamba or conda on PATH; or install a CPU build of "
                         "PyTorch, NumPy, PyYAML and Triton yourself, and set KERNVET_PYTHON");
    }
    /* `create` would replace a folder that is there, whatever it holds. */
    bool exists = path_is_folder(path_join(arena, folder, "conda-meta"));
    if (!exists && (path_is_folder(folder) || path_is_file(folder))) {
        return error_set(error, ERROR_INPUT, "%s exists, and is not an environment", folder);
    }
    return run(arena,
               (const char *const[]){manager, exists ? "install" : "create", "--yes", "--quiet",
                                     "--prefix", folder, "--override-channels", "--channel",
                                     "conda-forge", CONDA_PACKAGES, NULL},
               error) &&
           run(arena,
               (const char *const[]){path_join(arena, folder, "bin/python"), "-m", "pip", "install",
                                     "--quiet", "--root-user-action=ignore", PIP_PACKAGES, NULL},
               error);
}

static bool report_found(Arena *arena)
{
    Python python;
    bool found = python_find(arena, PYTHON_FOR_VIRTUAL, &python, &(Error){0}) && *python.triton;
    if (found) {
        printf("%s: %s\n", python.program, python_describe(arena, &python));
    }
    return found;
}

int command_setup_python(Arena *arena, char **arguments)
{
    Settings settings = {python_own_folder(arena)};
    Parsed parsed;
    if (!flags_parse(arena, &syntax, arguments, &settings, &parsed)) {
        return parsed.exit_code;
    }
    if (parsed.word_count > 0 || !settings.folder) {
        return cli_wrong_call("expected kernvet setup-python --into FOLDER");
    }
    if (report_found(arena)) {
        return EXIT_ACCEPTED;
    }
    const char *folder = path_join(arena, current_folder(arena), settings.folder);
    Error error;
    if (!install(arena, folder, &error)) {
        return cli_fail(&error);
    }
    if (!report_found(arena)) {
        printf("To use it: export KERNVET_PYTHON=%s/bin/python\n", folder);
    }
    return EXIT_ACCEPTED;
}
