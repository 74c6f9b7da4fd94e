/* edges: the sizes at which tiles, vectors and grids run out, and those that the code names. */
#include "base/text.h"
#include "judge/checks/checks.h"
#include "judge/contracts/contracts.h"
#include "judge/sweep/sweep.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SIZES = 160, DENSE_SIZES = 1 << 13 };

static bool is_prime(int64_t number)
{
    for (int64_t divisor = 2; divisor * divisor <= number; divisor++) {
        if (number % divisor == 0) {
            return false;
        }
    }
    return number > 1;
}

static int64_t prime_below(int64_t number)
{
    while (number > 2 && !is_prime(number)) {
        number--;
    }
    return number;
}

/* In rising order, with repeats. Large sizes are dear, so there only the one past each power is
 * tried. */
static size_t edge_sizes(Judge *judge, const Axis *axis, int64_t sizes[MAX_SIZES])
{
    if (axis->values) {
        memcpy(sizes, axis->values, axis->value_count * sizeof *sizes);
        return axis->value_count;
    }
    size_t count = 0;
    sizes[count++] = axis->min;
    sizes[count++] = axis->min + axis->multiple;
    sizes[count++] = axis->max;
    for (int64_t power = 2; power <= axis->max; power *= 2) {
        sizes[count++] = power + axis->multiple;
        if (power <= DENSE_SIZES) {
            sizes[count++] = power - axis->multiple;
            sizes[count++] = power;
            sizes[count++] =
                axis->multiple * prime_below(random_between(&judge->random, power, 2 * power));
        }
    }
    for (size_t i = 0; i < count; i++) {
        sizes[i] = axis_snap(axis, sizes[i], false);
    }
    qsort(sizes, count, sizeof *sizes, compare_sizes);
    return count;
}

static bool try_axis(Judge *judge, int axis)
{
    int64_t sizes[MAX_SIZES];
    size_t count = edge_sizes(judge, &judge->problem->axes[axis], sizes);
    for (size_t i = 0; i < count && sizes[0] < sizes[count - 1]; i++) {
        Shape shape;
        if ((i > 0 && sizes[i] == sizes[i - 1]) || !plan_along(judge, axis, sizes[i], &shape)) {
            continue;
        }
        if (!judge_spare_case(judge, &shape, FAMILY_SIGNED, ALL_INPUTS)) {
            return false;
        }
        if (shape.size[axis] < sizes[i]) {
            break; /* it had to be shrunk, and so would the rest */
        }
    }
    return true;
}

/* Every axis at an edge at once. */
static bool try_corner(Judge *judge, int64_t size)
{
    Shape shape = {0};
    for (size_t i = 0; i < judge->problem->axis_names.count; i++) {
        shape.size[i] = axis_snap(&judge->problem->axes[i], size, true);
    }
    return !plan_fit(judge, &shape, NO_AXIS, COST_REPEATED) ||
           judge_spare_case(judge, &shape, FAMILY_SIGNED, ALL_INPUTS);
}

/* One axis at its least, and the others as they are timed. */
static bool try_flattened(Judge *judge, int axis)
{
    Shape shape = judge->repeated;
    shape.size[axis] = judge->problem->axes[axis].min;
    return !plan_fit(judge, &shape, axis, COST_REPEATED) ||
           judge_spare_case(judge, &shape, FAMILY_SIGNED, ALL_INPUTS);
}

/* Views belong to `memory`, unless that is to be skipped. */
static bool try_contracts(Judge *judge, Remark *remark)
{
    Remark views = {0};
    bool passed =
        contract_empty_tensors(judge, remark) && (judge->observer || contract_views(judge, &views));
    text_append(remark->text, sizeof remark->text, "%s", views.text);
    return passed;
}

void check_edges(Judge *judge)
{
    /* The most telling comes first: a thinned check runs its cases until it has judged one. */
    static const int64_t corners[] = {129, 1, 2, 3, 15, 17, 31, 33, 63, 65, 127};
    Remark remark = {0};
    if (shape_is_fixed(judge->problem)) {
        if (judge_case(judge, &judge->timed, FAMILY_SIGNED, ALL_INPUTS) && sweep_paths(judge) &&
            try_contracts(judge, &remark)) {
            judge_pass(judge, "the problem has one shape%s", remark.text);
            sweep_add_remarks(judge);
        }
        return;
    }
    bool passed = true;
    for (size_t i = 0; passed && i < COUNT_OF(corners); i++) {
        passed = try_corner(judge, corners[i]);
    }
    for (int axis = 0; passed && axis < (int)judge->problem->axis_names.count; axis++) {
        passed = try_flattened(judge, axis);
        for (int round = 0; passed && round < sweep_effort(judge); round++) {
            passed = try_axis(judge, axis);
        }
    }
    if (passed && judge_current(judge)->cases == 0) {
        passed = judge_spare_case(judge, &judge->timed, FAMILY_SIGNED, ALL_INPUTS);
    }
    if (passed && sweep_sizes(judge) && sweep_paths(judge) && !judge->stopped &&
        try_contracts(judge, &remark)) {
        judge_pass(judge,
                   "primes, around powers of two, the least and %s sizes, and the code's own%s",
                   judge->result->shrunk_shapes ? "largest affordable" : "greatest", remark.text);
        sweep_add_remarks(judge);
    }
}
