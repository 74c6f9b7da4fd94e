/*
 * A problem says what a kernel takes, what it must compute, and over which shapes. Its axes are
 * named sizes, each with a range; a shape is one size for each axis. Its arguments have extents
 * that are expressions of the axes, so that at any shape they have a layout, and the inputs a
 * domain of values. The reference is a plain function with the same arguments. This folder reads
 * all that from a problem file, and finds the valid shapes (shape.h).
 */
#ifndef KERNVET_PROBLEM_PROBLEM_H
#define KERNVET_PROBLEM_PROBLEM_H

#include "base/hash.h"
#include "base/text.h"
#include "contract/signature.h"
#include "problem/expression.h"
#include "problem/recipe.h"
#include "tensor/generate.h"
#include "tensor/view.h"

enum { MAX_TIMED_SHAPES = 16, MAX_AXIS_VALUES = 64 };

typedef struct {
    int64_t timed; /* in the first timed shape */
    int64_t min;   /* min and max are allowed sizes */
    int64_t max;
    int64_t multiple;
    const int64_t *timed_sizes; /* one for each timed shape, or NULL if `timed` serves in all */
    const int64_t *values;      /* the only sizes allowed, rising; or NULL */
    size_t value_count;
    bool may_be_empty; /* it allows 0 too, which `min` and `values` leave out */
    bool is_batch_invariant;
} Axis;

typedef struct {
    const char *name;
    const char *text; /* its line of `args` */
    Role role;
    Type type;
    int rank;
    const Expression *extent[TENSOR_MAX_RANK];
    const Expression *stride[TENSOR_MAX_RANK]; /* NULL when dense */
    const Expression *offset;                  /* from an aligned address, or NULL */
    const View *view;                          /* in place of those two, or NULL */
    const Expression *parameters[2];           /* NULL when no distribution is given */
    const Expression *within[2];               /* NULL when nothing is promised */
    const Expression *fixed;                   /* a scalar's value, unless it is drawn */
    const Expression **held; /* a small buffer's first values, if the shape decides them */
    size_t held_count;
    Recording *recording; /* its typical values, if they come from a file */
    Distribution distribution;
    bool centered;
    bool is_view_input;
    bool is_weight; /* of a network's layer */
    bool checked;   /* an output that the property check judges, and not the reference */
    bool requires_gradient;
    size_t gradient_of; /* 1 + the argument that it is the gradient of, or 0: see backward.h */
} Argument;

typedef struct {
    bool given;
    double absolute;
    double relative;
} Tolerance;

typedef enum { VIEWS_WARN, VIEWS_REJECT, VIEWS_SKIP } ViewRule;
typedef enum { WISH_UNSTATED, WISH_NO, WISH_YES } Wish;

typedef struct Launches Launches;

/* Everything that it points to lives in its arena. */
typedef struct Problem {
    Arena arena;
    const char *path;
    const char *document; /* the same, or what a peer's format was translated to */
    Hash hash;
    const char *name;
    const char *description; /* or NULL */
    const char *entry;
    AxisNames axis_names;
    Axis axes[MAX_AXES];
    size_t timed_shapes;
    Argument *arguments;
    size_t argument_count;
    size_t gradient_count;     /* the last arguments, in a backward problem; else 0 */
    double input_roundoff;     /* of the coarsest type in which inputs are computed with */
    double quantised_roundoff; /* of the coarsest fp8 or fp4 input, or 0 */
    size_t varying_count;      /* of those whose values are drawn */
    const Expression **constraints;
    size_t constraint_count;
    const char *reference;
    /* Each of these eight may be NULL. */
    const char *adapter; /* calls Python candidates */
    const char *mode;    /* train or eval */
    const Expression *cost;
    const char *baseline;
    const char *generator;
    const char *prepare;
    const char *check;
    const Expression *min_flops;
    const Launches *launches; /* for OpenCL sources that declare none; or NULL */
    Recipe recipe;            /* the candidate's */
    Recipe baseline_recipe;
    Recipe reference_recipe;
    Words files;        /* all that the problem is made of */
    Words declarations; /* whatever narrows what is tried, or widens what is accepted */
    size_t dtype_count; /* how many types there were to choose from */
    Type dtype;
    bool deterministic;
    bool propagates_nonfinite;
    bool rounds_integers; /* floats that are rounded decide its integer outputs */
    bool warns_of_refusals;
    bool allows_default_stream;
    bool names_view_inputs;
    ViewRule views;
    Wish backward;
    bool has_fp8_operand;    /* which tensor cores may multiply */
    bool has_baseline_call;  /* one of its own, and not the candidate's */
    bool names_gradients;    /* some argument requires one */
    bool allows_overwriting; /* Python candidates get copies of their inputs */
    double product_roundoff; /* from `precision`; 0 when not given */
    double sum_roundoff;     /* from `accumulate`; 0 when not given */
    int architecture;        /* of the GPU that it is set for; 0 when not given */
    Tolerance tolerance;
    bool is_network;   /* some of its inputs are weights */
    double case_share; /* of the gate's cases that are tried, where no shape is cheap; else 0 */
} Problem;

