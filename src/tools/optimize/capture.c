#include "tools/optimize/capture.h"

#include "base/channel.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { MESSAGE_BYTES = 1 << 14 };

#define TICK_SECONDS 0.1

static size_t size_of(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 ? (size_t)status.st_size : 0;
}

/* The streams are files and not pipes, so neither side can block the other. */
static bool start(Arena *arena, const CaptureRequest *request, const int streams[2],
                  Process *process, Error *error)
{
    static const char *const redirect[] = {"/bin/sh", "-c", "exec \"$@\" <&3 >&4 3<&- 4>&-", "sh"};
    size_t count = 0;
    while (request->arguments[count]) {
        count++;
    }
    const char **arguments = ARENA_NEW(arena, const char *, COUNT_OF(redirect) + count + 1);
    memcpy(arguments, redirect, sizeof redirect);
    memcpy(arguments + COUNT_OF(redirect), request->arguments, count * sizeof *arguments);
    ProcessOptions options = {
        .arguments = arguments, .passed = {streams[0], streams[1]}, .passed_count = 2};
    Words settings = {0};
    for (const char *const *setting = request->environment; setting && *setting; setting++) {
        words_add(arena, &settings, *setting);
    }
    if (request->nursery) {
        words_add(arena, &settings, nursery_bequeath(request->nursery, arena, &options));
    }
    options.environment = words_finish(arena, &settings);
    return (file_write_at(streams[0], request->input, strlen(request->input), 0) ||
            error_set(error, ERROR_RESOURCES, "cannot write a program's input: %s",
                      strerror(errno))) &&
           process_start(process, &options, error);
}

static bool await(Process *process, const CaptureRequest *request, int output, const Watch *watch,
                  Captured *captured, Error *error)
{
    bool ended = false;
    bool flooded = false;
    while (!ended && !flooded && clock_seconds() < request->deadline) {
        if (!watch_goes_on(watch, request->activity, error)) {
            return false;
        }
        ended = process_wait(process, fmin(clock_seconds() + TICK_SECONDS, request->deadline));
        flooded = MAX(size_of(output), size_of(process->log)) > request->limit;
    }
    if (flooded) {
        text_format(captured->ending, sizeof captured->ending, "printed more than %zu bytes",
                    request->limit);
    } else if (!ended) {
        text_copy(captured->ending, sizeof captured->ending, "ran out of time");
    } else {
        process_describe_end(process, captured->ending, sizeof captured->ending);
        captured->status = WIFEXITED(process->status) ? WEXITSTATUS(process->status) : -1;
    }
    return true;
}

static void collect(Arena *arena, const Process *process, int output, Captured *captured)
{
    size_t size = captured->status < 0 ? 0 : size_of(output);
    char *text = arena_allocate(arena, size + 1);
    size = file_read_at(output, text, size, 0) ? size : 0;
    for (char *hole = text; (hole = memchr(hole, '\0', size - (size_t)(hole - text)));) {
        *hole = ' ';
    }
    char *message = arena_allocate(arena, MESSAGE_BYTES);
    process_output(process, true, message, MESSAGE_BYTES);
    captured->output = text;
    captured->message = message;
}

bool capture_program(Arena *arena, const CaptureRequest *request, const Watch *watch,
                     Captured *captured, Error *error)
{
    *captured = (Captured){.status = -1};
    Process process = {0};
    int streams[2] = {shared_file_create("input", 0, error),
                      shared_file_create("output", 0, error)};
    bool ran = streams[0] >= 0 && streams[1] >= 0 &&
               start(arena, request, streams, &process, error) &&
               await(&process, request, streams[1], watch, captured, error);
    if (ran) {
        collect(arena, &process, streams[1], captured);
    }
    process_stop(&process);
    descriptor_close(&streams[0]);
    descriptor_close(&streams[1]);
    return ran;
}
