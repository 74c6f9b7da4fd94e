/*
 * What the commands share that run kernvet itself as a child. The child's terminal output is for
 * people. What its parent needs to know, it appends to a file in the folder that the parent made
 * for it, as plain data: each check that it finishes, and the error that it ends with.
 */
#ifndef KERNVET_BASE_CHILD_H
#define KERNVET_BASE_CHILD_H

#include "base/arena.h"

/* A private folder among the temporary files, which the caller removes. NULL after an error. */
const char *child_folder_create(Arena *arena, const char *command, Error *error);

typedef struct {
    unsigned checks_done;
    Error error; /* ERROR_NONE unless it has ended with one */
} ChildNews;

/* The setting for the child's environment. It forgets what an earlier child said there. */
const char *child_news_setting(Arena *arena, const char *folder);

/* In the child. It does nothing unless a parent listens. */
void child_tell(const ChildNews *news);

/* The sum of what it has told so far. */
ChildNews child_news(const char *folder);

/* Its place, message and source line; or NULL if there is no error. */
const char *child_describe_error(Arena *arena, const Error *error);

#endif
