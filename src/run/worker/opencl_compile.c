#include "run/worker/opencl_compile.h"

#include "base/file.h"
#include "base/text.h"
#include "run/worker/opencl_api.h"
#include "run/worker/opencl_kernels.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_SOURCE_BYTES = 1 << 26, MAX_HEADERS = 256 };

typedef struct {
    Arena arena;
    int device;
    const char *source;
    const char *binary;
    const char *rule;
    const char *macros; /* as lines of source, since a driver's options cannot hold spaces */
    const char *options;
    OpenclApi api;
    void *program;
} Job;

/* A driver splits its options at spaces, and may know no quotes. The folder stays open. */
static void add_folder(Job *job, const char *folder)
{
    if (strchr(folder, ' ') || !text_is_plain(folder)) {
        folder = arena_format(&job->arena, "/proc/self/fd/%d", open(folder, O_PATH));
    }
    job->options = arena_format(&job->arena, "%s -I%s", job->options, folder);
}

static void read_arguments(Job *job, char **arguments)
{
    for (; *arguments; arguments++) {
        const char *word = *arguments;
        if (text_starts_with(word, OPENCL_COMPILE_FLAG)) {
            job->device = (int)strtol(word + strlen(OPENCL_COMPILE_FLAG), NULL, 10);
        } else if (text_starts_with(word, "-D")) {
            job->macros = arena_format(&job->arena, "%s%s", job->macros,
                                       text_of_macro(&job->arena, word + 2));
        } else if (text_starts_with(word, "-I")) {
            add_folder(job, word + 2);
        } else if (text_starts_with(word, "-cl-")) {
            job->options = arena_format(&job->arena, "%s %s", job->options, word);
        } else if (text_equal(word, "-o") && arguments[1]) {
            job->binary = *++arguments;
        } else if (text_equal(word, "-MF") && arguments[1]) {
            job->rule = *++arguments;
        } else if (*word != '-') {
            job->source = word;
        }
    }
}

/* Drivers built on clang write either "FILE:LINE:COLUMN: error: " or "error: FILE:LINE:COLUMN: ".
 */
static void print_log_line(Job *job, const char *line)
{
    static const char prefix[] = "error: ";
    const char *place = text_starts_with(line, prefix) ? line + strlen(prefix) : NULL;
    for (const char *at = place; at && (at = strchr(at, ':')); at++) {
        size_t length = strspn(at, ":0123456789");
        if (length >= strlen(":1:1") && at[length] == ' ') {
            /* An error within a macro has a second place, as in " <Spelling=FILE:1:2>: ". */
            const char *message = strstr(at + length - 1, ": ");
            const char *where = arena_copy_text(&job->arena, place, (size_t)(at - place));
            length -= at[length - 1] == ':';
            printf("%s%.*s: error%s\n", path_join(&job->arena, current_folder(&job->arena), where),
                   (int)length, at, message ? message : ": ");
            return;
        }
    }
    puts(line);
}

static void print_log(Job *job)
{
    const OpenclApi *api = &job->api;
    size_t size = 0;
    api->clGetProgramBuildInfo(job->program, api->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = arena_allocate(&job->arena, size + 1);
    api->clGetProgramBuildInfo(job->program, api->device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    while (log) {
        print_log_line(job, strsep(&log, "\n"));
    }
}

/* A driver gets text and not a file, so headers are found from the working folder. */
static bool compile(Job *job, Error *error)
{
    Arena *arena = &job->arena;
    OpenclApi *api = &job->api;
    const char *text = file_read_text(arena, job->source, MAX_SOURCE_BYTES, NULL, error);
    if (!text || !opencl_connect(api, job->device, error)) {
        return false;
    }
    if (chdir(path_folder(arena, job->source)) != 0) {
        return error_set(error, ERROR_TOOLCHAIN, "cannot enter the folder of %s", job->source);
    }
    text = arena_format(arena, "%s%s", job->macros, text_placed_in(arena, text, job->source));
    int status = 0;
    job->program = api->clCreateProgramWithSource(api->context, 1, &text, NULL, &status);
    status = status ? status
                    : api->clBuildProgram(job->program, 1, &api->device, job->options, NULL, NULL);
    if (status == CL_BUILD_PROGRAM_FAILURE) {
        print_log(job);
        return error_set(error, ERROR_CANDIDATE, "errors were found");
    }
    return opencl_succeeded(status, ERROR_TOOLCHAIN, "cannot build", error);
}

static bool write_binary(Job *job, Error *error)
{
    const OpenclApi *api = &job->api;
    size_t size = 0;
    int status =
        api->clGetProgramInfo(job->program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    void *binary = arena_allocate(&job->arena, size + 1);
    status = status ? status
                    : api->clGetProgramInfo(job->program, CL_PROGRAM_BINARIES, sizeof binary,
                                            (void *)&binary, NULL);
    return opencl_succeeded(status, ERROR_TOOLCHAIN, "cannot get the binary", error) &&
           file_write(job->binary, binary, size, error);
}

typedef struct {
    const char *paths[MAX_HEADERS];
    size_t count;
} Files;

/* False if the file may include something other than a header that it names, and that is there. */
static bool list_headers(Arena *arena, const char *path, Files *files)
{
    const char *at = file_read_text(arena, path, MAX_SOURCE_BYTES, NULL, &(Error){0});
    if (!at) {
        return false;
    }
    while ((at = strstr(at, "include"))) {
        at += strlen("include");
        at += strspn(at, " \t");
        const char *name = *at == '"' ? arena_copy_text(arena, at + 1, strcspn(at + 1, "\"\n")) : 0;
        const char *header = name ? path_join(arena, path_folder(arena, path), name) : NULL;
        if (!header || files->count == MAX_HEADERS) {
            return false;
        }
        bool is_new = true;
        for (size_t i = 0; i < files->count; i++) {
            is_new &= !path_same_file(header, files->paths[i]);
        }
        files->paths[files->count] = header;
        files->count += is_new;
    }
    return true;
}

/* A driver does not say what it read. Without a rule, the binary is not reused. */
static bool write_rule(Job *job, Error *error)
{
    Arena *arena = &job->arena;
    Files files = {{job->source}, 1};
    const char *rule = "binary:";
    for (size_t i = 0; i < files.count; i++) {
        if (!list_headers(arena, files.paths[i], &files)) {
            return true;
        }
        rule = arena_format(arena, "%s %s", rule, text_escape(arena, files.paths[i], " #"));
    }
    return file_write(job->rule, rule, strlen(rule), error);
}

int opencl_compile(char **arguments)
{
    Job job = {.macros = "", .options = "-cl-kernel-arg-info -I ."};
    Error error = {ERROR_INPUT, .message = "kernvet-worker is started by kernvet"};
    read_arguments(&job, arguments);
    bool compiled = job.source && job.binary && compile(&job, &error) &&
                    write_binary(&job, &error) && (!job.rule || write_rule(&job, &error));
    if (!compiled) {
        puts(error.message);
    }
    fflush(stdout);
    arena_free(&job.arena);
    return compiled ? EXIT_SUCCESS : EXIT_FAILURE;
}
