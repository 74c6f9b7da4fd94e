/* Which shapes a problem allows, and how to get from a wanted shape to an allowed one. */
#ifndef KERNVET_PROBLEM_SHAPE_H
#define KERNVET_PROBLEM_SHAPE_H

#include "problem/problem.h"

size_t shape_timed_count(const Problem *problem);
Shape shape_timed_at(const Problem *problem, size_t index);

/* The first of them. */
Shape shape_timed(const Problem *problem);
bool shape_equal(const Shape *left, const Shape *right);

/* Whether the problem allows only one. */
bool shape_is_fixed(const Problem *problem);

/* "rows=1 cols=33" */
void shape_describe(const Problem *problem, const Shape *shape, char *text, size_t size);

/*
 * Whether the sizes are on their axes, the constraints hold, and every buffer and range has at
 * least one value. `error`, which may be NULL, gets the reason why not.
 */
bool shape_is_valid(const Problem *problem, const Shape *shape, Error *error);
bool shape_meets_constraints(const Problem *problem, const Shape *shape, Error *error);

/* For sizes that are on their axes or 0: whether it is valid but for buffers that are empty. */
bool shape_is_valid_if_empty(const Problem *problem, const Shape *shape);

/* The elements of all the buffers. */
double shape_elements(const Problem *problem, const Shape *shape);
double shape_min_flops(const Problem *problem, const Shape *shape);

/* A rough price of one call, in elements. */
double shape_cost(const Problem *problem, const Shape *shape);

/* The allowed size nearest to `size`, from below unless `upwards`. */
int64_t axis_snap(const Axis *axis, int64_t size, bool upwards);

/* For qsort, of int64_t. */
int compare_sizes(const void *left, const void *right);

enum { NO_AXIS = -1 };

/*
 * Makes `shape` valid and no dearer than `max_cost`. It halves sizes, which keeps their
 * divisibility, and where that is not enough searches at random. Axis `kept` does not change.
 */
bool shape_fit(const Problem *problem, Shape *shape, int kept, double max_cost, Random *random);

#endif
