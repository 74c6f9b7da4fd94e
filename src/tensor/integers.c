#include "tensor/integers.h"

#include <math.h>

enum { MEAN_RUN = 40 };

/* Values are drawn as distances from the domain's low end, which always fit 64 bits. */
typedef struct {
    const Domain *domain;
    Random *random;
    uint64_t span;
    uint64_t favourites[3];
    size_t count;
} Drawer;

static uint64_t any_distance(Random *random, uint64_t span)
{
    return span == UINT64_MAX ? random_bits(random) : random_below(random, span + 1);
}

static uint64_t distance_of(const Domain *domain, Number value)
{
    return (uint64_t)(fminl(fmaxl(value, domain->low), domain->high) - domain->low);
}

static uint64_t typical_distance(const Drawer *drawer)
{
    const double *parameters = drawer->domain->parameters;
    if (drawer->domain->distribution == DISTRIBUTION_NORMAL) {
        double value = parameters[0] + parameters[1] * random_normal(drawer->random);
        return distance_of(drawer->domain, rint(value));
    }
    uint64_t first = distance_of(drawer->domain, ceil(parameters[0]));
    uint64_t last = distance_of(drawer->domain, floor(parameters[1]));
    return first + any_distance(drawer->random, MAX(first, last) - first);
}

static uint64_t draw_distance(Drawer *drawer, IntegerFamily family, size_t index)
{
    Random *random = drawer->random;
    uint64_t span = drawer->span;
    uint64_t any = any_distance(random, span);
    uint64_t rising = (uint64_t)((__uint128_t)span * index / MAX(drawer->count - 1, 1));
    switch (family) {
    case INTEGERS_TYPICAL: return typical_distance(drawer);
    case INTEGERS_LOW_END: return any_distance(random, MIN(span, 3));
    case INTEGERS_HIGH_END: return span - any_distance(random, MIN(span, 3));
    case INTEGERS_ENDS: return random_bits(random) & 1 ? span : 0;
    case INTEGERS_ONE_VALUE: return drawer->favourites[0];
    case INTEGERS_FEW_VALUES: return drawer->favourites[random_below(random, 3)];
    case INTEGERS_SKEWED: return random_below(random, 4) ? drawer->favourites[0] : any;
    case INTEGERS_RUNS:
        drawer->favourites[0] = random_below(random, MEAN_RUN) ? drawer->favourites[0] : any;
        return drawer->favourites[0];
    case INTEGERS_ZERO: return distance_of(drawer->domain, 0);
    case INTEGERS_RISING: return rising;
    case INTEGERS_FALLING: return span - rising;
    default: return any;
    }
}

static uint64_t distance_at_seam(const IntegerDraw *draw, size_t index, uint64_t span)
{
    return any_distance(&(Random){random_mix(draw->tensor.state + index)}, span);
}

void generate_integers(const IntegerDraw *draw, size_t start, Tensor *chunk, Random *random)
{
    const Domain *domain = draw->domain;
    Drawer drawer = {domain, random, distance_of(domain, domain->high), {0}, draw->count};
    Random tensor = draw->tensor;
    for (size_t i = 0; i < COUNT_OF(drawer.favourites); i++) {
        drawer.favourites[i] = any_distance(&tensor, drawer.span);
    }
    /* A run crosses into the next chunk, where segmented kernels carry, by a value that both know.
     */
    size_t last_run = SIZE_MAX;
    if (draw->family == INTEGERS_RUNS) {
        drawer.favourites[0] = distance_at_seam(draw, start, drawer.span);
        last_run = TENSOR_CHUNK - 1 - random_below(random, MEAN_RUN);
    }
    for (size_t i = 0; i < chunk->count; i++) {
        if (i == last_run) {
            drawer.favourites[0] = distance_at_seam(draw, start + TENSOR_CHUNK, drawer.span);
        }
        tensor_set(chunk, i, domain->low + draw_distance(&drawer, draw->family, start + i));
    }
}

Number integer_other_than(Number old, const Domain *domain, Random *random)
{
    uint64_t span = distance_of(domain, domain->high);
    if (span == 0) {
        return old;
    }
    uint64_t distance = any_distance(random, span - 1);
    return domain->low + distance + (distance >= distance_of(domain, old));
}
