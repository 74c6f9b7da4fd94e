/* The sizes that a tile may have along one axis. */
#include "judge/scale/scale.h"

enum {
    PERIOD_TRIES = 6,
    LARGEST_FACTOR = 64, /* that a constraint is expected to ask of a size */
    LARGEST_DIVISOR = 4096,
};

int64_t odd_prime_from(int64_t number)
{
    int64_t prime = MAX(number, 3) | 1;
    for (int64_t divisor = 3; divisor * divisor <= prime; divisor += 2) {
        if (prime % divisor == 0) {
            prime += 2;
            divisor = 1;
        }
    }
    return prime;
}

bool size_set(const Problem *problem, Shape *shape, int axis, int64_t size)
{
    Shape changed = *shape;
    changed.size[axis] = size;
    bool is_valid = shape_is_valid(problem, &changed, NULL);
    *shape = is_valid ? changed : *shape;
    return is_valid;
}

bool size_set_period(const Problem *problem, Shape *shape, int axis, int64_t from, int64_t limit)
{
    const Axis *range = &problem->axes[axis];
    if (range->values || from == 1) {
        return range->min < limit && size_set(problem, shape, axis, range->min);
    }
    for (int64_t step = range->multiple; step <= LARGEST_FACTOR * range->multiple; step *= 2) {
        int64_t prime = odd_prime_from(howmany(MAX(from, range->min), step));
        for (int i = 0; i < PERIOD_TRIES && prime * step < limit; i++) {
            if (size_set(problem, shape, axis, prime * step)) {
                return true;
            }
            prime = odd_prime_from(prime + 1);
        }
    }
    return false;
}

bool size_set_ragged(const Problem *problem, Shape *shape, int axis)
{
    const Axis *range = &problem->axes[axis];
    int64_t period = shape->size[axis];
    int64_t size = 2 * period;
    for (int i = 0; i < LARGEST_FACTOR && size < range->max; i++) {
        size = axis_snap(range, size + 1, true);
        if ((size % period != 0 || period == 1) && size_set(problem, shape, axis, size)) {
            return true;
        }
    }
    return range->max > period && range->max % period != 0 &&
           size_set(problem, shape, axis, range->max);
}

bool size_divide(const Problem *problem, Shape *shape, int axis)
{
    int64_t size = shape->size[axis];
    for (int64_t divisor = 2; divisor <= MIN(size / 2, LARGEST_DIVISOR); divisor++) {
        if (size % divisor == 0 && size_set(problem, shape, axis, size / divisor)) {
            return true;
        }
    }
    return false;
}
