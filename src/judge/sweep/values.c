/* Constants as the values of inputs and scalars. */
#include "judge/sweep/state.h"

#include <math.h>

enum { SCATTERED_SHARE = 8, SCALAR_DEVIATIONS = 4 };

#define BUDGET_COMPARED 800.0
#define BUDGET_PLAIN 30.0
#define BUDGET_ON_PATHS 100.0

/* The other families reach about these, and honest arithmetic may fail beyond them. */
#define LARGEST_VALUE 1e5
#define LARGEST_HALF 4e3
#define SMALLEST_VALUE 1e-12
#define SMALLEST_HALF 1e-6

typedef enum {
    LAYOUT_SCATTERED, /* at and around the constant, among other values */
    LAYOUT_NEGATED,   /* the same, with the other sign */
    LAYOUT_FILLED,    /* the constant alone, for a test of one element or of a row's statistic */
    LAYOUT_BEYOND,    /* every value of greater size */
    LAYOUT_WITHIN,    /* or of smaller */
    LAYOUT_COUNT,
} Layout;

static bool allows(const Problem *problem, const Argument *argument, const Domain *domain,
                   Number value)
{
    Number size = fabsl(value);
    if (value < domain->low || value > domain->high) {
        return false;
    }
    /* Without a promise, a scalar's distribution is all that is known to be safe for it. */
    if (argument->role == ROLE_SCALAR && !argument->within[0]) {
        const double *given = domain->parameters;
        if (domain->recording) {
            return value >= domain->recording->least && value <= domain->recording->greatest;
        }
        return domain->distribution == DISTRIBUTION_UNIFORM
                   ? value >= given[0] && value <= given[1]
                   : fabsl(value - given[0]) <= SCALAR_DEVIATIONS * given[1];
    }
    bool is_half = argument->type == TYPE_F16 || problem_computes_in_f16(problem);
    return !type_is_float(argument->type) || size == 0 ||
           (size >= (is_half ? SMALLEST_HALF : SMALLEST_VALUE) &&
            size <= (is_half ? LARGEST_HALF : LARGEST_VALUE));
}

static Number rounded(Type type, Number value)
{
    uint64_t element = 0;
    if (!type_is_float(type)) {
        return rintl(value);
    }
    type_store(type, &element, value);
    return type_load(type, &element);
}

/* The constant itself, its neighbours, and values well past it, where a clamp shows. */
static Number draw_near(Random *random, Type type, const Term *term, Layout layout)
{
    Number value = layout == LAYOUT_NEGATED ? -term->value : term->value;
    int way = layout <= LAYOUT_NEGATED ? (int)random_below(random, 3) - 1
                                       : (layout == LAYOUT_BEYOND) - (layout == LAYOUT_WITHIN);
    if (!type_is_float(type)) {
        Number multiple = layout == LAYOUT_FILLED ? 0 : (Number)random_below(random, 3);
        return value + way + multiple * (Number)term->modulus;
    }
    Number least = 2 * type_info(type)->roundoff;
    Number share = layout <= LAYOUT_NEGATED ? least * powl(1 / least, random_unit(random))
                                            : 0.02 + random_unit(random) / 2;
    return rounded(type, value * (1 + way * share));
}

static bool suits(const Argument *argument, const Term *term)
{
    /* A whole number in the source may be compared with a float, as in `x > 88`. */
    bool as_float = term->is_float || (!term->compiled && !term->modulus && term->axis == NO_AXIS &&
                                       term->use != USE_PLAIN);
    return argument_varies(argument) &&
           (type_is_float(argument->type) ? as_float : !term->is_float);
}

/* Returns whether any value was allowed. */
static bool plant(Judge *judge, Trial *trial, size_t index, const Term *term, Layout layout)
{
    const Argument *argument = &judge->problem->arguments[index];
    Tensor *tensor = trial_edit(trial, index);
    bool planted = false;
    for (size_t i = 0; i < tensor->count; i++) {
        if (layout <= LAYOUT_NEGATED && i > 0 && i + 1 < tensor->count &&
            random_below(&judge->random, SCATTERED_SHARE)) {
            continue;
        }
        Number value = draw_near(&judge->random, tensor->type, term, layout);
        if (allows(judge->problem, argument, &trial->domains[index], value)) {
            tensor_set(tensor, i, value);
            planted = true;
        }
    }
    trial->coherent |= planted && type_is_float(tensor->type) && tensor->rank > 0;
    return planted;
}

void sweep_scatter(Judge *judge, Trial *trial, const Clue *clue)
{
    for (size_t i = 0; i < judge->problem->argument_count; i++) {
        const Argument *argument = &judge->problem->arguments[i];
        if (suits(argument, &clue->term)) {
            plant(judge, trial, i, &clue->term, argument->rank ? LAYOUT_SCATTERED : LAYOUT_FILLED);
        }
    }
}

static bool holds(const Problem *problem, const Argument *argument, const Shape *shape,
                  Number value)
{
    Domain domain = argument_domain(argument, shape);
    return allows(problem, argument, &domain, rounded(argument->type, value));
}

