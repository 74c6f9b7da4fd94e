/*
 * The history is one SQLite file that remembers what `verify` and `optimize` did, so that the user
 * can look back and an interrupted search can go on. It holds runs. A run has a starting kernel and
 * numbered attempts, each with its source and its result as JSON; a plain verification is a run of
 * one attempt.
 *
 * record.h has those types, database.h has the file and its schema, and this header saves and loads
 * runs. Whatever has been saved survives a kill. Many processes may share the file, so each claims
 * the run that it works on.
 */
#ifndef KERNVET_TOOLS_HISTORY_HISTORY_H
#define KERNVET_TOOLS_HISTORY_HISTORY_H

#include "tools/history/database.h"
#include "tools/history/record.h"

/* Gives a new run its id and its time. Its attempts are saved one by one, counted from 1. */
bool history_save_run(History *history, Arena *arena, RunRecord *run, Error *error);
bool history_save_attempt(History *history, const RunRecord *run, size_t number, Error *error);

bool history_load(History *history, Arena *arena, int64_t id, RunRecord *run, Error *error);

/* Claims the latest unfinished run of that identity that no process has. `id` is 0 for none. */
bool history_claim_unfinished(History *history, const char *identity, int64_t *id, Error *error);

/* Refuses a run that a process has. */
bool history_delete(History *history, int64_t id, Error *error);

typedef struct {
    int64_t id;
    const char *command;
    const char *created;
    const char *problem;
    const char *file;
    bool finished;
    int64_t attempts;
    const char *outcome;      /* of the last attempt, or empty */
    const char *final_result; /* NULL unless it confirmed a gain */
} RunSummary;

typedef struct {
    RunSummary *items;
    size_t count;
} RunSummaries;

/* The latest `limit` runs, the oldest first. */
bool history_list(History *history, Arena *arena, int64_t limit, RunSummaries *runs, Error *error);

/* Saves a plain verification as a run of one attempt. Frees `result`, which may be NULL. */
bool history_add_verification(char *result, Error *error);

#endif
