/* Runs a program to its end with a text as its input, and keeps its two outputs apart. */
#ifndef KERNVET_TOOLS_OPTIMIZE_CAPTURE_H
#define KERNVET_TOOLS_OPTIMIZE_CAPTURE_H

#include "base/arena.h"
#include "run/call/nursery.h"
#include "tools/optimize/watch.h"

typedef struct {
    const char *const *arguments;   /* NULL last */
    const char *const *environment; /* settings to add, NULL last; may be NULL */
    const char *input;
    double deadline;
    size_t limit; /* on the bytes of each output */
    const char *activity;
    const Nursery *nursery; /* for kernvet itself to inherit, and no other program; may be NULL */
} CaptureRequest;

typedef struct {
    int status;          /* -1 unless it exited by itself */
    char ending[96];     /* "exited with status 1", "ran out of time" */
    const char *output;  /* with spaces for NUL bytes */
    const char *message; /* the end of its standard error, made safe to show */
} Captured;

/* False if it could not start, or the watch gave up. No process of its group outlives the call. */
bool capture_program(Arena *arena, const CaptureRequest *request, const Watch *watch,
                     Captured *captured, Error *error);

#endif
