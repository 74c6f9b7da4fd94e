/* A function that the problem supplies, such as its reference, compiled and ready to call. */
#ifndef KERNVET_ORACLE_ROUTINE_H
#define KERNVET_ORACLE_ROUTINE_H

#include "run/build/build.h"
#include "run/call/runner.h"

typedef enum {
    ROUTINE_REFERENCE,
    ROUTINE_GENERATOR,
    ROUTINE_PREPARE,
    ROUTINE_CHECK,
    ROUTINE_COUNT
} RoutineKind;

enum { COMPLAINT_BYTES = 256 };

/* All zeros is one that the problem does not have. */
typedef struct {
    RoutineKind kind;
    const char *source;
    Arena arena;
    Problem signature; /* the problem's arguments, in the roles that they have here */
    Build build;
    Runner runner;
    double jitter;    /* by which the inputs of the calls to come are off, or 0 */
    uint32_t variant; /* of the calls to come: see ties.c */
} Routine;

/* Does nothing if the problem has none of that kind. It has the memory limit and the nursery of
 * `beside`, and its device if the language allows. */
bool routine_open(Routine *routine, RoutineKind kind, const Problem *problem, const Runner *beside,
                  Error *error);
void routine_close(Routine *routine);

/* An extension is called from Python too, but computes as CUDA does. */
static inline bool routine_is_python(const Routine *routine)
{
    return routine->build.python && path_is_python(routine->source);
}

/* A failure is ERROR_INPUT, since the problem is at fault, unless the machine is. */
bool routine_call(Routine *routine, const Shape *shape, const Values *arguments, uint8_t poison,
                  Outcome *outcome, Error *error);

#endif
