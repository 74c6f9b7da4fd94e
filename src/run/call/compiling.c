#include "run/call/compiling.h"

#include "base/channel.h"
#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum { MAX_COMPILING_SECONDS = 1800, MAX_NOTICE_BYTES = 4096 };

bool compiling_is_under_way(const char *scratch)
{
    char path[PATH_MAX];
    text_format(path, sizeof path, "%s/.compiling", scratch);
    return access(path, F_OK) == 0;
}

bool compiling_look(Compiling *compiling, const char *scratch, Stopwatch *watch, Error *error)
{
    Stopwatch before = *watch;
    stopwatch_look(watch);
    if (watch->awake > before.awake && compiling_is_under_way(scratch)) {
        compiling->seconds += watch->seconds - before.seconds;
        watch->seconds = before.seconds;
        watch->served = before.served;
        watch->alone = before.alone;
    }
    return compiling->seconds <= MAX_COMPILING_SECONDS ||
           error_set(error, ERROR_LIMIT, "it is still compiling after %d s", MAX_COMPILING_SECONDS);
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
