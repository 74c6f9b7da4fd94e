/*
 * What an output may be at a shape that the reference cannot afford. Let the inputs repeat along an
 * axis. Three kinds of reference then need to be run, and bounded, on one small tile alone:
 *
 * - Each slice of the output depends on the same slice of the inputs. The output repeats the
 * tile's.
 * - Each element depends on its neighbourhood, as in a stencil. In a tile of several periods the
 *   output's ends are those of the large one, and its middle repeats.
 * - The axis is summed or averaged over. A period that divides its size only scales the output, by
 *   a power of the number of repeats.
 *
 * None of this is ever assumed: these functions try it.
 */
#ifndef KERNVET_ORACLE_REPETITION_H
#define KERNVET_ORACLE_REPETITION_H

#include "oracle/oracle.h"

typedef struct {
    Trial trial;
    Shape steps;  /* the period of each axis of the second kind; along the others the tile is one */
    bool spreads; /* indices move up by whole periods, over all that a larger shape allows */
} Repetition;

/* Draws the inputs, with the tile's steps as their periods, and runs the reference. */
bool repetition_draw(Oracle *oracle, Repetition *tile, const Shape *shape, Family family,
                     Random *random);

/* For each extent of an argument: its period where that is shorter than the tile, and else 0. */
typedef struct {
    size_t of[TENSOR_MAX_RANK];
} Periods;

Periods repetition_periods(const Problem *problem, const Repetition *tile, size_t argument);

/* `unit` becomes the least part of one of the tile's inputs that repeats to fill `shape`. */
bool repetition_unit(const Problem *problem, const Repetition *tile, size_t argument,
                     const Shape *shape, Tensor *unit, Error *error);

/* As tensor_place_in_tile. */
size_t repetition_place(const Tensor *large, const Tensor *tile, const Periods *periods,
                        size_t index, size_t *run);

/*
 * Whether, on the tile's inputs repeated to fill `larger`, each output is the tile's times its
 * factor. `factors` has one for each argument, or is NULL for ones.
 */
bool repetition_holds(Oracle *oracle, const Repetition *tile, const Shape *larger,
                      const double *factors);

/* The same, with the factors found as `repeats` to some powers, each a multiple of a half. */
bool repetition_find_powers(Oracle *oracle, const Repetition *tile, const Shape *larger,
                            double repeats, double *powers);

/* Whether the tile's values keep the promises of another shape about their range. */
bool repetition_is_within(const Problem *problem, const Repetition *tile, const Shape *larger);

#endif
