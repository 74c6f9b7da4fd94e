/* The formula of the error bound, for one output. docs/internals/error-bound.md has its reasons. */
#ifndef KERNVET_ORACLE_RULE_H
#define KERNVET_ORACLE_RULE_H

#include "problem/problem.h"

#include <math.h>

enum { BASE_ROUNDINGS = 8 };

/* bound = slope * (|y| + s) + (drift + last_place) * |y| + floor */
typedef struct {
    double slope;
    double drift; /* of a sum whose terms are truncated */
    double last_place;
    double floor;
    double buffer_slope; /* the part of the slope that is owed to the buffers' narrow type */
} Rule;

double rule_roundings(double fan_in, bool coherent);
Rule rule_make(const Problem *problem, size_t argument, double fan_in, bool coherent);

/* The coarsest roundoff among an output's type and the inputs', but for quantised types. */
double rule_buffer_roundoff(const Problem *problem, size_t argument);

static inline bool is_narrow_roundoff(double roundoff)
{
    return roundoff > type_info(TYPE_F32)->roundoff;
}

static inline double rule_apply(const Rule *rule, double expected, double response)
{
    return rule->slope * (fabs(expected) + response) +
           (rule->drift + rule->last_place) * fabs(expected) + rule->floor;
}

#endif
