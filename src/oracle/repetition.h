/*
 * What an output may be at a shape that the reference cannot afford. Let the inputs repeat a small
 * tile. If each slice of the output depends only on the same slice of the inputs, the output repeats
 * too, whatever the period. If the axis is summed or averaged over, then a period that divides its
 * size only scales the output, by a power of the number of repeats. Either way, the reference and
 * the bound are needed for one tile alone. Neither is ever assumed: these functions try it.
 */
#ifndef KERNVET_ORACLE_REPETITION_H
#define KERNVET_ORACLE_REPETITION_H

#include "oracle/oracle.h"

/*
 * Whether, on the tile's inputs repeated to fill `larger`, each output is the tile's times its
 * factor. `factors` has one for each argument, or is NULL for ones. The tile has expected values.
 */
bool repetition_holds(Oracle *oracle, const Trial *tile, const Shape *larger, const double *factors);

/* The same, with the factors found as `repeats` to some powers, each a multiple of a half. */
bool repetition_find_powers(Oracle *oracle, const Trial *tile, const Shape *larger, double repeats,
                            double *powers);

/* Whether the tile's values keep the promises of another shape about their range. */
bool repetition_is_within(const Problem *problem, const Trial *tile, const Shape *larger);

#endif
