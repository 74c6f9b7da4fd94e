#include "tools/child/child.h"

#include "base/file.h"
#include "base/text.h"
#include "tools/report/fields.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define NEWS_VARIABLE "KERNVET_NEWS"
#define NEWS_FILE "news.jsonl"

static const char *const error_kinds[] = {
    [ERROR_NONE] = "none",           [ERROR_INPUT] = "input",
    [ERROR_CANDIDATE] = "candidate", [ERROR_UNSUPPORTED] = "unsupported",
    [ERROR_LIBRARY] = "library",     [ERROR_TOOLCHAIN] = "toolchain",
    [ERROR_LIMIT] = "limit",         [ERROR_RESOURCES] = "resources"};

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

/* Takes the reference to `event`. */
static void tell(json_t *event)
{
    const char *path = getenv(NEWS_VARIABLE);
    FILE *file = path ? fopen(path, "ae") : NULL;
    if (file) {
        json_dumpf(event, file, JSON_COMPACT);
        fputc('\n', file);
        fclose(file);
    }
    json_decref(event);
}

void child_tell_check_finished(CheckId check)
{
    tell(json_pack("{s:s, s:s}", "event", "check_finished", "check", check_name(check)));
}

void child_tell_baseline_rejected(void)
{
    tell(json_pack("{s:s}", "event", "baseline_rejected"));
}

void child_tell_started_nursery(void)
{
    tell(json_pack("{s:s}", "event", "started_nursery"));
}

void child_tell_error(const Error *error)
{
    tell(json_pack("{s:s, s:s, s:o, s:o, s:i, s:i}", "event", "error", "kind",
                   error_kinds[error->kind], "message", text_json(error->message), "file",
                   text_json(error->file), "line", error->line, "column", error->column));
}

static void read_error(const json_t *event, Error *error)
{
    for (ErrorKind kind = 0; kind < COUNT_OF(error_kinds); kind++) {
        if (field_is(event, "kind", error_kinds[kind])) {
            error_format(error, kind, "%s", field_text(event, "message"));
        }
    }
    error_locate(error, field_text(event, "file"), (int)json_integer_value(field(event, "line")),
                 (int)json_integer_value(field(event, "column")));
    error_sanitize(error);
}

static void hear(ChildNews *news, const json_t *event)
{
    if (field_is(event, "event", "error")) {
        read_error(event, &news->error);
    } else if (field_is(event, "event", "baseline_rejected")) {
        news->baseline_rejected = true;
    } else if (field_is(event, "event", "started_nursery")) {
        news->started_nursery = true;
    } else if (field_is(event, "event", "check_finished")) {
        for (CheckId check = 0; check < CHECK_COUNT; check++) {
            if (field_is(event, "check", check_name(check))) {
                /* `build` finishes again if it fails later. */
                news->checks_done = MAX(news->checks_done, check + 1);
            }
        }
    }
}

/* A line that is still being written does not parse, and ends the news for now. */
ChildNews child_news(const char *folder)
{
    char path[PATH_MAX];
    text_format(path, sizeof path, "%s/" NEWS_FILE, folder);
    ChildNews news = {0};
    FILE *file = fopen(path, "re");
    if (!file) {
        return news;
    }
    for (json_t *event = NULL; (event = json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL));) {
        hear(&news, event);
        json_decref(event);
    }
    fclose(file);
    return news;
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
