/*
 * `batch`, `mcp` and `optimize` get their verdicts by running kernvet itself as a child process, so
 * that one bad candidate can cost no more than its own run. What the child prints is for people,
 * and its result comes only at the end, if at all. To follow it meanwhile, the parent makes a
 * folder and names a file there in KERNVET_NEWS. The child appends a line of JSON for each event:
 *
 *     {"event": "check_finished", "check": "smoke"}
 *     {"event": "baseline_rejected"}
 *     {"event": "started_nursery"}
 *     {"event": "error", "kind": "input", "message": "...", "file": "a.c", "line": 3, "column": 0}
 *
 * The parent decides by these fields, and never by the words of a message.
 */
#ifndef KERNVET_TOOLS_CHILD_CHILD_H
#define KERNVET_TOOLS_CHILD_CHILD_H

#include "judge/result/result.h"

/* A private folder among the temporary files, which the caller removes. NULL after an error. */
const char *child_folder_create(Arena *arena, const char *command, Error *error);

/* The setting for the child's environment. It forgets what an earlier child said there. */
const char *child_news_setting(Arena *arena, const char *folder);

/* In the child. They do nothing unless a parent listens. */
void child_tell_check_finished(CheckId check);
void child_tell_baseline_rejected(void);
void child_tell_started_nursery(void);
void child_tell_error(const Error *error);

typedef struct {
    unsigned checks_done; /* they finish in order, so this is also the one that is running */
    bool baseline_rejected;
    bool started_nursery; /* of its own, so later children had better inherit one */
    Error error;          /* ERROR_NONE unless it has ended with one */
} ChildNews;

/* The sum of what it has told so far. */
ChildNews child_news(const char *folder);

/* Its place, message and source line; or NULL if there is no error. */
const char *child_describe_error(Arena *arena, const Error *error);

#endif
