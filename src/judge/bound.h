/*
 * The error that honest arithmetic may make in each output element, derived from the reference
 * alone. docs/error-bound.md has the rule and its reasons.
 *
 * Each term of the bound costs runs of the reference, so it is applied in stages: elements that
 * exceed the cheapest form are suspects, and dearer forms are measured only while any remain.
 */
#ifndef KERNVET_JUDGE_BOUND_H
#define KERNVET_JUDGE_BOUND_H

#include "judge/oracle.h"

#define USUAL_JITTER 0x1p-14

/* Another formula for the same constant is a few roundings further off. */
#define OWN_ERROR_MARGIN 8.0

/* Of the largest output. A formula that errs more is unstable in f32, and excuses nothing. */
#define MOST_OWN_ERROR 0.005

typedef struct {
    size_t index;
    double error; /* infinite where one side is not finite */
    double expected;
    double squares;    /* of the responses to the jitter being measured */
    double response;   /* s: the RMS change for each unit of relative jitter */
    double bound;      /* the widest that was found */
    double peer_error; /* the most that a peer's reference erred here in its own types */
    uint32_t argument;
    bool unstable; /* the reference is, at this element */
} Suspect;

/* Starts as all zeros. */
typedef struct {
    Suspect *items;
    size_t count;
    size_t capacity;
    double own_allowance; /* the widest that own_error.c used, as a share of the largest output */
    size_t unjudged;      /* cleared because the reference is unstable there */
    /* Examples to warn of, where their error is not 0. */
    Suspect first_cancelled; /* cleared only by the allowance for cancellation */
    Suspect held_to_peer;    /* cleared only because a peer's reference errs as well */
} Suspects;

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

/* Its stages in own_error.c, peer_error.c and rounded_integers.c. `roundings` is by output. */
void suspects_clear_own_error(Suspects *suspects, Oracle *oracle, const Trial *trial,
                              const Values *actual);
void suspects_clear_peer_error(Suspects *suspects, Oracle *oracle, Trial *trial,
                               const double roundings[MAX_ARGUMENTS]);
bool suspects_clear_integers(Suspects *suspects, Oracle *oracle, Trial *trial, const Values *actual,
                             const double roundings[MAX_ARGUMENTS]);
void suspects_drop_unstable(Suspects *suspects);
size_t suspects_count_integers(const Suspects *suspects, const Problem *problem);

/* The one that exceeds its bound the most; among equals, the first. */
const Suspect *suspects_worst(const Suspects *suspects);
void suspects_free(Suspects *suspects);

/* Roughly how many input elements each element of each output depends on. fan_in.c */
bool measure_fan_in(Oracle *oracle, Trial *trial, double fan_in[MAX_ARGUMENTS]);

#endif
