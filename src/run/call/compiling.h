/*
 * Python code compiles when it likes, and that may take minutes. Its worker says so by two files in
 * its scratch folder: see python/kernvet/virtual/workshop.py. A candidate can forge both. It gains
 * no more than a few lines on the terminal, and a verdict of undecided for a hang.
 */
#ifndef KERNVET_RUN_CALL_COMPILING_H
#define KERNVET_RUN_CALL_COMPILING_H

#include "base/stopwatch.h"
#include "run/build/build.h"

/* Of one worker. Starts as all zeros. */
typedef struct {
    double seconds;
    size_t heard; /* bytes of its notices */
} Compiling;

bool compiling_is_under_way(const char *scratch);

/* stopwatch_look, but time that goes on compiling is counted apart. False if that is too much. */
bool compiling_look(Compiling *compiling, const char *scratch, Stopwatch *watch, Error *error);

/* Passes on each new notice, made safe to show. */
void compiling_relay(Compiling *compiling, const char *scratch, Listener listener);

#endif
