/*
 * Code that only a large shape selects has been sampled at best, so a witness is sought. A call
 * costs little if few of its blocks run, so each axis in turn is made as short as still selects
 * that code. A switch at n = 2048 needs no large m or k, and the shape that is left can often be
 * run whole. Statements and the ways of forks are sought apart, so that neither hides the other.
 */
#include "judge/scale/scale.h"

enum { PROBING_EFFORT = 500000, MOST_PROBES = 24, MOST_HALVINGS = 40, MOST_SEARCHES = 3 };

typedef struct {
    Scale *scale;
    CodeKind kind;
    const CodeSet *wanted;
    size_t needed; /* so many of them */
    Shape shape;
    unsigned probes;
} Search;

static size_t count_selected(const Search *search, const LargeCall *call)
{
    Scale *scale = search->scale;
    Arena scratch = {0};
    CodeSet selected =
        sweep_find_unseen(scale->judge, &scale->runner, &call->outcome, search->kind, &scratch);
    size_t count = 0;
    for (size_t i = 0; i < search->wanted->count; i++) {
        count += code_set_has(&selected, search->wanted->names[i]);
    }
    arena_free(&scratch);
    return count;
}

static bool selects_unseen(Search *search, const Shape *shape)
{
    Scale *scale = search->scale;
    LargeCall call = {0};
    bool selects = shape_is_valid(scale->judge->problem, shape, NULL) &&
                   search->probes++ < MOST_PROBES && large_prepare(scale, &call, shape, NULL) &&
                   large_run(scale, &call, PROBING_EFFORT, false) &&
                   count_selected(search, &call) >= search->needed;
    large_free(&call);
    return selects;
}

/* Halving keeps a size's divisibility, which selects code too. The most halvings come first. */
static void shorten_axis(Search *search, int axis)
{
    const Axis *range = &search->scale->judge->problem->axes[axis];
    int64_t size = search->shape.size[axis];
    int selecting = 0;
    int too_many = 1;
    while (too_many < MOST_HALVINGS && size >> too_many >= MAX(range->min, 2)) {
        too_many++;
    }
    for (int halvings = too_many - 1; halvings > selecting; halvings = (selecting + too_many) / 2) {
        Shape shape = search->shape;
        shape.size[axis] = axis_snap(range, howmany(size, (int64_t)1 << halvings), true);
        if (selects_unseen(search, &shape)) {
            search->shape = shape;
            selecting = halvings;
        } else {
            too_many = halvings;
        }
    }
}

static bool is_small(const Scale *scale, const Shape *shape)
{
    return shape_cost(scale->judge->problem, shape) <= COST_LARGEST;
}

static Shape shorten(Search search)
{
    for (int axis = 0; axis < (int)search.scale->problem->axis_names.count &&
                       !is_small(search.scale, &search.shape);
         axis++) {
        shorten_axis(&search, axis);
    }
    return search.shape;
}

static bool run_witness(Scale *scale, const Shape *shape)
{
    Judge *judge = scale->judge;
    if (judge->stopped) {
        return false;
    }
    bool passed = laws_afford_case(scale, shape)
                      ? judge_case(judge, shape, FAMILY_SIGNED, ALL_INPUTS)
                      : scale_run_witness(scale, shape);
    return passed || judge_add_context(judge, "in code that smaller shapes did not select");
}

/*
 * One witness for all of it is best. But one piece may keep that shape large, as a ragged edge
 * does. Whatever a smaller shape selects then goes first, and the rest is sought again.
 */
static bool run_witnesses(Scale *scale, const Shape *large, CodeKind kind, CodeSet *unseen)
{
    Shape for_all = shorten((Search){scale, kind, unseen, unseen->count, *large, 0});
    Shape for_some = for_all;
    if (unseen->count > 1) {
        for_some = shorten((Search){scale, kind, unseen, 1, for_all, 0});
    }
    if (!run_witness(scale, &for_some)) {
        return false;
    }
    sweep_drop_seen(scale->judge, kind, unseen);
    if (unseen->count == 0 || shape_equal(&for_some, &for_all)) {
        return true;
    }
    Shape for_rest = shorten((Search){scale, kind, unseen, unseen->count, for_all, 0});
    return shape_equal(&for_rest, &for_some) || run_witness(scale, &for_rest);
}

/* A probe draws its own values, and so cannot find again the ways that hostile ones take. */
static bool is_sought(Scale *scale, const Tile *tile, CodeKind kind)
{
    bool is_plain = !tile || trial_is_plain(&tile->small.trial);
    return !scale->is_witness && !scale->judge->options->only_stated &&
           (is_plain || kind == CODE_STATEMENTS) && scale->searches[kind]++ < MOST_SEARCHES;
}

bool unseen_judge(Scale *scale, const Tile *tile, const LargeCall *call, bool *is_left)
{
    Judge *judge = scale->judge;
    Arena arena = {0};
    CodeSet unseen[CODE_KIND_COUNT];
    for (CodeKind kind = 0; kind < CODE_KIND_COUNT; kind++) {
        unseen[kind] = sweep_find_unseen(judge, &scale->runner, &call->outcome, kind, &arena);
    }
    bool passed = true;
    for (CodeKind kind = 0; passed && kind < CODE_KIND_COUNT; kind++) {
        sweep_drop_seen(judge, kind, &unseen[kind]);
        passed = unseen[kind].count == 0 || !is_sought(scale, tile, kind) ||
                 run_witnesses(scale, &call->inputs.shape, kind, &unseen[kind]);
    }
    *is_left = false;
    for (CodeKind kind = 0; kind < CODE_KIND_COUNT; kind++) {
        sweep_drop_seen(judge, kind, &unseen[kind]);
        *is_left |= unseen[kind].count > 0;
    }
    arena_free(&arena);
    return passed;
}
