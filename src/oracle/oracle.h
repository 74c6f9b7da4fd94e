/*
 * The oracle answers one question: what may this output be? It runs the problem's reference on a
 * trial, which is one set of inputs (trial.h), and so knows the exact answer. Honest kernels round,
 * so it also derives how far from that answer each element may lie (bound.h), from the reference
 * alone, by running it again on inputs that are slightly moved. compare.h puts the two together.
 * The oracle knows nothing of checks or verdicts.
 */
#ifndef KERNVET_ORACLE_ORACLE_H
#define KERNVET_ORACLE_ORACLE_H

#include "oracle/trial.h"
#include "oracle/twin.h"

/* What has been learnt of the reference at one shape. */
typedef struct {
    Shape shape;
    double seconds;
    double *fan_in; /* for each argument, or NULL until it is measured */
} KnownShape;

enum { MAX_KNOWN_SHAPES = 1024 };

typedef struct {
    const Problem *problem;
    Arena arena;
    Routine routines[ROUTINE_COUNT];
    Twin twins[TWIN_COUNT];
    Trial sample;       /* of typical values at a small shape */
    Shape large;        /* as near the timed shape as can be run often */
    Error error;        /* why the last evaluation failed */
    bool needs_prepare; /* see oracle_probe */
    bool hasty;         /* a gross error is taken as wrong at once, where no verdict rests on it */
    /* What outputs look like on typical inputs. */
    TensorSummary *typical;
    bool typically_finite;
    enum { CHOICES_UNKNOWN, CHOICES_NONE, CHOICES_SOME } choices; /* see ties.h */
    KnownShape known[MAX_KNOWN_SHAPES];
    size_t known_count;
} Oracle;

/* `oracle` starts as all zeros. Call oracle_close whether or not this succeeds. */
bool oracle_open(Oracle *oracle, const Problem *problem, const Runner *beside);
void oracle_close(Oracle *oracle);

static inline Routine *oracle_reference(Oracle *oracle)
{
    return &oracle->routines[ROUTINE_REFERENCE];
}

/* False if there is no such twin, or if it would have to be built in haste. */
bool oracle_open_twin(Oracle *oracle, TwinKind kind);

/* trial_draw and oracle_settle. */
bool oracle_draw(Oracle *oracle, Trial *trial, const Shape *shape, Family family, int argument,
                 Random *random);

/* Makes inputs that were drawn or changed keep every promise, through the problem's generator and
 * `prepare`. */
bool oracle_settle(Oracle *oracle, Trial *trial);

/*
 * Gives expected values to a trial whose inputs were moved to see how the reference responds. They
 * are not settled again, since rounding errors do not keep inputs consistent either; `prepare` runs
 * only for a reference that will not work without it.
 */
bool oracle_probe(Oracle *oracle, Trial *trial);

/* Frees what `outputs` held. A reference that fails is ERROR_INPUT, since the problem is at fault.
 */
bool oracle_evaluate(Oracle *oracle, const Shape *shape, const Values *inputs, Values *outputs);

/* Settles the trial and gives it expected values, unless it has them. */
bool oracle_expect(Oracle *oracle, Trial *trial);

/* Puts the property check's complaint about `outputs` in `complaint`, which is empty if it has
 * none. */
bool oracle_check_property(Oracle *oracle, const Trial *trial, const Values *outputs,
                           char complaint[COMPLAINT_BYTES]);

/* Learns what typical outputs look like, and that the reference writes them all. */
bool oracle_calibrate(Oracle *oracle, const Shape *shape, Random *random);

/* NULL unless the reference has run at that shape, and there was room to note it. */
KnownShape *oracle_known(Oracle *oracle, const Shape *shape);

/* No less than the reference would take, judging by the shapes that it has run. */
double oracle_predict_seconds(const Oracle *oracle, const Shape *shape);

#endif