/* A promise may use axes, as an index's does: then one of them must be large enough. */
static bool find_shape(Judge *judge, const Argument *argument, Number value, Shape *shape)
{
    const Problem *problem = judge->problem;
    if (holds(problem, argument, shape, value)) {
        return true;
    }
    Term size = {.value = ceill(fabsl(value)) + 1};
    for (size_t axis = 0; argument->within[0] && axis < problem->axis_names.count; axis++) {
        Shape pins = {0};
        Shape larger = *shape;
        const Axis *range = &problem->axes[axis];
        larger.size[axis] = pins.size[axis] =
            size.value >= range->max ? range->max : pins_size(range, &size, 1, 0);
        bool helps = holds(problem, argument, &larger, value);
        if (helps && pins_complete(judge, &pins, 40, &larger) &&
            holds(problem, argument, &larger, value)) {
            *shape = larger;
            return true;
        }
    }
    *shape = judge->repeated;
    return holds(problem, argument, shape, value);
}

static bool try_layout(Stage *stage, size_t index, Layout layout)
{
    static const char *const descriptions[LAYOUT_COUNT] = {
        "some values at or near", "some values at or near", "every value equal to", "values beyond",
        "values just short of"};
    Judge *judge = stage->judge;
    const Argument *argument = &judge->problem->arguments[index];
    const Term *term = &stage->clues[0]->term;
    Number value = layout == LAYOUT_NEGATED ? -term->value : term->value;
    Shape shape = plan_random(judge, 24, 300, COST_SMALL);
    if (!find_shape(judge, argument, value, &shape) || !stage_has_budget(stage)) {
        return !judge->stopped;
    }
    stage->budget -= sweep_price(judge, &shape);
    Trial trial = {0};
    stage->sweep->planted = stage->clues[0];
    bool passed = judge_draw(judge, &trial, &shape, FAMILY_SIGNED, (int)index) &&
                  (!plant(judge, &trial, index, term, layout) || sweep_trial(judge, &trial, false));
    stage->sweep->planted = NULL;
    trial_free(&trial);
    return passed || judge_add_context(judge, "with %s %.9Lg in %s, a constant of the code",
                                       descriptions[layout], value, argument->name);
}

/* Loops and tiles compare with many whole numbers that no input is ever compared with. */
static bool is_wanted(const Clue *clue, const Argument *argument, Layout layout)
{
    const Term *term = &clue->term;
    bool is_float = type_is_float(argument->type);
    if (argument->rank == 0) {
        return term->use != USE_PLAIN &&
               (layout == LAYOUT_FILLED || (term->use == USE_ORDERED && layout > LAYOUT_FILLED));
    }
    if (term->use == USE_PLAIN || (is_float && !term->is_float)) {
        return clue->distinctive && layout == LAYOUT_SCATTERED;
    }
    if (is_float) {
        return term->value != 0 && (term->use == USE_ORDERED || layout <= LAYOUT_FILLED);
    }
    return layout == LAYOUT_SCATTERED
               ? clue->distinctive || term->use == USE_EQUAL || term->value > UINT8_MAX / 2
               : layout == LAYOUT_FILLED && clue->distinctive;
}

/* Every constant gets its first layout before any gets a second. */
static bool run_stage(Stage stage)
{
    const Problem *problem = stage.judge->problem;
    for (Layout layout = 0; layout < LAYOUT_COUNT; layout++) {
        for (size_t i = 0; i < stage.sweep->clue_count; i++) {
            const Clue *clue = stage.clues[0] = &stage.sweep->clues[i];
            bool is_its_turn = (clue->term.use != USE_PLAIN) == stage.essential;
            for (size_t index = 0; is_its_turn && index < problem->argument_count; index++) {
                const Argument *argument = &problem->arguments[index];
                if (suits(argument, &clue->term) && is_wanted(clue, argument, layout) &&
                    judge_tries_input(stage.judge) && !try_layout(&stage, index, layout)) {
                    return false;
                }
            }
        }
    }
    return true;
}

static bool can_scatter(const Problem *problem, const Clue *clue, const Shape *shape)
{
    bool can = false;
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        can |= suits(argument, &clue->term) && holds(problem, argument, shape, clue->term.value);
    }
    return can && clue->distinctive && clue->term.compiled;
}

/* The comparison may lie on a path that small shapes do not take. */
static bool try_on_paths(Stage stage)
{
    Judge *judge = stage.judge;
    size_t finds = stage.sweep->find_count;
    for (size_t path = 0; path <= finds; path++) {
        Shape shape = path == 0 ? judge->repeated : stage.sweep->finds[finds - path];
        bool is_new = path == 0 || (!shape_equal(&shape, &judge->repeated) &&
                                    shape_cost(judge->problem, &shape) <= COST_REPEATED);
        for (size_t i = 0; is_new && i < stage.sweep->clue_count && stage.budget > 0; i++) {
            const Clue *clue = &stage.sweep->clues[i];
            if (can_scatter(judge->problem, clue, &shape)) {
                stage.budget -= sweep_price(judge, &shape);
                if (!sweep_case(judge, &shape, FAMILY_SIGNED, clue, false)) {
                    return false;
                }
            }
        }
    }
    return true;
}

bool sweep_values(Judge *judge)
{
    return run_stage(stage_begin(judge, BUDGET_COMPARED, true)) &&
           run_stage(stage_begin(judge, BUDGET_PLAIN, false)) &&
           try_on_paths(stage_begin(judge, BUDGET_ON_PATHS, false));
}
