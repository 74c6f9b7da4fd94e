/* Making a failing case smaller, and then its values simpler. */
#include "judge/counterexample/counterexample.h"

#include <math.h>

/* Frees the trial, or makes it the best if it fails. */
static bool adopt_if_failing(Lab *lab, Trial *trial, bool made)
{
    bool fails = made && lab_try(lab, trial) == TRIED_FAILS;
    trial_free(fails ? &lab->best : trial);
    lab->best = fails ? *trial : lab->best;
    return fails;
}

/* Constraints may carry other axes along, so long as none grows. */
static bool adopt_shape(Lab *lab, Shape shape, int kept, Resize how)
{
    const Problem *problem = lab->judge->problem;
    const Shape *best = &lab->best.shape;
    bool smaller = shape_fit(problem, &shape, kept, shape_cost(problem, best), &lab->random) &&
                   !shape_equal(&shape, best);
    for (size_t i = 0; i < problem->axis_names.count; i++) {
        smaller &= shape.size[i] <= best->size[i];
    }
    Trial trial = {0};
    return smaller &&
           adopt_if_failing(lab, &trial, lab_resize(lab, &trial, &lab->best, &shape, how));
}

/* 1, 2, 3, 4, 5, 8, 9, 16, 17...: faults begin at a tile's size or just past it. */
static int64_t next_rung(int64_t size)
{
    return powerof2(size) ? size + 1 : 2 * (size - 1);
}

/* Most faults show with every axis small, and finding that first makes the rest cheap. */
static void shrink_all_axes(Lab *lab)
{
    enum { LARGEST_CORNER = 129 };
    const Problem *problem = lab->judge->problem;
    for (int64_t size = 1; size <= LARGEST_CORNER; size = MAX(3, 2 * size - 1)) {
        Shape shape = lab->best.shape;
        for (size_t i = 0; i < problem->axis_names.count; i++) {
            shape.size[i] = MIN(shape.size[i], axis_snap(&problem->axes[i], size, true));
        }
        if (adopt_shape(lab, shape, NO_AXIS, RESIZE_KEEP_START)) {
            return;
        }
    }
}

static bool adopt_size(Lab *lab, int axis, int64_t size, Resize how)
{
    Shape shape = lab->best.shape;
    shape.size[axis] = size;
    return adopt_shape(lab, shape, axis, how);
}

/* Up the rungs to the first that fails, then by halves between it and the one below. */
static void shrink_axis(Lab *lab, int axis, Resize how)
{
    const Axis *range = &lab->judge->problem->axes[axis];
    const int64_t *failing = &lab->best.shape.size[axis];
    int64_t passing = range->min - 1;
    for (int64_t rung = 1; axis_snap(range, rung, true) < *failing; rung = next_rung(rung)) {
        int64_t size = axis_snap(range, rung, true);
        passing = size <= passing || adopt_size(lab, axis, size, how) ? passing : size;
    }
    for (;;) {
        int64_t size = axis_snap(range, (passing + *failing) / 2, false);
        if (size <= passing || size >= *failing) {
            return;
        }
        passing = adopt_size(lab, axis, size, how) ? passing : size;
    }
}

/* One odd value is first moved to the end of its buffer, and then all before it is cut off. */
void shrink_shape(Lab *lab)
{
    shrink_all_axes(lab);
    for (Resize how = 0; how < RESIZE_COUNT; how++) {
        for (int axis = 0; axis < (int)lab->judge->problem->axis_names.count; axis++) {
            shrink_axis(lab, axis, how);
        }
    }
}

static Number zero(Number value)
{
    (void)value;
    return 0;
}

static Number one(Number value)
{
    return zero(value) + 1;
}

static Number whole(Number value)
{
    return rintl(value) + 0; /* never minus zero */
}

static Number two_digits(Number value)
{
    Number unit = isnormal(value) ? powl(10, floorl(log10l(fabsl(value))) - 1) : 1;
    return rintl(value / unit) * unit;
}

static bool adopt_simpler(Lab *lab, size_t input, Number (*simplify)(Number), size_t first,
                          size_t end)
{
    Trial trial = {0};
    if (lab->effort <= 0 || !trial_copy(&trial, &lab->best, &(Error){0})) {
        return adopt_if_failing(lab, &trial, false);
    }
    Tensor *tensor = trial_edit(&trial, input);
    const Domain *domain = &trial.domains[input];
    for (size_t i = first; i < end; i++) {
        Number simple = simplify(tensor_get(tensor, i));
        if (simple >= domain->low && simple <= domain->high) {
            tensor_set(tensor, i, simple);
        }
    }
    trial.coherent = true; /* equal terms err alike */
    return adopt_if_failing(lab, &trial,
                            tensor_count_differences(tensor, &lab->best.inputs.of[input]) > 0);
}

/* Leaves one half's values while the other's can be zeros. */
static void isolate_elements(Lab *lab, size_t input)
{
    size_t first = 0;
    size_t end = lab->best.inputs.of[input].count;
    while (end - first > 1) {
        size_t middle = first + (end - first) / 2;
        if (adopt_simpler(lab, input, zero, middle, end)) {
            end = middle;
        } else if (adopt_simpler(lab, input, zero, first, middle)) {
            first = middle;
        } else {
            return;
        }
    }
}

static void simplify_input(Lab *lab, size_t input)
{
    size_t count = lab->best.inputs.of[input].count;
    if (adopt_simpler(lab, input, zero, 0, count) || adopt_simpler(lab, input, one, 0, count)) {
        return;
    }
    isolate_elements(lab, input);
    if (type_is_float(lab->best.inputs.of[input].type) &&
        !adopt_simpler(lab, input, whole, 0, count)) {
        adopt_simpler(lab, input, two_digits, 0, count);
    }
}

/* A scalar is left alone, since only its distribution is known to be safe for it. */
void shrink_values(Lab *lab)
{
    const Problem *problem = lab->judge->problem;
    for (size_t i = 0; i < problem->argument_count; i++) {
        if (argument_is_input(&problem->arguments[i]) &&
            problem_tries_input(problem, &lab->random)) {
            simplify_input(lab, i);
        }
    }
}
