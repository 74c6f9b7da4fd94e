/* Following the coverage: towards code that has not run, and again along code that seldom has. */
#include "judge/sweep/state.h"

enum { MAX_DRY_DRAWS = 2000, ENOUGH_FAMILIES = 5, CLUE_DRAWS = 8 };

#define BUDGET_SEARCH 80.0 /* since the last find */
#define BUDGET_SEARCH_IN_ALL 600.0
#define BUDGET_OBSERVED 600.0
#define BUDGET_FAMILIES 200.0

/* The earlier of two draws, since the most telling clues come first. NULL if none is found. */
static const Clue *draw_clue(Judge *judge, bool of_size)
{
    const Sweep *sweep = judge->sweep;
    for (int i = 0; sweep->clue_count > 0 && i < CLUE_DRAWS; i++) {
        size_t first = random_below(&judge->random, sweep->clue_count);
        size_t second = random_below(&judge->random, sweep->clue_count);
        const Clue *clue = &sweep->clues[MIN(first, second)];
        if (of_size ? !clue->term.is_float : clue->distinctive) {
            return clue;
        }
    }
    return NULL;
}

static int64_t mutate_size(Judge *judge, const Shape *shape, size_t axis)
{
    Random *random = &judge->random;
    const Axis *range = &judge->problem->axes[axis];
    int64_t size = shape->size[axis];
    int64_t other = shape->size[random_below(random, judge->problem->axis_names.count)];
    const Clue *clue = draw_clue(judge, true);
    int side = (int)random_below(random, 3) - 1;
    int64_t named = clue ? pins_size(range, &clue->term, side, size) : 0;
    switch (random_below(random, 8)) {
    case 0: return other;
    case 1: return other * random_between(random, 2, 4);
    case 2: return size + side;
    case 3: return random_log_between(random, range->min, range->max);
    case 4: return named ? named * random_between(random, 2, 8) : size / 2;
    case 5: return roundup(size, (int64_t)1 << random_between(random, 1, 10));
    default: return named ? named : size * 2;
    }
}

/* Fast paths want every axis aligned at once, which changing one axis at a time seldom gives. */
static bool draw_shape(Judge *judge, Shape *shape)
{
    const Sweep *sweep = judge->sweep;
    const Problem *problem = judge->problem;
    Random *random = &judge->random;
    size_t axes = problem->axis_names.count;
    *shape = sweep->find_count > 0 && random_below(random, 4)
                 ? sweep->finds[random_below(random, sweep->find_count)]
                 : plan_random(judge, 1, INT64_MAX, COST_MEDIUM);
    int64_t step = random_below(random, 4) ? 1 : (int64_t)1 << random_between(random, 2, 8);
    for (size_t i = 0; i < axes; i++) {
        bool changes = step == 1 && random_below(random, axes + 1) < 2;
        int64_t size = changes ? mutate_size(judge, shape, i) : roundup(shape->size[i], step);
        shape->size[i] = axis_snap(&problem->axes[i], size, true);
    }
    double max_cost = (step > 1 ? 8 : 2) * COST_MEDIUM * sweep_effort(judge);
    if (shape_is_fixed(problem)) {
        *shape = judge->repeated;
        return true;
    }
    return plan_fit(judge, shape, NO_AXIS, max_cost);
}

static bool search(Judge *judge)
{
    Sweep *sweep = sweep_with_clues(judge);
    Random *random = &judge->random;
    double in_all = BUDGET_SEARCH_IN_ALL * sweep_effort(judge);
    double spent = 0;
    for (int draws = 0;
         sweep->reached_count < sweep->visit_count && judge->observer &&
         spent < BUDGET_SEARCH * sweep_effort(judge) && in_all > 0 && draws < MAX_DRY_DRAWS;
         draws++) {
        Shape shape;
        if (!draw_shape(judge, &shape)) {
            continue;
        }
        size_t reached = sweep->reached_count;
        uint64_t kind = random_below(random, 4);
        Family family = kind == 0
                            ? (Family)random_between(random, FAMILY_SIGNED, FAMILY_COLLIDING - 1)
                            : FAMILY_SIGNED;
        if (!sweep_case(judge, &shape, family, kind == 1 ? draw_clue(judge, false) : NULL, false)) {
            return false;
        }
        in_all -= sweep_price(judge, &shape);
        spent = sweep->reached_count > reached ? 0 : spent + sweep_price(judge, &shape);
    }
    return !judge->stopped;
}

/* Whether an earlier visit has the same cheapest call, and so has had the same cases run. */
static bool is_repeated(const Sweep *sweep, const bool *handled, size_t index)
{
    const Visit *visit = &sweep->visits[index];
    for (size_t i = 0; i < index; i++) {
        if (handled[i] && sweep->visits[i].planted == visit->planted &&
            shape_equal(&sweep->visits[i].shape, &visit->shape)) {
            return true;
        }
    }
    return false;
}

/* Large shapes run unobserved, and so would every path that only they take. */
static bool observe_path(Stage *stage, Visit visit, bool *ran)
{
    Judge *judge = stage->judge;
    *ran = !visit.observed && judge_runs(judge, CHECK_RACES) &&
           visit.cost <= 4 * COST_REPEATED * sweep_effort(judge);
    stage->budget -= *ran ? sweep_price(judge, &visit.shape) : 0;
    return !*ran || sweep_case(judge, &visit.shape, visit.family, visit.planted, true);
}

static bool stress_path(Stage *stage, Visit visit, bool *ran)
{
    *ran = __builtin_popcountll(visit.families) < ENOUGH_FAMILIES && !visit.planted &&
           visit.family <= FAMILY_SIGNED;
    for (size_t i = 0; *ran && i < COUNT_OF(telling_families) && stage->budget > 0; i++) {
        stage->budget -= sweep_price(stage->judge, &visit.shape);
        if (!sweep_case(stage->judge, &visit.shape, telling_families[i], NULL, false)) {
            return false;
        }
    }
    return true;
}

static bool revisit(Stage stage, bool (*attempt)(Stage *, Visit, bool *))
{
    Sweep *sweep = stage.sweep;
    size_t count = sweep->visit_count;
    bool *handled = ARENA_NEW(&sweep->arena, bool, count);
    for (size_t i = 0; i < count && stage.budget > 0 && stage.judge->observer; i++) {
        if (sweep->visits[i].reached && !is_repeated(sweep, handled, i) &&
            !attempt(&stage, sweep->visits[i], &handled[i])) {
            return false;
        }
    }
    return true;
}

bool sweep_paths(Judge *judge)
{
    /* Beside a real GPU, the virtual one may have seen nothing yet. */
    if (judge->observer == &judge->second_opinion &&
        !sweep_case(judge, &judge->repeated, FAMILY_SIGNED, NULL, false)) {
        return false;
    }
    return search(judge) && revisit(stage_begin(judge, BUDGET_OBSERVED, false), observe_path) &&
           revisit(stage_begin(judge, BUDGET_FAMILIES, false), stress_path);
}
