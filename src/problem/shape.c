#include "problem/shape.h"

#include "base/text.h"
#include "tensor/strides.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { SEARCH_TRIES = 4000, MAX_OFFSET = 1 << 20 };

/* No buffer comes near this, and products of sizes below it cannot overflow. */
#define MAX_ELEMENTS 0x1p40

/* A FLOP in a loop costs the virtual GPU much less than an element that must be made and judged. */
#define FLOPS_PER_ELEMENT 16.0

size_t shape_timed_count(const Problem *problem)
{
    return problem->timed_shapes;
}

Shape shape_timed_at(const Problem *problem, size_t index)
{
    Shape shape = {0};
    for (size_t i = 0; i < problem->axis_names.count; i++) {
        const Axis *axis = &problem->axes[i];
        shape.size[i] = axis->timed_sizes ? axis->timed_sizes[index] : axis->timed;
    }
    return shape;
}

Shape shape_timed(const Problem *problem)
{
    return shape_timed_at(problem, 0);
}

int compare_sizes(const void *left, const void *right)
{
    int64_t first = *(const int64_t *)left;
    int64_t second = *(const int64_t *)right;
    return (first > second) - (first < second);
}

bool shape_equal(const Shape *left, const Shape *right)
{
    return memcmp(left, right, sizeof *left) == 0;
}

bool shape_is_fixed(const Problem *problem)
{
    bool fixed = true;
    for (size_t i = 0; i < problem->axis_names.count; i++) {
        fixed &= problem->axes[i].min == problem->axes[i].max;
    }
    return fixed;
}

void shape_describe(const Problem *problem, const Shape *shape, char *text, size_t size)
{
    text[0] = '\0';
    for (size_t i = 0; i < problem->axis_names.count; i++) {
        text_append(text, size, "%s%s=%" PRId64, i ? " " : "", problem->axis_names.names[i],
                    shape->size[i]);
    }
}

static bool require(bool holds, const Expression *expression, const char *complaint, Error *error)
{
    if (!holds && error) {
        expression_report(expression, complaint, error);
    }
    return holds;
}

static bool extents_are_valid(const Argument *argument, const Shape *shape, int least, Error *error)
{
    Number count = 1;
    for (int i = 0; i < argument->rank; i++) {
        Number extent = expression_value(argument->extent[i], shape);
        count *= extent;
        if (!require(extent >= least, argument->extent[i], "is not a size of 1 or more", error) ||
            !require(count <= MAX_ELEMENTS, argument->extent[i], "makes the buffer too large",
                     error)) {
            return false;
        }
    }
    return true;
}

static bool layout_is_valid(const Argument *argument, const Shape *shape, Error *error)
{
    int least = argument->role == ROLE_IN ? 0 : 1;
    for (int i = 0; i < argument->rank && argument->stride[i]; i++) {
        Number stride = expression_value(argument->stride[i], shape);
        if (!require(stride >= least, argument->stride[i],
                     "is not a stride of 1 or more; an 'in' buffer may also have 0", error) ||
            !require(stride * expression_value(argument->extent[i], shape) <= MAX_ELEMENTS,
                     argument->stride[i], "makes the buffer too large", error)) {
            return false;
        }
    }
    Number offset = argument->offset ? expression_value(argument->offset, shape) : 0;
    if (!require(offset >= 0 && offset <= MAX_OFFSET, argument->offset,
                 "is not an offset from 0 to 1048576", error)) {
        return false;
    }
    if (!argument->stride[0]) {
        return true;
    }
    Tensor layout = argument_layout(argument, shape);
    return require(!strides_overlap(&layout), argument->stride[0],
                   "and the other strides make elements overlap", error);
}

static bool packing_is_valid(const Argument *argument, const Shape *shape, Error *error)
{
    if (argument->rank == 0 || !type_is_packed(argument->type)) {
        return true;
    }
    Tensor layout = argument_layout(argument, shape);
    return require(strides_keep_pairs(&layout), argument->extent[argument->rank - 1],
                   "must be even, as must any strides and offset: a byte holds two elements",
                   error);
}

