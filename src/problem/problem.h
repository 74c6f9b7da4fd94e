/* A problem: what a kernel takes, what it must compute, and over which shapes. */
#ifndef KERNVET_PROBLEM_PROBLEM_H
#define KERNVET_PROBLEM_PROBLEM_H

#include "base/hash.h"
#include "problem/expression.h"
#include "problem/recipe.h"
#include "tensor/generate.h"

enum { MAX_ARGUMENTS = 32 };

typedef struct {
    int64_t timed;
    int64_t min; /* min and max are multiples of `multiple` */
    int64_t max;
    int64_t multiple;
} Axis;

typedef enum { ROLE_IN, ROLE_OUT, ROLE_ZEROED, ROLE_INOUT, ROLE_SCALAR } Role;

typedef struct {
    const char *name;
    Role role;
    Type type;
    int rank;
    const Expression *extent[TENSOR_MAX_RANK];
    Distribution distribution;
    const Expression *parameters[2]; /* NULL when no distribution is given */
    const Expression *within[2];     /* NULL when nothing is promised */
    const Expression *fixed;         /* a scalar's value, unless it is drawn */
} Argument;

typedef struct {
    bool given;
    double absolute;
    double relative;
} Tolerance;

/* Everything that it points to lives in its arena. */
typedef struct {
    Arena arena;
    const char *path;
    Hash hash;
    const char *name;
    const char *entry;
    AxisNames axis_names;
    Axis axes[MAX_AXES];
    Argument arguments[MAX_ARGUMENTS];
    size_t argument_count;
    const Expression **constraints;
    size_t constraint_count;
    const char *reference;
    const char *baseline; /* or NULL */
    Recipe recipe;
    const Expression *min_flops; /* or NULL */
    bool deterministic;
    bool propagates_nonfinite;
    double product_roundoff; /* from `precision`; 0 when not given */
    Tolerance tolerance;
} Problem;

/* `path` is a problem file or its folder. Call problem_free whether or not this succeeds. */
bool problem_load(Problem *problem, const char *path, Error *error);
void problem_free(Problem *problem);

static inline bool argument_is_input(const Argument *argument)
{
    return argument->role == ROLE_IN || argument->role == ROLE_INOUT;
}

static inline bool argument_is_output(const Argument *argument)
{
    return argument->role != ROLE_IN && argument->role != ROLE_SCALAR;
}

/* Parses one line of `args` into the next argument. */
bool problem_parse_argument(Problem *problem, Scanner *scanner);

/* The type, rank and extents of an argument at a valid shape, with no data. */
Tensor argument_layout(const Argument *argument, const Shape *shape);
Domain argument_domain(const Argument *argument, const Shape *shape);

#endif
