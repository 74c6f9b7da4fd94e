/* Constants as counts of elements, of bytes and of blocks, which are products of axes. */
#include "judge/sweep/state.h"

#include <math.h>

enum { MAX_SETS = 24, MAX_BLOCK_SIZES = 12, SPLIT_TRIES = 32, LEAST_BYTES = 1024, MANY = 64 };

#define BUDGET_ELEMENTS 1200.0
#define BUDGET_SCALED 800.0

typedef uint32_t AxisSet; /* a bit for each */

typedef struct {
    AxisSet sets[MAX_SETS];
    size_t set_count;
    int64_t block_sizes[MAX_BLOCK_SIZES];
    size_t block_size_count;
} Ways;

static void add_set(Ways *ways, AxisSet set)
{
    for (size_t i = 0; i < ways->set_count; i++) {
        set = ways->sets[i] == set ? 0 : set;
    }
    if (set && ways->set_count < MAX_SETS) {
        ways->sets[ways->set_count++] = set;
    }
}

static AxisSet axes_of(const Problem *problem, const Argument *argument)
{
    AxisSet set = 0;
    Shape timed = shape_timed(problem);
    for (size_t axis = 0; axis < problem->axis_names.count; axis++) {
        Shape doubled = timed;
        doubled.size[axis] *= 2;
        for (int i = 0; i < argument->rank; i++) {
            const Expression *extent = argument->extent[i];
            bool depends = expression_value(extent, &timed) != expression_value(extent, &doubled);
            set |= (AxisSet)depends << axis;
        }
    }
    return set;
}

static void add_block_size(Ways *ways, int64_t size)
{
    for (size_t i = 0; i < ways->block_size_count; i++) {
        size = ways->block_sizes[i] == size ? 0 : size;
    }
    if (size && ways->block_size_count < MAX_BLOCK_SIZES) {
        ways->block_sizes[ways->block_size_count++] = size;
    }
}

static Ways find_ways(const Problem *problem, const Sweep *sweep)
{
    Ways ways = {0};
    size_t axes = problem->axis_names.count;
    for (size_t i = 0; i < problem->argument_count; i++) {
        add_set(&ways, axes_of(problem, &problem->arguments[i]));
    }
    add_set(&ways, (1U << axes) - 1);
    for (size_t i = 0; i < axes * axes; i++) {
        add_set(&ways, 1U << i % axes | 1U << (i % axes + i / axes) % axes);
    }
    for (size_t i = 0; i < sweep->clue_count; i++) {
        const Term *term = &sweep->clues[i].term;
        int64_t size = term->value >= 2 && term->value <= 8192 ? (int64_t)term->value : 0;
        if (!term->compiled && !term->is_float && (size % 32 == 0 || !(size & (size - 1)))) {
            add_block_size(&ways, size);
            add_block_size(&ways, size >= MANY ? 4 * size : 0); /* a vector for each thread */
        }
    }
    return ways;
}

/* One that the axis allows, and if `proper` neither 1 nor the number itself. 0 if there is none. */
static int64_t draw_divisor(Random *random, const Axis *axis, int64_t number, bool proper)
{
    int64_t chosen = 0;
    uint64_t seen = 0;
    for (int64_t low = 1 + proper; low * low <= number; low++) {
        for (int high = 0; high < 2 && number % low == 0; high++) {
            int64_t divisor = high ? number / low : low;
            if (axis_snap(axis, divisor, false) == divisor && random_below(random, ++seen) == 0) {
                chosen = divisor;
            }
        }
    }
    return chosen;
}

/* Pins whose product is `count`; or, for a `side` of 1 or -1, a little more or less. */
static bool split(Judge *judge, AxisSet set, int64_t count, int side, bool proper, Shape *pins)
{
    *pins = (Shape){0};
    for (; set & (set - 1); set &= set - 1) {
        const Axis *axis = &judge->problem->axes[__builtin_ctz(set)];
        int64_t size = side ? axis_snap(axis, random_log_between(&judge->random, 1, count), false)
                            : draw_divisor(&judge->random, axis, count, proper);
        if (!size || size > count) {
            return false;
        }
        pins->size[__builtin_ctz(set)] = size;
        count = (count + (side > 0 ? size - 1 : 0)) / size;
    }
    int64_t last = axis_snap(&judge->problem->axes[__builtin_ctz(set)], count, side > 0);
    pins->size[__builtin_ctz(set)] = last;
    return last == count || (side * (last - count) > 0 && last < 2 * count);
}

