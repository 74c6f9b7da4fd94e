/* Whether a call's outputs are right, and what is wrong if not. */
#ifndef KERNVET_JUDGE_COMPARE_H
#define KERNVET_JUDGE_COMPARE_H

#include "judge/oracle.h"

/* With COMPARED_NOTHING, the oracle's error says why. */
typedef enum { COMPARED_RIGHT, COMPARED_WRONG, COMPARED_VOID, COMPARED_NOTHING } Comparison;

typedef struct {
    Error finding;    /* what is wrong; otherwise a warning, or of kind ERROR_NONE */
    FindingKind kind; /* of the finding */
    size_t unjudged;  /* elements at which the reference is unstable */
    size_t output;    /* the wrong one, or SIZE_MAX if that is not known */
} Difference;

/* By the error bound and the property check. The trial has its expected values. */
Comparison compare_outputs(Oracle *oracle, Trial *trial, const Outcome *outcome,
                           Difference *difference);

/* Whether two calls gave the same bits. */
bool compare_bits(const Problem *problem, const Outcome *first, const Outcome *second,
                  Error *finding);

/* With as many digits as its type has. */
void format_value(const Tensor *tensor, size_t index, char *text, size_t size);

#endif
