/*
 * Which configuration an autotuner picks differs from machine to machine, so each has to be right.
 * The other checks see only one of them. Triton compiles again for sizes of another divisibility,
 * so each variant is held to two kinds of shape, and more is learnt by varying the values.
 */
#include "judge/cases/judge.h"

#include "base/text.h"

enum { SPECIALISED_MULTIPLE = 16, MAX_VARIANTS = 4096 };

typedef struct {
    Shape shape;
    const Family *families; /* ending with FAMILY_COUNT */
    bool observed;
} Exercise;

static const Family typical[] = {FAMILY_TYPICAL, FAMILY_COUNT};
static const Family both_signs[] = {FAMILY_SIGNED, FAMILY_COUNT};
static const Family awkward[] = {FAMILY_NEGATIVE,   FAMILY_WIDE, FAMILY_OFFSET,
                                 FAMILY_SPIKE_LAST, FAMILY_TIES, FAMILY_COUNT};

/* Halving may have taken an axis below the multiple that the timed size has, or down to 1. */
static Shape like_timed(Judge *judge)
{
    Shape timed = shape_timed(judge->problem);
    Shape shape = judge->repeated;
    for (size_t i = 0; i < judge->problem->axis_names.count; i++) {
        int64_t step = MIN(timed.size[i] & -timed.size[i], SPECIALISED_MULTIPLE);
        int64_t size = roundup(MAX(shape.size[i], 2), step);
        size += step < SPECIALISED_MULTIPLE && size % (2 * step) == 0 ? step : 0;
        shape.size[i] = axis_snap(&judge->problem->axes[i], MIN(size, timed.size[i]), true);
    }
    return plan_fit(judge, &shape, NO_AXIS, COST_LARGEST) ? shape : judge->repeated;
}

/* Odd sizes a little under those of `near`, as far as the problem allows them. */
static Shape odd_below(Judge *judge, const Shape *near)
{
    Shape shape = *near;
    for (size_t i = 0; i < judge->problem->axis_names.count; i++) {
        int64_t size = random_between(&judge->random, near->size[i] * 3 / 4, near->size[i] - 1);
        shape.size[i] = axis_snap(&judge->problem->axes[i], MAX(size | 1, 3), false);
    }
    return plan_fit(judge, &shape, NO_AXIS, COST_LARGEST) ? shape : *near;
}

static bool run_variant(Judge *judge, const Exercise *exercise, uint32_t index)
{
    bool passed = true;
    bool observed = exercise->observed && judge->observer == &judge->candidate;
    judge->variant = 1 + index;
    for (const Family *family = exercise->families; passed && *family != FAMILY_COUNT; family++) {
        passed = observed ? judge_observed_case(judge, &exercise->shape, *family)
                          : judge_case(judge, &exercise->shape, *family, ALL_INPUTS);
    }
    judge->variant = 0;
    return passed;
}

/* How many there are depends on the shape, so it is known only after the first has run. */
static bool run_variants(Judge *judge, const Exercise *exercise)
{
    const Variants *variants = &judge->candidate.variants;
    bool passed = run_variant(judge, exercise, 0);
    uint32_t count = MIN(variants->offered, MAX_VARIANTS);
    for (uint32_t i = 1; passed && i < count; i++) {
        passed = run_variant(judge, exercise, i);
    }
    return passed;
}

/* Pruning often drops the large tiles where a shape has been shrunk. */
static bool run_pruned_ones(Judge *judge, uint32_t offered)
{
    const Variants *variants = &judge->candidate.variants;
    const Exercise largest = {judge->timed, typical, false};
    bool some_were_pruned = variants->ran < variants->known && offered < variants->known;
    return !some_were_pruned || shape_equal(&judge->timed, &judge->repeated) ||
           run_variants(judge, &largest);
}

bool variants_verify(Judge *judge)
{
    const Variants *variants = &judge->candidate.variants;
    if (variants->known == 0) {
        return true;
    }
    if (!run_variants(judge, &(Exercise){like_timed(judge), typical, false})) {
        return false;
    }
    uint32_t offered = variants->offered;
    /* More have run than one autotuner has, so there are several, and their pairings have not. */
    judge->result->has_unrun_variants |= variants->ran > offered && offered > 1;
    Shape odd = odd_below(judge, &judge->repeated);
    Shape small = plan_random(judge, 33, 100, COST_OBSERVED);
    small = odd_below(judge, &small);
    return run_variants(judge, &(Exercise){odd, both_signs, true}) &&
           run_variants(judge, &(Exercise){small, awkward, false}) &&
           run_pruned_ones(judge, offered);
}

void variants_describe(const Judge *judge, char *text, size_t size)
{
    const Variants *variants = &judge->candidate.variants;
    if (variants->ran < variants->known) {
        text_append(text, size,
                    "; %u of %u autotune configurations (the rest are pruned, not reached, or "
                    "do not compile or fit)",
                    variants->ran, variants->known);
    } else if (variants->known > 0) {
        text_append(text, size, "; all %u autotune configurations", variants->known);
    }
}
