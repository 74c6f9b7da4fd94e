/*
 * Some questions to Python, such as where its packages are, have the same answer until a file
 * changes, and starting Python to hear it again would cost a tenth of a second each time. A module
 * may therefore name the files and folders that its answer rests on: see python/kernvet/answer.py.
 * The answer is kept in the cache, and stands while none of those has been touched.
 */
#ifndef KERNVET_RUN_BUILD_ANSWERS_H
#define KERNVET_RUN_BUILD_ANSWERS_H

#include "base/words.h"

#include <time.h>

/* `command` is the question: a program and its arguments. NULL if it has to be asked. */
const char *answer_recall(Arena *arena, Words command);

/*
 * `reply` is the answer, the interpreter that gave it, and the paths that it rests on, each with a
 * terminator. It is not kept if it names no path, or one that changed around the time `asked`.
 */
void answer_keep(Arena *arena, Words command, const char *reply, size_t size, time_t asked);

#endif
