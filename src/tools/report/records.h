/* Reading files that hold one JSON value, or many after one another. */
#ifndef KERNVET_TOOLS_REPORT_RECORDS_H
#define KERNVET_TOOLS_REPORT_RECORDS_H

#include "base/arena.h"

#include <jansson.h>
#include <time.h>

typedef struct {
    json_t *json;
    const char *place; /* FILE:LINE, for messages */
    time_t written;    /* when its file last was, since a result has no date */
    int line;
} Record;

/* Starts as all zeros. */
typedef struct {
    Record *items;
    size_t count;
} Records;

/* Adds the values of a plain file. Call records_free even if it fails. */
bool records_read(Arena *arena, const char *path, Records *records, Error *error);

/* Takes a pipe too, and so may wait for ever: only for a path that the user gave. */
bool records_read_input(Arena *arena, const char *path, Records *records, Error *error);

void records_free(Records *records);

#endif
