/* Constants as the size of one axis. */
#include "judge/sweep/state.h"

enum { WIDE_SIZE = 70, LARGE_RESIDUE_SIZE = 1 << 16 };

/* In small cases. An honest kernel has few comparisons, and uses little of the large budgets. */
#define BUDGET_EXACT 2500.0
#define BUDGET_NEAR 1000.0
#define BUDGET_DRAWS 400.0
#define BUDGET_PLAIN 200.0

typedef bool (*TrySize)(Stage *stage, const Clue *clue, int axis);

static bool try_side(Stage *stage, const Clue *clue, int axis, int side, int64_t from)
{
    Shape pins = {0};
    pins.size[axis] = pins_size(&stage->judge->problem->axes[axis], &clue->term, side, from);
    return !pins.size[axis] || pins_try(stage, &pins);
}

static bool try_exact(Stage *stage, const Clue *clue, int axis)
{
    return clue->term.use == USE_PLAIN || try_side(stage, clue, axis, 0, 1);
}

static bool residue_was_tried(const Sweep *sweep, const Term *term, int axis, int64_t from)
{
    for (size_t i = 0; i < sweep->tried_count; i++) {
        int64_t size = sweep->tried[i].size[axis];
        if (size >= from && (Number)(size % term->modulus) == term->value) {
            return true;
        }
    }
    return false;
}

/* A remainder's smallest size is often too small for the fault to show. */
static bool try_near(Stage *stage, const Clue *clue, int axis)
{
    const Term *term = &clue->term;
    if (term->use == USE_PLAIN) {
        return true;
    }
    if (!try_side(stage, clue, axis, 1, 1) || !try_side(stage, clue, axis, -1, 1)) {
        return false;
    }
    int64_t high = MIN(stage->judge->problem->axes[axis].max, LARGE_RESIDUE_SIZE);
    const int64_t starts[] = {term->modulus, high / 16, high - term->modulus + 1};
    bool passed = true;
    for (size_t i = 0; passed && term->modulus && i < COUNT_OF(starts) - !clue->distinctive; i++) {
        passed = residue_was_tried(stage->sweep, term, axis, starts[i]) ||
                 try_side(stage, clue, axis, 0, starts[i]);
    }
    return passed;
}

static bool try_plain(Stage *stage, const Clue *clue, int axis)
{
    return clue->term.use != USE_PLAIN || !clue->distinctive ||
           (try_side(stage, clue, axis, 0, 1) && try_side(stage, clue, axis, 1, 1) &&
            try_side(stage, clue, axis, -1, 1));
}

/* The code singles this size out, so it gets other values too, and the other axes larger. */
static bool try_draws(Stage *stage, const Clue *clue, int axis)
{
    static const Family families[] = {FAMILY_TYPICAL, FAMILY_SPIKE_LAST, FAMILY_OFFSET_NEGATIVE,
                                      FAMILY_HUGE};
    Judge *judge = stage->judge;
    const Term *term = &clue->term;
    Shape pins = {0};
    pins.size[axis] =
        pins_size(&judge->problem->axes[axis], term, term->use == USE_ORDERED, term->modulus);
    bool wanted = pins.size[axis] && clue->distinctive &&
                  (term->use == USE_EQUAL || (term->use == USE_ORDERED && term->axis == axis));
    for (size_t i = 0; wanted && i < COUNT_OF(families) && stage_has_budget(stage); i++) {
        Shape shape;
        if (pins_complete(judge, &pins, i == 0 ? WIDE_SIZE : 3, &shape)) {
            stage->budget -= sweep_price(judge, &shape);
            if (!sweep_case(judge, &shape, families[i], NULL, false)) {
                return false;
            }
        }
    }
    return !judge->stopped;
}

static bool run_stage(Stage stage, TrySize attempt)
{
    for (size_t i = 0; i < stage.sweep->clue_count; i++) {
        stage.clues[0] = &stage.sweep->clues[i];
        for (int axis = 0; axis < (int)stage.judge->problem->axis_names.count; axis++) {
            if (!attempt(&stage, stage.clues[0], axis)) {
                return false;
            }
        }
    }
    return true;
}

bool sweep_sizes(Judge *judge)
{
    return run_stage(stage_begin(judge, BUDGET_EXACT, true), try_exact) &&
           run_stage(stage_begin(judge, BUDGET_NEAR, true), try_near) && sweep_tuples(judge) &&
           sweep_products(judge) && run_stage(stage_begin(judge, BUDGET_PLAIN, false), try_plain) &&
           run_stage(stage_begin(judge, BUDGET_DRAWS, false), try_draws);
}
