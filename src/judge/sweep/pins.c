/* From the sizes that a constant asks for to a case that can be run. */
#include "judge/sweep/state.h"

#include <math.h>

enum { COMPLETION_TRIES = 48, SMALL_SIZE = 5, RESIDUE_TRIES = 4096, MOST_SAMPLED_SHAPES = 9 };

/* So that a flood of shapes that turn out not to exist ends too. */
#define PRICE_OF_PLANNING 0.1

Stage stage_begin(Judge *judge, double budget, bool essential)
{
    return (Stage){.judge = judge,
                   .sweep = sweep_with_clues(judge),
                   .budget = budget * sweep_effort(judge),
                   .essential = essential};
}

static void mark_untried(const Stage *stage)
{
    for (size_t i = 0; i < COUNT_OF(stage->clues) && stage->clues[i]; i++) {
        stage->clues[i]->untried = true;
        stage->clues[i]->untried_compared |= stage->essential;
    }
}

bool stage_has_budget(Stage *stage)
{
    if (stage->budget <= 0) {
        mark_untried(stage);
    }
    return stage->budget > 0;
}

static int64_t size_with_residue(const Axis *axis, int64_t modulus, int64_t residue, int64_t from)
{
    from = MAX(from, axis->min);
    int64_t size = from + ((residue - from) % modulus + modulus) % modulus;
    for (int i = 0; i < RESIDUE_TRIES && size <= axis->max; i++, size += modulus) {
        if (axis_snap(axis, size, false) == size) {
            return size;
        }
    }
    return 0;
}

int64_t pins_size(const Axis *axis, const Term *term, int side, int64_t from)
{
    if (term->is_float || term->value < 0 || term->value > (Number)axis->max + 1) {
        return 0;
    }
    int64_t wanted = (int64_t)term->value + side;
    if (term->modulus) {
        return size_with_residue(axis, term->modulus, wanted, from);
    }
    int64_t size = axis_snap(axis, wanted, side > 0);
    return size == wanted || side * (size - wanted) > 0 ? size : 0;
}

static bool has_pins(const Shape *shape, const Shape *pins)
{
    for (size_t i = 0; i < MAX_AXES; i++) {
        if (pins->size[i] && pins->size[i] != shape->size[i]) {
            return false;
        }
    }
    return true;
}

/* Later attempts range further, for constraints that tie a free axis to a pinned one. */
static int64_t draw_free_size(Judge *judge, const Axis *axis, int64_t high, int64_t pinned,
                              int attempt)
{
    Random *random = &judge->random;
    int64_t size = pinned;
    if (attempt < COMPLETION_TRIES / 4) {
        size = random_between(random, MAX(2, high / 4), high);
    } else if (attempt % 3 == 1) {
        size = axis->min;
    } else if (attempt % 3 == 2) {
        size = random_log_between(random, axis->min, axis->max);
    }
    return axis_snap(axis, size, true);
}

static int longest_pin(const Shape *pins)
{
    int longest = 0;
    for (int i = 0; i < MAX_AXES; i++) {
        longest = pins->size[i] > pins->size[longest] ? i : longest;
    }
    return longest;
}

/* After a failure, `shape` is the last that was tried. */
static bool draw_valid(Judge *judge, const Shape *pins, int64_t high, double max_cost, Shape *shape)
{
    const Problem *problem = judge->problem;
    int64_t pinned = pins->size[longest_pin(pins)];
    for (int attempt = 0; attempt < COMPLETION_TRIES; attempt++) {
        *shape = *pins;
        for (size_t i = 0; i < problem->axis_names.count; i++) {
            if (!pins->size[i]) {
                shape->size[i] = draw_free_size(judge, &problem->axes[i], high, pinned, attempt);
            }
        }
        if (shape_is_valid(problem, shape, NULL) && shape_cost(problem, shape) <= max_cost) {
            return true;
        }
    }
    return false;
}

bool pins_complete(Judge *judge, const Shape *pins, int64_t high, Shape *shape)
{
    double max_cost = high > SMALL_SIZE ? COST_REPEATED : COST_LARGEST;
    draw_valid(judge, pins, high, max_cost, shape);
    return plan_fit(judge, shape, longest_pin(pins), max_cost) && has_pins(shape, pins);
}

static bool was_tried(const Sweep *sweep, const Shape *pins)
{
    for (size_t i = sweep->tried_count; i-- > 0;) {
        if (has_pins(&sweep->tried[i], pins)) {
            return true;
        }
    }
    return false;
}

/* If a shape has these pins and is only too large, it is sampled later, or else named as untried.
 */
static void leave_to_scale(Stage *stage, const Shape *pins)
{
    Judge *judge = stage->judge;
    Shape shape;
    if (!stage->essential || !draw_valid(judge, pins, SMALL_SIZE, INFINITY, &shape)) {
        return;
    }
    for (size_t i = 0; i < judge->too_large.count; i++) {
        if (has_pins(&judge->too_large.items[i], pins)) {
            return;
        }
    }
    if (judge->observer && judge->too_large.count < MOST_SAMPLED_SHAPES) {
        shapes_add(&judge->arena, &judge->too_large, &shape);
    } else {
        mark_untried(stage);
    }
}

bool pins_try(Stage *stage, const Shape *pins)
{
    Judge *judge = stage->judge;
    Shape shape;
    if (was_tried(stage->sweep, pins) || !stage_has_budget(stage)) {
        return true;
    }
    if (!pins_complete(judge, pins, SMALL_SIZE, &shape)) {
        stage->budget -= PRICE_OF_PLANNING;
        leave_to_scale(stage, pins);
        return !judge->stopped;
    }
    stage->budget -= sweep_price(judge, &shape);
    return sweep_case(judge, &shape, FAMILY_SIGNED, NULL, false);
}
