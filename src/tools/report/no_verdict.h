/* Results in which nothing could be judged. */
#ifndef KERNVET_TOOLS_REPORT_NO_VERDICT_H
#define KERNVET_TOOLS_REPORT_NO_VERDICT_H

#include "base/error.h"

#include <jansson.h>

/* As `undecided.cause` spells it. */
const char *undecided_cause(ErrorKind kind);

/* An undecided result with an `error`, for a job that gave no result of its own. */
json_t *result_without_verdict(const char *message, ErrorKind kind);

#endif
