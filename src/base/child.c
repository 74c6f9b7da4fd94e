#include "base/child.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* By its real path, which is how a compiler's messages will name it. */
const char *child_folder_create(Arena *arena, const char *command, Error *error)
{
    const char *chosen = getenv("TMPDIR");
    char real[PATH_MAX];
    const char *parent = chosen && realpath(chosen, real) ? real : "/tmp";
    const char *folder = mkdtemp(arena_format(arena, "%s/kernvet-%s-XXXXXX", parent, command));
    if (!folder) {
        error_format(error, ERROR_RESOURCES, "cannot create a folder in %s: %s", parent,
                     strerror(errno));
    }
    return folder;
}

const char *child_error(const char *log)
{
    const char *line = strstr(log, ": error: ");
    while (line && line > log && line[-1] != '\n') {
        line--;
    }
    return line;
}
