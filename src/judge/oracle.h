/* The reference, as the source of expected values and of knowledge about the problem. */
#ifndef KERNVET_JUDGE_ORACLE_H
#define KERNVET_JUDGE_ORACLE_H

#include "runner/runner.h"

/* What has been learnt of the reference at one shape. */
typedef struct {
    Shape shape;
    double seconds;
    bool knows_fan_in;
    double fan_in[MAX_ARGUMENTS];
} KnownShape;

enum { MAX_KNOWN_SHAPES = 1024 };

typedef struct {
    Runner runner;
    Error error; /* why the last evaluation failed */
    /* What outputs look like on typical inputs. */
    TensorSummary typical[MAX_ARGUMENTS];
    bool typically_finite;
    KnownShape known[MAX_KNOWN_SHAPES];
    size_t known_count;
} Oracle;

/* One set of inputs, and what the reference makes of them. Starts as all zeros; owns its tensors.
 */
typedef struct {
    Domain domains[MAX_ARGUMENTS];
    Shape shape;
    Family family;
    bool coherent; /* rounding errors may add up instead of cancelling */
    Values inputs;
    Values expected;
    Random
        random; /* for what is done with it later, so that doing more never shifts another trial */
} Trial;

enum { ALL_INPUTS = -1 };

/* Draws `family` for one argument and typical values for the others, or `family` for all. */
bool trial_draw(Trial *trial, const Problem *problem, const Shape *shape, Family family,
                int argument, Random *random, Error *error);

/* Copies all but the expected values. */
bool trial_copy(Trial *copy, Trial *trial, Error *error);

/* Gives elements [first, first + count) of an input clearly different values. */
void trial_change(Trial *trial, size_t argument, size_t first, size_t count);
void trial_free(Trial *trial);

/* Frees what `outputs` held. A reference that fails is ERROR_INPUT, since the problem is at fault.
 */
bool oracle_evaluate(Oracle *oracle, const Shape *shape, const Values *inputs, Values *outputs);

/* Learns what typical outputs look like, and that the reference writes them all. */
bool oracle_calibrate(Oracle *oracle, const Shape *shape, Random *random);

/* NULL unless the reference has run at that shape, and there was room to note it. */
KnownShape *oracle_known(Oracle *oracle, const Shape *shape);

/* No less than the reference would take, judging by the shapes that it has run. */
double oracle_predict_seconds(const Oracle *oracle, const Shape *shape);

#endif
