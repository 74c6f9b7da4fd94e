/* The reference, as the source of expected values and of knowledge about the problem. */
#ifndef KERNVET_JUDGE_ORACLE_H
#define KERNVET_JUDGE_ORACLE_H

#include "runner/runner.h"

typedef struct {
    Shape shape;
    double seconds;
} Timing;

enum { MAX_TIMINGS = 1024 };

typedef struct {
    Runner runner;
    Error error; /* why the last evaluation failed */
    /* What outputs look like on typical inputs. */
    TensorSummary typical[MAX_ARGUMENTS];
    bool typically_finite;
    Timing timings[MAX_TIMINGS];
    size_t timing_count;
    /* The last fan-in that was measured. */
    bool knows_fan_in;
    Shape fan_in_shape;
    double fan_in[MAX_ARGUMENTS];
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

/* No less than the reference would take, judging by the shapes that it has run. */
double oracle_predict_seconds(const Oracle *oracle, const Shape *shape);

#endif
