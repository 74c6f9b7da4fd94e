/* Whether a call's outputs are right, and what is wrong if not. */
#ifndef KERNVET_ORACLE_COMPARE_H
#define KERNVET_ORACLE_COMPARE_H

#include "oracle/oracle.h"

/* With COMPARED_NOTHING, the oracle's error says why. */
typedef enum { COMPARED_RIGHT, COMPARED_WRONG, COMPARED_VOID, COMPARED_NOTHING } Comparison;

typedef struct {
    Error finding;    /* what is wrong; otherwise a warning, or of kind ERROR_NONE */
    FindingKind kind; /* of the finding */
    bool marginal;    /* right, on hostile values, only by a little leniency */
    size_t unjudged;  /* elements at which the reference is unstable */
    size_t output;    /* the wrong one, or SIZE_MAX if that is not known */
    size_t index;     /* in it, of the worst element */
} Difference;

/* By the error bound and the property check. The trial has its expected values. */
Comparison compare_outputs(Oracle *oracle, Trial *trial, const Outcome *outcome,
                           Difference *difference);

/* FINDING_IMPRECISE or FINDING_WRONG_VALUE, for an error that is this share of the values. */
FindingKind kind_of_error(const Problem *problem, size_t output, double share);

/* The least round tolerance, as both atol and rtol, within which all floats are; or 0. */
double tolerance_needed(const Problem *problem, const Trial *trial, const Values *actual);

void point_at_last_store(const Problem *problem, const Outcome *outcome, size_t argument,
                         Error *finding);

/* Whether two calls gave the same bits. */
bool compare_bits(const Problem *problem, const Outcome *first, const Outcome *second,
                  Error *finding);

/* With as many digits as its type has. */
void format_value(const Tensor *tensor, size_t index, char *text, size_t size);

#endif
