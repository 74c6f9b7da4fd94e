/*
 * The error that honest arithmetic may make in each output element, derived from the reference
 * alone. The model is this: an honest kernel computes the reference's formula in any order, and
 * rounds each term and partial result to the working type. So an element may be off by some
 * roundings of the size of its terms. That size is measured by jittering the inputs, and where
 * jitter cannot reach, by running the formula itself in the working type.
 * docs/internals/error-bound.md has the figures.
 *
 * Each measurement costs runs of the reference, so elements that exceed the cheapest form of the
 * bound are suspects, and dearer forms are measured only while any remain.
 */
#ifndef KERNVET_ORACLE_BOUND_H
#define KERNVET_ORACLE_BOUND_H

#include "oracle/oracle.h"

typedef struct {
    size_t index;
    double error; /* infinite where one side is not finite */
    double expected;
    double squares;      /* of the responses to the jitter being measured */
    double response;     /* s: the RMS change for each unit of relative jitter */
    double bound;        /* the declared tolerance, or else `derived` */
    double derived;      /* the widest that was found */
    double twin_error;   /* the most that the reference's formula errs here in the working type */
    double largest_move; /* of a quantised element, under jitter */
    uint32_t argument;
    bool unwritten; /* the candidate's still holds the poison */
    bool unstable;  /* the reference is, at this element */
} Suspect;

/* Starts as all zeros. */
typedef struct {
    Suspect *items;
    size_t count;
    size_t capacity;
    size_t unjudged; /* cleared because no honest kernel could be held to the reference there */
    /* Examples to warn of, where their error is not 0. */
    Suspect cancelled; /* cleared only by the allowance for cancellation */
    Suspect like_twin; /* cleared only because the reference's own formula errs as well */
    Suspect tied;      /* cleared only because a tie may round either way */
} Suspects;

/* How inputs are moved to see the size of an output's terms. */
typedef struct {
    double usual; /* a relative size that every type involved can resolve */
    double least;
    double least_value; /* below which a type that may be used has a fixed spacing */
} Jitter;

Jitter jitter_for(const Problem *problem);

/* Gives `copy` the trial's inputs, jittered by `size`, and the reference's outputs for those. */
bool jitter_probe(Oracle *oracle, Trial *copy, const Trial *trial, double size);

/* The second half of that, for inputs that have been moved already. */
bool jitter_run(Oracle *oracle, Trial *moved, double size);

/* Signed outputs are differences, whose honest error does not shrink with them. */
static inline bool is_signed_output(const Oracle *oracle, size_t argument)
{
    return oracle->typical[argument].least < 0 && oracle->typical[argument].greatest > 0;
}

/* Adds the elements at which `scale` * |left - right| exceeds the cheapest bound around `right`. */
bool suspects_gather(Suspects *suspects, const Problem *problem, size_t argument,
                     const Tensor *left, const Tensor *right, double scale, Error *error);

/*
 * Leaves only the suspects that exceed the whole bound. False if the reference fails. `actual` has
 * the outputs that are suspected, or is NULL where two runs of the reference are compared.
 */
bool suspects_clear(Suspects *suspects, Oracle *oracle, Trial *trial, const Values *actual);

void suspects_drop_unstable(Suspects *suspects);
size_t suspects_count_integers(const Suspects *suspects, const Problem *problem);

/* The one with the largest error; among equals, the first. */
const Suspect *suspects_worst(const Suspects *suspects);

/* The most that any exceeds its derived bound, as a ratio. */
double suspects_excess(const Suspects *suspects);
void suspects_free(Suspects *suspects);

/* Roughly how many input elements each element of each output depends on. fan_in.c */
bool measure_fan_in(Oracle *oracle, Trial *trial, double *fan_in);

#endif
