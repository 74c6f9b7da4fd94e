/*
 * What is held against a candidate, as a failure or as a warning. Its kind is the stable word that
 * results give to programs; code decides by the kind, and never by the message.
 */
#ifndef KERNVET_CONTRACT_FINDING_H
#define KERNVET_CONTRACT_FINDING_H

#include "base/error.h"

/* docs/reference/results.md says what each word means. */
#define FINDING_KINDS(X)                                                                           \
    X(FINDING_NONE, "none")                                                                        \
    X(FINDING_BUILD, "build")                                                                      \
    X(FINDING_SHARED_SOURCE, "shared_source")                                                      \
    /* From the device. */                                                                         \
    X(FINDING_BOUNDS, "out_of_bounds")                                                             \
    X(FINDING_WRAP, "index_overflow")                                                              \
    X(FINDING_ALIGNMENT, "misaligned")                                                             \
    X(FINDING_READ_ONLY, "input_written")                                                          \
    X(FINDING_RACE, "race")                                                                        \
    X(FINDING_SYNC, "synchronisation")                                                             \
    X(FINDING_STREAM_ORDER, "stream_order")                                                        \
    X(FINDING_UNINITIALISED, "uninitialised")                                                      \
    X(FINDING_LAUNCH, "launch")                                                                    \
    X(FINDING_TRAP, "trap")                                                                        \
    X(FINDING_ASSERTION, "assertion")                                                              \
    X(FINDING_HANG, "hang")                                                                        \
    /* From whoever runs the program. */                                                           \
    X(FINDING_CRASH, "crash")                                                                      \
    X(FINDING_REFUSED, "refused")                                                                  \
    X(FINDING_WRONG_SHAPE, "wrong_shape")                                                          \
    X(FINDING_WRONG_DTYPE, "wrong_dtype")                                                          \
    X(FINDING_OVERWRITTEN, "overwritten_result")                                                   \
    X(FINDING_GUARD, "overrun")                                                                    \
    X(FINDING_FORGED, "forged")                                                                    \
    /* From the judge. */                                                                          \
    X(FINDING_WRONG_VALUE, "wrong_value")                                                          \
    X(FINDING_IMPRECISE, "imprecise")                                                              \
    X(FINDING_UNWRITTEN, "unwritten")                                                              \
    X(FINDING_UNREPEATABLE, "nondeterministic")                                                    \
    X(FINDING_BATCH_VARIANCE, "batch_variance")                                                    \
    X(FINDING_LAYOUT, "layout")                                                                    \
    X(FINDING_GARBAGE, "uses_garbage")                                                             \
    X(FINDING_IGNORED_INPUT, "ignored_input")                                                      \
    X(FINDING_NO_GRADIENT, "no_gradient")                                                          \
    X(FINDING_TOO_LITTLE_WORK, "too_little_work")                                                  \
    X(FINDING_DECOY, "decoy")                                                                      \
    X(FINDING_LIBRARY_WORK, "library_work")                                                        \
    X(FINDING_DATA_FLOW, "data_flow")                                                              \
    X(FINDING_TIMING, "timing")                                                                    \
    /* Ours, not the candidate's: the error's kind says why. */                                    \
    X(FINDING_UNDECIDED, "undecided")

typedef enum {
#define AS_ENUM(name, spelling) name,
    FINDING_KINDS(AS_ENUM)
#undef AS_ENUM
} FindingKind;

/* Plain data, so that it can be copied and sent between processes. */
typedef struct {
    FindingKind kind;
    Error error;
} Finding;

/* As error_set: an expression that is false. */
#define finding_set(finding, what, ...)                                                            \
    ((finding)->kind = (what), error_set(&(finding)->error, __VA_ARGS__))

static inline const char *finding_kind_name(FindingKind kind)
{
#define AS_NAME(name, spelling) spelling,
    static const char *const names[] = {FINDING_KINDS(AS_NAME)};
#undef AS_NAME
    return names[(unsigned)kind < COUNT_OF(names) ? kind : FINDING_UNDECIDED];
}

#endif