static bool count_was_tried(const Sweep *sweep, AxisSet set, double low, double high)
{
    for (size_t i = 0; i < sweep->tried_count; i++) {
        double count = 1;
        for (AxisSet rest = set; rest; rest &= rest - 1) {
            count *= (double)sweep->tried[i].size[__builtin_ctz(rest)];
        }
        if (count >= low && count <= high) {
            return true;
        }
    }
    return false;
}

/* Any shape that has been run with a count up to `slack` higher will do. */
static bool try_count(Stage *stage, AxisSet set, Number count, int side, Number slack)
{
    if (count < 1 || count > COST_LARGEST ||
        count_was_tried(stage->sweep, set, (double)count, (double)(count + slack))) {
        return true;
    }
    size_t tried = stage->sweep->tried_count;
    for (int attempt = 0; attempt < SPLIT_TRIES && stage->sweep->tried_count == tried; attempt++) {
        Shape pins;
        int leeway = attempt < SPLIT_TRIES / 2 ? 0 : side;
        if (split(stage->judge, set, (int64_t)count, leeway, attempt < SPLIT_TRIES / 4, &pins)) {
            if (!stage_has_budget(stage)) {
                break;
            }
            if (!pins_try(stage, &pins)) {
                return false;
            }
        }
        if (!(set & (set - 1)) && (!side || leeway)) {
            break; /* one axis has one way */
        }
    }
    return true;
}

/* With the constant counting units of `scale` elements. */
static bool try_scaled(Stage *stage, AxisSet set, const Clue *clue, Number scale)
{
    Number count = clue->term.value * scale;
    Number step = fmaxl(scale, 1);
    if (clue->term.use == USE_EQUAL) {
        return count != floorl(count) || try_count(stage, set, count, 0, 0);
    }
    count = floorl(count);
    if (!clue->distinctive) {
        return count > COST_MEDIUM || try_count(stage, set, count + step, 1, count / 2);
    }
    return try_count(stage, set, count + step, 1, scale > 1 ? count / 2 : 0) &&
           (scale > 1 ||
            (try_count(stage, set, count, 0, 0) && try_count(stage, set, count - 1, -1, 0)));
}

static bool try_elements(Stage *stage, const Ways *ways, AxisSet set, const Clue *clue)
{
    (void)ways;
    const Term *term = &clue->term;
    if (!(set & (set - 1))) {
        return true;
    }
    if (term->modulus) {
        Number count = term->value + (Number)term->modulus * MAX(1, MANY * MANY / term->modulus);
        return !clue->distinctive || (try_count(stage, set, count, 0, 0) &&
                                      try_count(stage, set, count + term->modulus, 0, 0));
    }
    return (term->value <= MANY && !clue->distinctive) || try_scaled(stage, set, clue, 1);
}

static bool try_bytes_and_blocks(Stage *stage, const Ways *ways, AxisSet set, const Clue *clue)
{
    const Problem *problem = stage->judge->problem;
    const Term *term = &clue->term;
    if (term->modulus || (term->use != USE_EQUAL && !clue->distinctive)) {
        return true;
    }
    size_t sizes = 0; /* powers of two, so each has a bit */
    for (size_t i = 0; term->value >= LEAST_BYTES && i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        sizes |= argument->rank > 0 ? type_info(argument->type)->size : 0;
    }
    bool passed = true;
    for (size_t size = 2; passed && size <= sizes; size *= 2) {
        passed = !(sizes & size) || try_scaled(stage, set, clue, 1 / (Number)size);
    }
    /* Each axis's greatest size is beyond any threshold on blocks, so those need no more. */
    bool counts_blocks = term->use == USE_EQUAL && (clue->distinctive || term->value > MANY);
    for (size_t i = 0; passed && counts_blocks && i < ways->block_size_count; i++) {
        passed = try_scaled(stage, set, clue, (Number)ways->block_sizes[i]);
    }
    return passed;
}

static bool run_stage(Stage stage, bool (*attempt)(Stage *, const Ways *, AxisSet, const Clue *))
{
    Ways ways = find_ways(stage.judge->problem, stage.sweep);
    for (size_t i = 0; i < stage.sweep->clue_count; i++) {
        const Clue *clue = stage.clues[0] = &stage.sweep->clues[i];
        for (size_t set = 0;
             clue->term.use != USE_PLAIN && !clue->term.is_float && set < ways.set_count; set++) {
            if (!attempt(&stage, &ways, ways.sets[set], clue)) {
                return false;
            }
        }
    }
    return true;
}

bool sweep_products(Judge *judge)
{
    return run_stage(stage_begin(judge, BUDGET_ELEMENTS, true), try_elements) &&
           run_stage(stage_begin(judge, BUDGET_SCALED, true), try_bytes_and_blocks);
}
