/* The list of elements that exceed the cheapest form of the bound. */
#include "oracle/bound.h"
#include "oracle/rule.h"

#include <math.h>
#include <stdlib.h>

static bool add_suspect(Suspects *suspects, Suspect suspect, Error *error)
{
    if (suspects->count == suspects->capacity) {
        size_t capacity = MAX(256, 2 * suspects->capacity);
        Suspect *items = realloc(suspects->items, capacity * sizeof *items);
        if (!items) {
            return error_set(error, ERROR_RESOURCES, "out of memory while comparing outputs");
        }
        suspects->items = items;
        suspects->capacity = capacity;
    }
    suspects->items[suspects->count++] = suspect;
    return true;
}

static bool gather_integers(Suspects *suspects, uint32_t argument, const Tensor *left,
                            const Tensor *right, Error *error)
{
    bool added = true;
    for (size_t i = tensor_next_difference(left, right, 0); added && i < left->count;
         i = tensor_next_difference(left, right, i + 1)) {
        added = add_suspect(suspects,
                            (Suspect){.index = i, .error = INFINITY, .argument = argument}, error);
    }
    return added;
}

/* NaN and infinities match only themselves, but a value may round to infinity from near it. */
static double distance(double actual, double expected, const TypeInfo *type)
{
    if (actual == expected || (isnan(actual) && isnan(expected))) {
        return 0;
    }
    double highest = (double)type->highest;
    double gap = fabs((isinf(actual) ? copysign(highest, actual) : actual) - expected);
    return isfinite(gap) && (!isinf(actual) || gap < highest / 2) ? gap : INFINITY;
}

bool suspects_gather(Suspects *suspects, const Problem *problem, size_t argument,
                     const Tensor *left, const Tensor *right, double scale, Error *error)
{
    if (!type_is_float(right->type)) {
        return gather_integers(suspects, (uint32_t)argument, left, right, error);
    }
    const Tolerance *tolerance = &problem->tolerance;
    Rule rule = tolerance->given
                    ? (Rule){.last_place = tolerance->relative, .floor = tolerance->absolute}
                    : rule_make(problem, argument, 1, false);
    double actual[TENSOR_CHUNK];
    double expected[TENSOR_CHUNK];
    for (size_t start = 0; start < right->count; start += TENSOR_CHUNK) {
        size_t count = tensor_read_chunk(left, start, actual);
        tensor_read_chunk(right, start, expected);
        for (size_t i = 0; i < count; i++) {
            double bound = rule_apply(&rule, expected[i], 0);
            if (fabs(actual[i] - expected[i]) * scale <= bound && bound < INFINITY) {
                continue;
            }
            Suspect suspect = {.index = start + i,
                               .error =
                                   scale * distance(actual[i], expected[i], type_info(right->type)),
                               .expected = expected[i],
                               .bound = isfinite(bound) ? bound : 0,
                               .argument = (uint32_t)argument};
            suspect.derived = tolerance->given ? 0 : suspect.bound;
            if (suspect.error > suspect.bound && !add_suspect(suspects, suspect, error)) {
                return false;
            }
        }
    }
    return true;
}

void suspects_drop_unstable(Suspects *suspects)
{
    size_t kept = 0;
    for (size_t i = 0; i < suspects->count; i++) {
        if (!suspects->items[i].unstable) {
            suspects->items[kept++] = suspects->items[i];
        }
    }
    suspects->unjudged += suspects->count - kept;
    suspects->count = kept;
}

const Suspect *suspects_worst(const Suspects *suspects)
{
    const Suspect *worst = suspects->items;
    for (size_t i = 1; i < suspects->count; i++) {
        const Suspect *suspect = &suspects->items[i];
        worst = suspect->error > worst->error ? suspect : worst;
    }
    return worst;
}

double suspects_excess(const Suspects *suspects)
{
    double most = 0;
    for (size_t i = 0; i < suspects->count; i++) {
        most = fmax(most, suspects->items[i].error / suspects->items[i].derived);
    }
    return most;
}

void suspects_free(Suspects *suspects)
{
    free(suspects->items);
    *suspects = (Suspects){0};
}
