/* The inputs of one case, and what the reference makes of them. */
#ifndef KERNVET_ORACLE_TRIAL_H
#define KERNVET_ORACLE_TRIAL_H

#include "oracle/wrong_map.h"
#include "run/call/runner.h"

/* How far off a wrong result is. All zeros where that is no matter of degree. */
typedef struct {
    double error;     /* the largest */
    double allowed;   /* at that element */
    double severity;  /* the most that an error is of its value plus the output's RMS value */
    double tolerance; /* the least round one that would pass, as both atol and rtol */
} Inaccuracy;

/* Starts as all zeros; owns its tensors. */
typedef struct {
    Domain *domains; /* for each argument */
    Shape shape;
    Family family;
    int argument;   /* that has the family's values, or ALL_INPUTS */
    bool coherent;  /* rounding errors may add up instead of cancelling */
    bool settled;   /* see oracle_settle */
    double repeats; /* of each term in a sum, where it stands for a larger case; else 0 or 1 */
    uint64_t generator_seed;
    /* The element that trial_change last changed, until the trial is settled. */
    bool changed;
    size_t changed_input;
    size_t changed_index;
    Values inputs;
    Values expected;
    /* As the last comparison found them. */
    WrongMap wrong;
    Inaccuracy inaccuracy;
    Random
        random; /* for what is done with it later, so that doing more never shifts another trial */
} Trial;

enum { ALL_INPUTS = -1 };

/* Plain values are typical or signed ones. The other families are hostile. */
static inline bool trial_is_plain(const Trial *trial)
{
    return trial->family <= FAMILY_SIGNED;
}

/* Signed values with others put among them, such as a kernel's own constants. */
static inline bool trial_is_planted(const Trial *trial)
{
    return trial->family == FAMILY_SIGNED && trial->coherent;
}

/* Draws `family` for one argument, or for all but the weights, and typical values for the rest. */
bool trial_draw(Trial *trial, const Problem *problem, const Shape *shape, Family family,
                int argument, Random *random, Error *error);

/* Copies all but the expected values. */
bool trial_copy(Trial *copy, Trial *trial, Error *error);

/* Gives a copy the trial's float inputs, moved as by generate_jitter. */
void trial_jitter(Trial *copy, const Trial *trial, const Problem *problem, double size,
                  double least);

/* Gives elements [first, first + count) of an input clearly different values. */
void trial_change(Trial *trial, size_t argument, size_t first, size_t count);

/* An input to be changed in some other way, which must keep within its domain. */
Tensor *trial_edit(Trial *trial, size_t argument);

/* Puts a value in one element of each input that may hold it. False if none may. */
bool trial_plant(Trial *trial, const Problem *problem, double value);

bool values_have_nonfinite(const Values *values);
bool trial_has_expected(const Trial *trial);
void trial_free(Trial *trial);

#endif
