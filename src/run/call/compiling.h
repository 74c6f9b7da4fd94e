/*
 * Python code compiles when it likes, and that may take minutes, which no call's limit should have
 * to cover. The judge takes nobody's word for it: time is set aside only while it sees a compiler
 * at work among the worker's processes, and that has a limit of its own.
 *
 * The worker may also leave notices in its scratch folder: see python/kernvet/virtual/workshop.py.
 * A candidate can forge those, and gains a few lines on the terminal.
 */
#ifndef KERNVET_RUN_CALL_COMPILING_H
#define KERNVET_RUN_CALL_COMPILING_H

#include "base/stopwatch.h"
#include "run/build/build.h"

/* Of one worker. Starts as all zeros but for the first. */
typedef struct {
    double timeout; /* the user's, or 0 */
    double seconds;
    bool is_under_way; /* as of the last look */
    size_t heard;      /* bytes of its notices */
} Compiling;

/* stopwatch_look, but time that goes on compiling is counted apart. False if that is too much. */
bool compiling_look(Compiling *compiling, Stopwatch *watch, Error *error);

/* Passes on each new notice, made safe to show. */
void compiling_relay(Compiling *compiling, const char *scratch, Listener listener);

#endif
