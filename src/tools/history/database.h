/* The history's SQLite file: where it is, its schema, and statements on it. */
#ifndef KERNVET_TOOLS_HISTORY_DATABASE_H
#define KERNVET_TOOLS_HISTORY_DATABASE_H

#include "base/arena.h"

#include <stdint.h>

#define HISTORY_VARIABLE "KERNVET_HISTORY"

/* Starts as all zeros, and can be closed in any state. */
typedef struct {
    struct sqlite3 *connection;
    const char *path; /* NULL when it is only in memory */
    int claims;       /* the descriptor of the file of locks; 0 until it is needed */
} History;

bool history_is_off(void);

/* NULL, with an error, if the history is off or there is no home folder. */
const char *history_path(Arena *arena, Error *error);

/*
 * Creates the file, or brings its schema up to date. `path` must outlive the history, and is NULL
 * for one in memory. `patience` is how many seconds a statement waits for other writers.
 */
bool history_open(History *history, const char *path, int patience, Error *error);
void history_close(History *history);

/* Marks a run as this process's until it ends, however it ends. False if another has it. */
bool history_claim(History *history, int64_t run);

/* Takes a row. False stops the statement, and then the reader says why in the error. */
struct sqlite3_stmt;
typedef bool HistoryReader(struct sqlite3_stmt *row, void *context);

typedef struct {
    const char *sql;
    /* A letter for each parameter: i for int64_t, d for double, t for text or NULL. */
    const char *types;
    HistoryReader *read; /* or NULL */
    void *context;
} HistoryQuery;

bool history_query(History *history, Error *error, const HistoryQuery *query, ...);

/* A transaction that will write. The end commits if `succeeded`, and else rolls back. */
bool history_begin(History *history, Error *error);
bool history_end(History *history, bool succeeded, Error *error);

#endif