/* What a command line changes in a problem. */
typedef struct Overrides {
    Words declared;    /* KEY=VALUE, where KEY may be a path such as axes.n.multiple */
    const char *dtype; /* NULL for the first of `dtypes` */
    const char *call;
    const char *baseline_call;
    Words include;
    Words define;
    bool forbid_library;
    bool discard_build;
    bool backward;
    bool no_backward;
    /* For problems in peers' formats. */
    Words sizes; /* NAME=VALUE */
    const char *mode;
    bool fixed_shapes;
    bool similar_shapes;
    /* Returns the path of a problem file of ours, or NULL. Without it, no such format is read. */
    const char *(*translate)(Arena *, const char *path, const struct Overrides *, Error *);
} Overrides;

/* `path` is a problem file or its folder. Call problem_free whether or not this succeeds. */
bool problem_load(Problem *problem, const char *path, Error *error);
bool problem_load_with(Problem *problem, const char *path, const Overrides *overrides,
                       Error *error);
void problem_free(Problem *problem);

/* A copy of a problem shares its arguments until this gives it its own, with room for `extra`. */
void problem_own_arguments(Problem *copy, Arena *arena, size_t extra);

/* Works out what the problem says of its inputs together, such as `input_roundoff`. */
void problem_summarize_arguments(Problem *problem);

Signature problem_signature(const Problem *problem, Arena *arena);

/*
 * Going input by input would cost the square of their number. So where they are many, each is
 * tried only by chance, and this is that chance.
 */
double problem_share_of_inputs(const Problem *problem);
bool problem_tries_input(const Problem *problem, Random *random);

/* The arguments that the problem's generator, `prepare` and `check` know. */
static inline size_t problem_forward_count(const Problem *problem)
{
    return problem->argument_count - problem->gradient_count;
}

static inline bool problem_spares_cases(const Problem *problem)
{
    return problem->case_share > 0 && problem->case_share < 1;
}

/* For a source of the problem's own that has its entry, to which `build` does not apply. */
static inline Recipe problem_plain_recipe(const Problem *problem)
{
    /* Python may import from those folders, and compiles nothing here. */
    Words include =
        text_ends_with(problem->reference, ".py") ? problem->recipe.include : (Words){0};
    return (Recipe){
        .include = include, .dtype = problem->recipe.dtype, .hidden = problem->recipe.hidden};
}

#define FP8_ROUNDOFF 0x1p-4 /* of e4m3 */

/* Of a type that `precision` or `accumulate` may name. */
double precision_roundoff(const char *name);

/* Whether products or sums may be f16, whose range is narrow as well as its precision. */
static inline bool problem_computes_in_f16(const Problem *problem)
{
    double half = type_info(TYPE_F16)->roundoff;
    return problem->product_roundoff == half || problem->sum_roundoff == half;
}

static inline bool argument_is_buffer(const Argument *argument)
{
    return argument->role < ROLE_NULL;
}

static inline bool argument_is_input(const Argument *argument)
{
    return argument->role == ROLE_IN || argument->role == ROLE_INOUT;
}

static inline bool argument_is_output(const Argument *argument)
{
    return argument->role >= ROLE_OUT && argument->role <= ROLE_INOUT;
}

/* Whether its value is drawn for each case. */
static inline bool argument_varies(const Argument *argument)
{
    return argument_is_input(argument) || (argument->role == ROLE_SCALAR && !argument->fixed);
}

/* Whether it must match the reference's. */
static inline bool argument_is_compared(const Argument *argument)
{
    return argument_is_output(argument) && !argument->checked;
}

/* The type, extents and strides of an argument at a valid shape, with no data. */
Tensor argument_layout(const Argument *argument, const Shape *shape);
Domain argument_domain(const Argument *argument, const Shape *shape);

/* Writes the values that it `holds` at a shape, if there are any. */
void argument_hold(const Argument *argument, const Shape *shape, Tensor *values);

#endif
