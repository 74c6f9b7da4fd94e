/* What a compiler's output says went wrong, and whose fault that is. Each explanation is false. */
#ifndef KERNVET_RUN_BUILD_COMPLAINT_H
#define KERNVET_RUN_BUILD_COMPLAINT_H

#include "run/build/build.h"

bool complaint_mentions(const char *log, const char *const *phrases);
#define MENTIONS(log, ...) complaint_mentions(log, (const char *const[]){__VA_ARGS__, NULL})

/* Whether it says that a step of the compiler was ended by a signal. */
bool complaint_tells_of_death(const char *log);

/* Whether its first error lies at a line of some file. */
bool complaint_has_place(Arena *arena, const char *log);

bool explain_exhaustion(const Build *build, const char *log, Error *error);

/* The first error, at its line. */
bool explain_log(Build *build, const char *log, Error *error);

#endif
