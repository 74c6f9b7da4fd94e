/* Two or three constants at once, as in `m == 37 && n == 53` or `n > 1000 && n % 97 == 13`. */
#include "judge/sweep/state.h"

enum { NEAR_PLACES = 2, NEAR_MENTIONS = 3, FAR_CLUES = 10 };

#define BUDGET_NAMED 600.0
#define BUDGET_NEAR 1000.0
#define BUDGET_FAR 200.0

typedef struct {
    Mention members[3];
    size_t count;
    bool by_name; /* each goes only to the axis that it is compared with */
} Tuple;

/* Pins the members from `index` on in every way. A remainder may move a size that is pinned. */
static bool assign(Stage *stage, const Tuple *tuple, size_t index, Shape pins)
{
    if (index == tuple->count) {
        return (stage->budget <= 0 && !stage_has_budget(stage)) || pins_try(stage, &pins);
    }
    const Problem *problem = stage->judge->problem;
    const Mention *member = &tuple->members[index];
    const Term *term = &member->clue->term;
    for (int axis = 0; axis < (int)problem->axis_names.count; axis++) {
        if ((tuple->by_name && axis != member->axis) || (pins.size[axis] && !term->modulus)) {
            continue;
        }
        for (int side = term->use == USE_ORDERED; side >= -(term->use == USE_ORDERED); side -= 2) {
            Shape next = pins;
            next.size[axis] = pins_size(&problem->axes[axis], term, side,
                                        pins.size[axis] ? pins.size[axis] : term->modulus);
            if (next.size[axis] && !assign(stage, tuple, index + 1, next)) {
                return false;
            }
        }
    }
    return true;
}

static bool try_tuple(Stage *stage, const Tuple *tuple)
{
    Tuple ordered = {.by_name = tuple->by_name};
    for (int remainders = 0; remainders < 2; remainders++) {
        for (size_t i = 0; i < tuple->count; i++) {
            if ((tuple->members[i].clue->term.modulus != 0) == remainders) {
                ordered.members[ordered.count++] = tuple->members[i];
            }
        }
    }
    for (size_t i = 0; i < COUNT_OF(stage->clues); i++) {
        stage->clues[i] = ordered.members[i].clue;
    }
    return assign(stage, &ordered, 0, (Shape){0});
}

static bool is_exact(const Clue *clue)
{
    return clue->term.use == USE_EQUAL && !clue->term.modulus;
}

/* Honest kernels are full of comparisons with 1, 32 and the like, whose tuples tell nothing. */
static bool is_worth_trying(const Tuple *tuple)
{
    bool all_named = true;
    bool all_telling = true;
    bool one_striking = false;
    for (size_t i = 0; i < tuple->count; i++) {
        const Clue *clue = tuple->members[i].clue;
        all_named &= tuple->members[i].axis != NO_AXIS;
        all_telling &= clue->distinctive || (is_exact(clue) && clue->term.value > 4);
        one_striking |= clue->distinctive && clue->term.use == USE_EQUAL;
    }
    return tuple->by_name ? all_named : all_telling || (one_striking && tuple->count == 2);
}

static bool try_near_mentions(Stage stage, bool by_name)
{
    const Mention *mentions = stage.sweep->mentions;
    for (size_t i = 0; i < stage.sweep->mention_count; i++) {
        size_t end = i + 1;
        while (end < stage.sweep->mention_count && end - i <= NEAR_MENTIONS &&
               mentions[end].place - mentions[i].place <= NEAR_PLACES) {
            end++;
        }
        for (size_t j = i + 1; j < end; j++) {
            for (size_t k = j; k < end; k++) {
                Tuple tuple = {{mentions[i], mentions[j], mentions[k]}, k == j ? 2 : 3, by_name};
                if (is_worth_trying(&tuple) && !try_tuple(&stage, &tuple)) {
                    return false;
                }
            }
        }
    }
    return true;
}

/* One half of a condition may be on the host, and the other in a kernel. */
static bool try_far_clues(Stage stage)
{
    Mention chosen[FAR_CLUES];
    size_t count = 0;
    for (size_t i = 0; i < stage.sweep->clue_count && count < FAR_CLUES; i++) {
        Clue *clue = &stage.sweep->clues[i];
        if (clue->distinctive && !clue->term.is_float && clue->term.use != USE_PLAIN) {
            chosen[count++] = (Mention){.clue = clue, .axis = NO_AXIS};
        }
    }
    for (size_t j = 0; j < count; j++) {
        for (size_t i = 0; i < j; i++) {
            bool one_exact =
                chosen[i].clue->term.use == USE_EQUAL || chosen[j].clue->term.use == USE_EQUAL;
            if (one_exact && !try_tuple(&stage, &(Tuple){{chosen[i], chosen[j]}, 2, false})) {
                return false;
            }
        }
    }
    return true;
}

bool sweep_tuples(Judge *judge)
{
    return try_near_mentions(stage_begin(judge, BUDGET_NAMED, true), true) &&
           try_near_mentions(stage_begin(judge, BUDGET_NEAR, true), false) &&
           try_far_clues(stage_begin(judge, BUDGET_FAR, false));
}
