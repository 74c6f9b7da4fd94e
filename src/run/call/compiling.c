#include "run/call/compiling.h"

#include "base/channel.h"
#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

/* With --timeout, it gets what the compiler of a CUDA file does. */
enum { MAX_COMPILING_SECONDS = 1800, HURRIED_COMPILING_SECONDS = 600, MAX_NOTICE_BYTES = 4096 };

/* By the program that it runs, which unlike its name and arguments it cannot change. */
static bool is_compiler(pid_t process)
{
    static const char names[] = "@(nvcc|cicc|cudafe++|ptxas*|nvlink|fatbinary|cc1|cc1plus|lto1|"
                                "clang*|?(*-)@(as|ld|ld.*|lld|gcc|g++)?(-[0-9]*))";
    char link[64];
    char program[PATH_MAX] = "";
    text_format(link, sizeof link, "/proc/%d/exe", process);
    return readlink(link, program, sizeof program - 1) > 0 &&
           fnmatch(names, path_name(program), FNM_EXTMATCH) == 0;
}

bool compiling_look(Compiling *compiling, Stopwatch *watch, Error *error)
{
    double before = watch->excused;
    watch->excuses = is_compiler;
    stopwatch_look(watch);
    compiling->seconds += watch->excused - before;
    compiling->is_under_way = watch->is_excusing;
    double limit = compiling->timeout > 0 ? fmax(compiling->timeout, HURRIED_COMPILING_SECONDS)
                                          : MAX_COMPILING_SECONDS;
    return compiling->seconds <= limit ||
           error_set(error, ERROR_LIMIT, "it is still compiling after %.0f s", limit);
}

void compiling_relay(Compiling *compiling, const char *scratch, Listener listener)
{
    char path[PATH_MAX];
    char text[MAX_NOTICE_BYTES + 1] = "";
    text_format(path, sizeof path, "%s/.notices", scratch);
    int file = listener.hear ? open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
    bool is_read = file >= 0 && pread(file, text, MAX_NOTICE_BYTES - compiling->heard,
                                      (off_t)compiling->heard) > 0;
    descriptor_close(&file);
    char *line = text;
    for (char *end = NULL; is_read && (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        compiling->heard += (size_t)(end - line) + 1;
        text_sanitize(line, (size_t)(end - line) + 1);
        listener.hear(listener.context, line);
    }
}
