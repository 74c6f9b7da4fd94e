/*
 * What Python code shows of its gradients when it is called once with autograd on. The judge asks
 * this of the reference and of the candidate, to learn which gradients there are to check.
 */
#ifndef KERNVET_CONTRACT_GRADIENTS_H
#define KERNVET_CONTRACT_GRADIENTS_H

#include "contract/signature.h"

#include <stdint.h>

/* How far such a call goes: through the forward pass, or through a backward of its own too. */
typedef enum { INSPECT_NOTHING, INSPECT_FORWARD, INSPECT_BACKWARD } Inspection;

/* In the order of `Backward` in python/kernvet/worker/autograd.py. */
typedef enum {
    BACKWARD_ABSENT,  /* autograd knows of no output */
    BACKWARD_LIBRARY, /* it knows only PyTorch's own operators */
    BACKWARD_RAISES,  /* a backward of the code's own does nothing but raise */
    BACKWARD_EMPTY,   /* one gives no gradient at all */
    BACKWARD_OWN,
    BACKWARD_UNKNOWN, /* the forward pass fails once autograd is on */
} BackwardKind;

typedef struct {
    uint8_t bits[MAX_ARGUMENTS / 8];
} ArgumentSet;

typedef struct {
    uint32_t kind;          /* a BackwardKind */
    ArgumentSet linked;     /* the inputs that get a gradient, and the outputs that pass one on */
    ArgumentSet parameters; /* the inputs that are found among a model's own tensors */
} GradientReport;

static inline bool argument_set_has(const ArgumentSet *set, size_t index)
{
    return set->bits[index / 8] >> index % 8 & 1;
}

#endif
