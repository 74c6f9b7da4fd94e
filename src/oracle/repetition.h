/*
 * What an output may be at a shape that the reference cannot afford. Let the inputs repeat along an
 * axis. Four kinds of reference then need to be run, and bounded, on one small tile alone:
 *
 * - Each slice of the output depends on the same slice of the inputs. The output repeats the
 *   tile's.
 * - Each element depends on its neighbourhood, as in a stencil. In a tile of several periods the
 *   output's ends are those of the large one, and its middle repeats.
 * - The axis is summed or averaged over. A period that divides its size only scales the output, by
 *   a power of the number of repeats.
 * - A total runs along the axis, as in a scan. It is as the second kind, but each period before an
 *   element adds a fixed amount to it, and so may each period after it.
 *
 * None of this is ever assumed: these functions try it.
 */
#ifndef KERNVET_ORACLE_REPETITION_H
#define KERNVET_ORACLE_REPETITION_H

#include "oracle/oracle.h"

/* What one more period adds to an element of an output, if it is put before it or after it. */
typedef struct {
    double before;
    double after;
} Gain;

/* Starts as all zeros. */
typedef struct {
    Trial trial;
    Shape steps;      /* the period of each axis along which the tile has several */
    bool accumulates; /* there is one such axis, and it is of the fourth kind */
    Gain **gains;     /* then, for each element of each output, by argument */
    Arena arena;
    bool spreads; /* indices move up by whole periods, over all that a larger shape allows */
} Repetition;

/* Draws the inputs, with the tile's steps as their periods, and runs the reference. */
bool repetition_draw(Oracle *oracle, Repetition *tile, const Shape *shape, Family family,
                     Random *random);
void repetition_free(Repetition *tile);

/* For each extent of an argument: its period where that is shorter than the tile, and else 0. */
typedef struct {
    size_t of[TENSOR_MAX_RANK];
} Periods;

Periods repetition_periods(const Problem *problem, const Repetition *tile, size_t argument);

/* `unit` becomes the least part of one of the tile's inputs that repeats to fill `shape`. */
bool repetition_unit(const Problem *problem, const Repetition *tile, size_t argument,
                     const Shape *shape, Tensor *unit, Error *error);

/* Where an element of a large output is found in the tile's. */
typedef struct {
    size_t index;
    size_t run; /* of elements from there on that lie side by side in both, and share the rest */
    double periods_before; /* that the large one has and the tile has not */
    double periods_after;
} Place;

Place repetition_place(const Tensor *large, const Tensor *tile, const Periods *periods,
                       size_t index);

static inline double gain_at(const Gain *gain, const Place *place)
{
    return gain->before * place->periods_before + gain->after * place->periods_after;
}

/*
 * Whether, on the tile's inputs repeated to fill `larger`, each output is the tile's times its
 * factor, plus its gains. `factors` has one for each argument, or is NULL for ones.
 */
bool repetition_holds(Oracle *oracle, const Repetition *tile, const Shape *larger,
                      const double *factors);

/* The same, with the factors found as `repeats` to some powers, each a multiple of a half. */
bool repetition_find_powers(Oracle *oracle, const Repetition *tile, const Shape *larger,
                            double repeats, double *powers);

/* Whether the tile's values keep the promises of another shape about their range. */
bool repetition_is_within(const Problem *problem, const Repetition *tile, const Shape *larger);

/* Whether the outputs' types hold all that a tile accumulates at a larger shape. */
bool repetition_gains_fit(const Problem *problem, const Repetition *tile, const Shape *larger);

#endif
