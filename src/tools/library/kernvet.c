/*
 * libkernvet lets a C program verify a kernel with one call. It lives in other people's processes,
 * which a verification's signals, limits and children would disturb. So it only starts the kernvet
 * program, waits for it and reads its JSON, and it uses nothing of ours that could exit.
 * include/kernvet.h is its interface.
 */
#include "kernvet.h"

#include <dlfcn.h>
#include <errno.h>
#include <jansson.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

struct kernvet_result {
    kernvet_verdict verdict;
    double speedup;
    char *report;
    char *json;
};

/* In a folder beside this library; in a build tree, beside the library itself. */
static void find_program(char *path, size_t size)
{
    Dl_info library;
    char folder[PATH_MAX] = "./";
    if (!dladdr((void *)kernvet_version, &library) || !realpath(library.dli_fname, folder)) {
        snprintf(folder, sizeof folder, "./");
    }
    *strrchr(folder, '/') = '\0';
    snprintf(path, size, "%s/kernvet/kernvet", folder);
    if (access(path, X_OK) != 0) {
        snprintf(path, size, "%s/kernvet", folder);
    }
}

static char *read_all(int file)
{
    struct stat status;
    char *text = fstat(file, &status) == 0 ? calloc(1, (size_t)status.st_size + 1) : NULL;
    if (text && pread(file, text, (size_t)status.st_size, 0) != status.st_size) {
        *text = '\0';
    }
    return text;
}

/* Returns an errno. The caller's way with signals must not become the judge's. */
static int start(pid_t *child, const char *const *arguments, int json, int report)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGCHLD);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int failure = posix_spawn_file_actions_adddup2(&files, json, STDOUT_FILENO);
    failure = failure ? failure : posix_spawn_file_actions_adddup2(&files, report, STDERR_FILENO);
    failure = failure ? failure
                      : posix_spawn(child, arguments[0], &files, &attributes,
                                    (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

static void run(kernvet_result *result, const char *const *arguments)
{
    int json = memfd_create("result", MFD_CLOEXEC);
    int report = memfd_create("report", MFD_CLOEXEC);
    pid_t child = 0;
    int failure = json < 0 || report < 0 ? errno : start(&child, arguments, json, report);
    int status = 0;
    while (!failure && waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    if (!failure) {
        result->json = read_all(json);
        result->report = read_all(report);
    } else if (asprintf(&result->report, "cannot run %s: %s", arguments[0], strerror(failure)) <
               0) {
        result->report = NULL;
    }
    if (WIFEXITED(status) && WEXITSTATUS(status) == KERNVET_WRONG_CALL) {
        result->verdict = KERNVET_WRONG_CALL;
    }
    close(json);
    close(report);
}

static kernvet_verdict verdict_named(const char *name)
{
    if (strcmp(name, "accepted") == 0) {
        return KERNVET_ACCEPTED;
    }
    return strcmp(name, "rejected") == 0 ? KERNVET_REJECTED : KERNVET_UNDECIDED;
}

static void read_verdict(kernvet_result *result)
{
    json_t *root = json_loads(kernvet_json(result), 0, NULL);
    const char *verdict = "";
    const char *decision = "";
    double speedup = 0;
    if (json_unpack(root, "{s:s, s:{s:s, s?F}}", "verdict", &verdict, "speed", "decision",
                    &decision, "speedup", &speedup) == 0) {
        result->verdict = verdict_named(verdict);
        result->speedup = strcmp(decision, "faster") == 0 ? speedup : 0;
    }
    json_decref(root);
}

kernvet_result *kernvet_verify(const char *problem, const char *candidate, const char *const *flags)
{
    size_t count = 0;
    while (flags && flags[count]) {
        count++;
    }
    char program[PATH_MAX + 32];
    find_program(program, sizeof program);
    const char *last[] = {"--json", "-", "--", problem, candidate, NULL};
    const char **arguments = calloc(1, (2 + count) * sizeof *arguments + sizeof last);
    kernvet_result *result = arguments ? calloc(1, sizeof *result) : NULL;
    if (result) {
        arguments[0] = program;
        arguments[1] = "verify";
        for (size_t i = 0; i < count; i++) {
            arguments[2 + i] = flags[i];
        }
        memcpy(arguments + 2 + count, last, sizeof last);
        result->verdict = KERNVET_UNDECIDED;
        run(result, arguments);
        read_verdict(result);
    }
    free(arguments);
    return result;
}

kernvet_verdict kernvet_verdict_of(const kernvet_result *result)
{
    return result ? result->verdict : KERNVET_UNDECIDED;
}

double kernvet_proven_speedup(const kernvet_result *result)
{
    return result ? result->speedup : 0;
}

const char *kernvet_report(const kernvet_result *result)
{
    return result && result->report ? result->report : "out of memory";
}

const char *kernvet_json(const kernvet_result *result)
{
    return result && result->json ? result->json : "";
}

void kernvet_free(kernvet_result *result)
{
    if (result) {
        free(result->report);
        free(result->json);
    }
    free(result);
}

const char *kernvet_version(void)
{
    return KERNVET_VERSION;
}