static bool offsets_are_valid(const Argument *argument, const Shape *shape, Error *error)
{
    Number total = expression_value(argument->parameters[1], shape);
    return require(expression_value(argument->extent[0], shape) >= (total == 0 ? 1 : 2),
                   argument->extent[0], "is too few offsets: there is one more than there are rows",
                   error) &&
           require(total >= 0 && total <= type_info(argument->type)->highest,
                   argument->parameters[1], "does not fit the type of the offsets", error);
}

static bool values_are_valid(const Argument *argument, const Shape *shape, Error *error)
{
    const TypeInfo *info = type_info(argument->type);
    if (argument->fixed) {
        Number value = expression_value(argument->fixed, shape);
        bool fits = value >= info->lowest && value <= info->highest;
        return require(fits || (isinf(value) && type_is_float(argument->type)), argument->fixed,
                       "does not fit the scalar's type", error);
    }
    if (argument->distribution == DISTRIBUTION_OFFSETS) {
        return offsets_are_valid(argument, shape, error);
    }
    Domain domain = argument_domain(argument, shape);
    if (argument->centered && !require(domain.low <= 0 && domain.high >= 0, argument->within[0],
                                       "leaves out 0, so no row can be 'centered'", error)) {
        return false;
    }
    double least = domain.distribution == DISTRIBUTION_UNIFORM ? domain.parameters[0] : 0;
    return (!argument->within[0] || require(domain.low <= domain.high, argument->within[1],
                                            "leaves the range with no value", error)) &&
           (!argument->parameters[0] ||
            (require(isfinite(domain.parameters[0]), argument->parameters[0], "is not finite",
                     error) &&
             require(isfinite(domain.parameters[1]) && domain.parameters[1] >= least,
                     argument->parameters[1], "gives the distribution no finite spread", error)));
}

static bool contents_are_valid(const Argument *argument, const Shape *shape, Error *error)
{
    return layout_is_valid(argument, shape, error) && packing_is_valid(argument, shape, error) &&
           values_are_valid(argument, shape, error);
}

bool shape_meets_constraints(const Problem *problem, const Shape *shape, Error *error)
{
    for (size_t i = 0; i < problem->constraint_count; i++) {
        Number value = expression_value(problem->constraints[i], shape);
        if (!require(fabsl(value) > 0, problem->constraints[i], "does not hold", error)) {
            return false;
        }
    }
    return true;
}

bool shape_is_valid(const Problem *problem, const Shape *shape, Error *error)
{
    for (size_t i = 0; i < problem->axis_names.count; i++) {
        if (shape->size[i] != axis_snap(&problem->axes[i], shape->size[i], false)) {
            return error && error_set(error, ERROR_INPUT, "%" PRId64 " is not a size of axis %s",
                                      shape->size[i], problem->axis_names.names[i]);
        }
    }
    if (!shape_meets_constraints(problem, shape, error)) {
        return false;
    }
    for (size_t i = 0; i < problem->argument_count; i++) {
        if (!extents_are_valid(&problem->arguments[i], shape, 1, error) ||
            !contents_are_valid(&problem->arguments[i], shape, error)) {
            return false;
        }
    }
    return !problem->min_flops || require(isfinite(expression_value(problem->min_flops, shape)),
                                          problem->min_flops, "is not finite", error);
}

bool shape_is_valid_if_empty(const Problem *problem, const Shape *shape)
{
    bool is_valid = shape_meets_constraints(problem, shape, NULL);
    for (size_t i = 0; is_valid && i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        is_valid = extents_are_valid(argument, shape, 0, NULL) &&
                   (!extents_are_valid(argument, shape, 1, NULL) ||
                    contents_are_valid(argument, shape, NULL));
    }
    return is_valid;
}

double shape_elements(const Problem *problem, const Shape *shape)
{
    double elements = 0;
    for (size_t i = 0; i < problem->argument_count; i++) {
        if (argument_is_buffer(&problem->arguments[i])) {
            Tensor layout = argument_layout(&problem->arguments[i], shape);
            elements += (double)MAX(layout.count, strides_span(&layout));
        }
    }
    return elements;
}

double shape_min_flops(const Problem *problem, const Shape *shape)
{
    return problem->min_flops ? fmax(0, (double)expression_value(problem->min_flops, shape)) : 0;
}

