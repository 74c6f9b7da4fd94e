/*
 * The reference's own formula in the other precision: with double for float, or float for double.
 * Where the two differ, that much error comes with computing this formula in f32, and says nothing
 * against a candidate. Jitter cannot show it where it enters through constants or indices, or lies
 * in the reference itself.
 *
 * A twin is made by replacing words in the source, so it may not compile or may be nonsense. It is
 * built only when a candidate is about to fail, and used only if it agrees with the reference.
 */
#ifndef KERNVET_ORACLE_TWIN_H
#define KERNVET_ORACLE_TWIN_H

#include "oracle/routine.h"

typedef enum { TWIN_WIDER, TWIN_NARROWER, TWIN_COUNT } TwinKind;

/* Starts as all zeros. */
typedef struct {
    enum { TWIN_UNTRIED, TWIN_READY, TWIN_USELESS } state;
    bool beyond_bound; /* on typical values it differs from the reference by more than jitter
                          explains */
    bool tried_large;  /* for that, at the oracle's large shape */
    /* PyTorch in the problem's types is what a peer's problem, or one in a narrow type, is judged
     * against elsewhere. So it may err in any way, and a kernel with it. */
    bool is_standard;
    bool has_exponential;
    bool raised;     /* its last evaluation failed, and the machine was not at fault */
    Problem problem; /* whose reference it is */
    Arena arena;
    Routine routine;
} Twin;

/*
 * False if there is no twin to be had. `sample` has typical inputs and `expected` the reference's
 * outputs for them.
 */
bool twin_open(Twin *twin, TwinKind kind, const Routine *reference, const Values *sample,
               const Values *expected);

/* Frees what `outputs` held, and gives it the twin's, in the types that the twin has. */
bool twin_evaluate(Twin *twin, const Values *inputs, Values *outputs);
void twin_close(Twin *twin);

/* The largest difference beyond the last place, as a share of the largest magnitude in `expected`;
 * infinite if only one is finite. */
double twin_distance(const Tensor *twin, const Tensor *expected);

#endif
