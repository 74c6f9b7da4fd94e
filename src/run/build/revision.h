/* A source as it was at an earlier commit, with the headers and other sources of that commit. */
#ifndef KERNVET_RUN_BUILD_REVISION_H
#define KERNVET_RUN_BUILD_REVISION_H

#include "problem/problem.h"

#define REVISION_PREFIX "git:"

/* Starts as all zeros. */
typedef struct {
    Arena arena;
    const char *repository;
    const char *folder;        /* temporary */
    const char *tree;          /* in that folder */
    const char *todays_folder; /* of the source */
    const char *source;
} Revision;

/* `name` is "git:REV". The repository, its index and its working tree are left as they are. */
bool revision_open(Revision *revision, const char *name, const char *source, Error *error);

/*
 * Points the baseline's recipe at the revision. A reference that is the candidate's own file is
 * taken from there too, since it would otherwise change with the candidate.
 */
void revision_apply(Revision *revision, const char *name, const char *candidate, Problem *problem);
void revision_close(Revision *revision);

/* The commit that "git:REV" now stands for in the source's repository, or "". */
const char *revision_commit(Arena *arena, const char *name, const char *source);

#endif
