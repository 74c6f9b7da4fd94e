#include "base/child.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NEWS_VARIABLE "KERNVET_NEWS"
#define NEWS_FILE "news"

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

const char *child_news_setting(Arena *arena, const char *folder)
{
    const char *path = path_join(arena, folder, NEWS_FILE);
    remove(path);
    return arena_format(arena, NEWS_VARIABLE "=%s", path);
}

void child_tell(const ChildNews *news)
{
    const char *path = getenv(NEWS_VARIABLE);
    FILE *file = path ? fopen(path, "ae") : NULL;
    if (file) {
        fwrite(news, sizeof *news, 1, file);
        fclose(file);
    }
}

ChildNews child_news(const char *folder)
{
    char path[PATH_MAX];
    text_format(path, sizeof path, "%s/" NEWS_FILE, folder);
    ChildNews sum = {0};
    FILE *file = fopen(path, "re");
    for (ChildNews news; file && fread(&news, sizeof news, 1, file) == 1;) {
        sum.checks_done += news.checks_done;
        sum.error = news.error;
    }
    if (file) {
        fclose(file);
    }
    error_sanitize(&sum.error);
    return sum;
}

const char *child_describe_error(Arena *arena, const Error *error)
{
    if (error->kind == ERROR_NONE) {
        return NULL;
    }
    const char *place = *error->file ? error->file : "kernvet";
    if (error->line > 0) {
        place = arena_format(arena, error->column > 0 ? "%s:%d:%d" : "%s:%d", place, error->line,
                             error->column);
    }
    char source[256] = "";
    bool quotes = file_line(error->file, error->line, source, sizeof source);
    return arena_format(arena, "%s: error: %s%s%s", place, error->message, quotes ? "\n  " : "",
                        source);
}