double shape_cost(const Problem *problem, const Shape *shape)
{
    double stated = problem->cost ? (double)expression_value(problem->cost, shape) : 0;
    return shape_elements(problem, shape) +
           fmax(stated, shape_min_flops(problem, shape) / FLOPS_PER_ELEMENT);
}

int64_t axis_snap(const Axis *axis, int64_t size, bool upwards)
{
    size = MAX(axis->min, MIN(size, axis->max));
    if (axis->values) {
        size_t above = 0;
        while (axis->values[above] < size) {
            above++;
        }
        return axis->values[above - (!upwards && axis->values[above] > size)];
    }
    return (size + (upwards ? axis->multiple - 1 : 0)) / axis->multiple * axis->multiple;
}

/* A search tries thousands of shapes, and the stated cost rules most out far sooner than the rest.
 */
static bool fits(const Problem *problem, const Shape *shape, double max_cost)
{
    bool is_too_dear = problem->cost && expression_value(problem->cost, shape) > max_cost;
    return !is_too_dear && shape_is_valid(problem, shape, NULL) &&
           shape_cost(problem, shape) <= max_cost;
}

/* With little room above the least shape, a long step must not be the first to lose its repeats. */
static double length_of(const Problem *problem, const Shape *shape, int axis)
{
    double step = problem->case_share > 0 ? (double)problem->axes[axis].multiple : 1;
    return (double)shape->size[axis] / step;
}

/* False when every axis that may change is at its minimum. */
static bool halve_largest(const Problem *problem, Shape *shape, int kept)
{
    int largest = NO_AXIS;
    for (int i = 0; i < (int)problem->axis_names.count; i++) {
        if (i != kept && shape->size[i] > problem->axes[i].min &&
            (largest == NO_AXIS ||
             length_of(problem, shape, i) > length_of(problem, shape, largest))) {
            largest = i;
        }
    }
    if (largest != NO_AXIS) {
        shape->size[largest] = axis_snap(&problem->axes[largest], shape->size[largest] / 2, false);
    }
    return largest != NO_AXIS;
}

/* Constraints mostly relate one axis to another, so many guesses copy or scale a neighbour. */
static int64_t guess_size(const Problem *problem, const Shape *shape, size_t axis, Random *random)
{
    const Axis *range = &problem->axes[axis];
    int64_t other = shape->size[random_below(random, problem->axis_names.count)];
    int64_t factor = random_between(random, 1, 8);
    int64_t power = (int64_t)1 << random_between(random, 1, 7);
    switch (random_below(random, 8)) {
    case 0: return other;
    case 1: return other * factor;
    case 2: return other / factor;
    case 3: return other + factor - 4;
    case 4: return roundup(shape->size[axis], power);
    case 5: return range->timed;
    default: return random_log_between(random, range->min, range->max);
    }
}

static bool search(const Problem *problem, Shape *shape, int kept, double max_cost, Random *random)
{
    size_t count = problem->axis_names.count;
    for (int attempt = 0; count > 0 && attempt < SEARCH_TRIES; attempt++) {
        Shape guess = *shape;
        /* Early attempts change little. */
        for (int changes = 0; changes <= attempt * 4 * (int)count / SEARCH_TRIES; changes++) {
            size_t axis = random_below(random, count);
            if ((int)axis != kept) {
                int64_t size = guess_size(problem, &guess, axis, random);
                guess.size[axis] = axis_snap(&problem->axes[axis], size, false);
            }
        }
        if (fits(problem, &guess, max_cost)) {
            *shape = guess;
            return true;
        }
    }
    return false;
}

bool shape_fit(const Problem *problem, Shape *shape, int kept, double max_cost, Random *random)
{
    for (size_t i = 0; i < problem->axis_names.count; i++) {
        shape->size[i] = axis_snap(&problem->axes[i], shape->size[i], false);
    }
    Shape halved = *shape;
    do {
        if (fits(problem, &halved, max_cost)) {
            *shape = halved;
            return true;
        }
    } while (halve_largest(problem, &halved, kept));
    return search(problem, shape, kept, max_cost, random);
}
