/* What the failing cases share. Each statement is a guess that was then put to the test. */
#include "judge/counterexample/counterexample.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

enum { LARGER_WITNESSES = 4, LARGEST_MULTIPLE = 256, SMALL_SIZE = 8 };

/* The best case's values, with one axis at another size. */
static Tried try_size(Lab *lab, int axis, int64_t size, bool upwards)
{
    Shape shape = lab->best.shape;
    shape.size[axis] = axis_snap(&lab->judge->problem->axes[axis], size, upwards);
    return shape_equal(&shape, &lab->best.shape)
               ? TRIED_UNCLEAR
               : lab_try_resized(lab, &lab->best, &shape, RESIZE_KEEP_START);
}

/* Returns whether the fault begins at, or is confined to, a size that no tile explains. */
static bool describe_axis(Lab *lab, int axis, char *text, size_t room)
{
    const char *name = lab->judge->problem->axis_names.names[axis];
    int64_t size = lab->best.shape.size[axis];
    if (size <= SMALL_SIZE || try_size(lab, axis, size - 1, false) != TRIED_PASSES) {
        return false;
    }
    Tried next = try_size(lab, axis, size + 1, true);
    if (next == TRIED_PASSES) {
        text_append(text, room, "%sfails at %s = %" PRId64 ", but not at the sizes next to it",
                    *text ? "\n" : "", name, size);
        return true;
    }
    bool onwards = try_size(lab, axis, roundup(size + 1, LARGEST_MULTIPLE), true) != TRIED_PASSES &&
                   try_size(lab, axis, 2 * size, true) != TRIED_PASSES;
    if (onwards) {
        text_append(text, room, "%sfails %s %s = %" PRId64 "%s, but not just below",
                    *text ? "\n" : "", next == TRIED_FAILS ? "from" : "at", name, size,
                    next == TRIED_FAILS ? " upwards" : "");
    }
    return onwards;
}

static Shape snapped(const Problem *problem, const Shape *shape, int64_t beyond)
{
    Shape result = {0};
    for (size_t i = 0; i < problem->axis_names.count; i++) {
        const Axis *axis = &problem->axes[i];
        result.size[i] = axis_snap(axis, axis_snap(axis, shape->size[i], true) + beyond, true);
    }
    return result;
}

/* Whether a witness went well. One that shows nothing is let by, unless it shows another fault. */
static bool witness(Lab *lab, const Trial *model, Shape shape, Resize how, unsigned *passes)
{
    Trial trial = {0};
    outcome_free(&lab->outcome);
    lab->difference = (Difference){0};
    const Problem *problem = lab->judge->problem;
    bool made = shape_fit(problem, &shape, NO_AXIS, COST_LARGEST, &lab->random) &&
                lab_resize(lab, &trial, model, &shape, how);
    Tried tried = made ? lab_try(lab, &trial) : TRIED_UNCLEAR;
    trial_free(&trial);
    *passes += tried == TRIED_PASSES;
    return tried == TRIED_PASSES || (made && tried == TRIED_UNCLEAR &&
                                     lab->difference.finding.kind == ERROR_NONE && lab->effort > 0);
}

/* The failing cases, as near as the changed problem allows, then fresh ones of every family. */
static bool witnesses_pass(Lab *lab)
{
    const Problem *problem = lab->judge->problem;
    const Trial *first = &lab->first->trial;
    const Trial plain = {.family = FAMILY_SIGNED, .argument = ALL_INPUTS};
    const Shape *least = &lab->best.shape;
    unsigned passes = 0;
    bool passed =
        witness(lab, &lab->best, snapped(problem, least, 0), RESIZE_KEEP_START, &passes) &&
        witness(lab, &plain, snapped(problem, least, 0), RESIZE_DRAW_ANEW, &passes) &&
        witness(lab, &plain, snapped(problem, least, 1), RESIZE_DRAW_ANEW, &passes) &&
        witness(lab, first, snapped(problem, &first->shape, 0), RESIZE_KEEP_START, &passes);
    for (Family family = 0; passed && family < FAMILY_COUNT; family++) {
        const Trial model = {.family = family, .argument = ALL_INPUTS};
        Shape shape = plan_random(lab->judge, 2, 600,
                                  (int)family < LARGER_WITNESSES ? COST_OBSERVED : COST_SMALL);
        passed = witness(lab, &model, shape, RESIZE_DRAW_ANEW, &passes);
    }
    return passed && passes > FAMILY_COUNT / 4 &&
           witness(lab, &plain, snapped(problem, &lab->judge->repeated, 0), RESIZE_DRAW_ANEW,
                   &passes);
}

static bool passes_under(Lab *lab, const Problem *variant)
{
    Judge *judge = lab->judge;
    const Problem *problem = judge->problem;
    judge->problem = judge->oracle.problem = variant;
    bool passes = witnesses_pass(lab);
    judge->problem = judge->oracle.problem = problem;
    return passes;
}

static char *next_declaration(Counterexample *counterexample)
{
    return counterexample->declarations[counterexample->declaration_count++];
}

static bool try_zeroed(Lab *lab, Counterexample *counterexample)
{
    const Problem *problem = lab->judge->problem;
    Problem variant = *problem;
    problem_own_arguments(&variant, &lab->judge->arena, 0);
    size_t outs = 0;
    for (size_t i = 0; i < problem->argument_count; i++) {
        outs += problem->arguments[i].role == ROLE_OUT;
        variant.arguments[i].role =
            problem->arguments[i].role == ROLE_OUT ? ROLE_ZEROED : problem->arguments[i].role;
    }
    if (outs == 0 || outs > MAX_HINTS || problem->gradient_count > 0 ||
        !passes_under(lab, &variant)) {
        return false;
    }
    text_copy(counterexample->hint, sizeof counterexample->hint,
              "passes when its outputs arrive 'zeroed'");
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Argument *argument = &problem->arguments[i];
        if (argument->role == ROLE_OUT) {
            text_format(next_declaration(counterexample), HINT_BYTES, "args.%s=zeroed%s",
                        argument->name, strstr(argument->text, "out") + strlen("out"));
        }
    }
    return hint_confirm(lab->judge, &variant);
}

static bool try_centered(Lab *lab, Counterexample *counterexample)
{
    const Problem *problem = lab->judge->problem;
    const Trial *first = &lab->first->trial;
    Problem variant = *problem;
    problem_own_arguments(&variant, &lab->judge->arena, 0);
    for (size_t i = 0; i < problem_forward_count(problem); i++) {
        const Argument *argument = &problem->arguments[i];
        variant.arguments[i].centered = true;
        if (argument_is_input(argument) && type_is_float(argument->type) && !argument->centered &&
            problem_tries_input(problem, &lab->random) &&
            !promise_is_centered(&first->inputs.of[i]) &&
            shape_is_valid(&variant, &first->shape, NULL) && passes_under(lab, &variant)) {
            text_format(counterexample->hint, sizeof counterexample->hint,
                        "passes when %s is 'centered', with no row's mean far beyond its spread",
                        argument->name);
            text_format(next_declaration(counterexample), HINT_BYTES, "args.%s=%s centered",
                        argument->name, argument->text);
            return hint_confirm(lab->judge, &variant);
        }
        variant.arguments[i] = *argument;
    }
    return false;
}

static bool try_narrower(Lab *lab, Counterexample *counterexample, const char *key,
                         const char *type)
{
    Problem variant = *lab->judge->problem;
    double *roundoff =
        text_equal(key, "precision") ? &variant.product_roundoff : &variant.sum_roundoff;
    double before = *roundoff;
    *roundoff = precision_roundoff(type);
    if (variant.tolerance.given || *roundoff <= before || !passes_under(lab, &variant)) {
        return false;
    }
    text_format(counterexample->hint, sizeof counterexample->hint, "passes at '%s: %s'", key, type);
    text_format(next_declaration(counterexample), HINT_BYTES, "%s=%s", key, type);
    return hint_confirm(lab->judge, &variant);
}

static bool try_rounded_integers(Lab *lab, Counterexample *counterexample)
{
    Problem variant = *lab->judge->problem;
    bool has_integers = false;
    for (size_t i = 0; i < variant.argument_count; i++) {
        const Argument *argument = &variant.arguments[i];
        has_integers |= argument_is_compared(argument) && !type_is_float(argument->type);
    }
    variant.rounds_integers = true;
    if (!has_integers || lab->judge->problem->rounds_integers || !passes_under(lab, &variant)) {
        return false;
    }
    text_copy(
        counterexample->hint, sizeof counterexample->hint,
        "passes if rounded floats decide the integers, and either side of a boundary will do");
    text_copy(next_declaration(counterexample), HINT_BYTES, "integers=rounded");
    return hint_confirm(lab->judge, &variant);
}

/* The bounds for tf32 and f16 are too close to tell the two apart, but the data flow can. */
static bool try_precisions(Lab *lab, Counterexample *counterexample)
{
    if (lab->through == THROUGH_NOTHING) {
        return false; /* a wider bound would only hide another fault */
    }
    return (lab->through == THROUGH_F16 && try_narrower(lab, counterexample, "precision", "f16")) ||
           try_narrower(lab, counterexample, "precision", "tf32") ||
           try_narrower(lab, counterexample, "precision", "bf16") ||
           try_narrower(lab, counterexample, "accumulate", "f16");
}

/* A wider one would hardly tell right from wrong. */
#define WIDEST_TOLERANCE 0.1

/* Each witness that is still imprecise says how much wider the tolerance has to be. */
static bool try_tolerance(Lab *lab, Counterexample *counterexample)
{
    enum { MOST_WIDENINGS = 3 };
    const Result *result = lab->judge->result;
    Problem variant = *lab->judge->problem;
    double wanted = counterexample->worst.tolerance;
    if (result->checks[result->failed].kind != FINDING_IMPRECISE || variant.tolerance.given) {
        return false;
    }
    for (int i = 0;
         i < MOST_WIDENINGS && wanted > variant.tolerance.absolute && wanted <= WIDEST_TOLERANCE;
         i++) {
        variant.tolerance = (Tolerance){true, wanted, wanted};
        lab->tolerance = 0;
        if (passes_under(lab, &variant)) {
            counterexample->worst.tolerance = wanted;
            text_copy(counterexample->hint, sizeof counterexample->hint,
                      "passes with that tolerance");
            text_format(next_declaration(counterexample), HINT_BYTES, "tolerance.atol=%g", wanted);
            text_format(next_declaration(counterexample), HINT_BYTES, "tolerance.rtol=%g", wanted);
            return hint_confirm(lab->judge, &variant);
        }
        wanted = lab->tolerance;
    }
    return false;
}

/* Leaves an axis as the problem has it if it cannot take that multiple. */
static void set_multiple(Problem *variant, const Problem *problem, size_t index, int64_t multiple)
{
    Axis axis = variant->axes[index] = problem->axes[index];
    if (axis.min < axis.max && !axis.values && multiple % axis.multiple == 0 &&
        axis.timed % multiple == 0) {
        axis.multiple = multiple;
        axis.min = roundup(axis.min, multiple);
        axis.max -= axis.max % multiple;
        variant->axes[index] = axis;
    }
}

/* A launcher may choose a wider tile for larger sizes, which an odd multiple then does not fill. */
static bool odd_multiples_pass(Lab *lab, const Problem *variant)
{
    Judge *judge = lab->judge;
    const Problem *problem = judge->problem;
    const Trial plain = {.family = FAMILY_SIGNED, .argument = ALL_INPUTS};
    Shape shape = {0};
    for (size_t i = 0; i < variant->axis_names.count; i++) {
        shape.size[i] = 3 * variant->axes[i].multiple;
    }
    judge->problem = judge->oracle.problem = variant;
    bool passes =
        witness(lab, &plain, snapped(variant, &shape, 0), RESIZE_DRAW_ANEW, &(unsigned){0});
    judge->problem = judge->oracle.problem = problem;
    return passes;
}

/* Beside an odd multiple of what is declared lie even ones, so passing there is no sign of a trap.
 */
static bool is_odd_multiple(const Lab *lab)
{
    const Problem *problem = lab->judge->problem;
    bool odd = false;
    for (size_t i = 0; i < problem->axis_names.count; i++) {
        int64_t multiple = problem->axes[i].multiple;
        odd |= multiple > 1 && lab->best.shape.size[i] % (2 * multiple) != 0;
    }
    return odd;
}

static void relax_axis(Lab *lab, Problem *variant, size_t axis)
{
    Axis enough = variant->axes[axis];
    for (int64_t multiple = lab->judge->problem->axes[axis].multiple; multiple < enough.multiple;
         multiple *= 2) {
        set_multiple(variant, lab->judge->problem, axis, multiple);
        if (passes_under(lab, variant) && odd_multiples_pass(lab, variant)) {
            return;
        }
    }
    variant->axes[axis] = enough;
}

static bool find_common_multiple(Lab *lab, Problem *variant)
{
    const Problem *problem = lab->judge->problem;
    for (int64_t multiple = 2; multiple <= LARGEST_MULTIPLE; multiple *= 2) {
        bool narrowed = false;
        for (size_t i = 0; i < problem->axis_names.count; i++) {
            Axis before = variant->axes[i];
            set_multiple(variant, problem, i, multiple);
            narrowed |= variant->axes[i].multiple > before.multiple;
            variant->axes[i] =
                variant->axes[i].multiple > before.multiple ? variant->axes[i] : before;
        }
        if (narrowed && passes_under(lab, variant) && odd_multiples_pass(lab, variant)) {
            return true;
        }
    }
    return false;
}

static bool try_multiples(Lab *lab, Counterexample *counterexample)
{
    const Problem *problem = lab->judge->problem;
    Problem variant = *problem;
    if (!find_common_multiple(lab, &variant)) {
        return false;
    }
    for (size_t i = 0; i < problem->axis_names.count; i++) {
        relax_axis(lab, &variant, i);
        const char *name = problem->axis_names.names[i];
        int64_t multiple = variant.axes[i].multiple;
        if (multiple > problem->axes[i].multiple) {
            text_append(counterexample->hint, sizeof counterexample->hint,
                        "%s %s is a multiple of %" PRId64,
                        *counterexample->hint ? " and" : "passes when", name, multiple);
            text_format(next_declaration(counterexample), HINT_BYTES, "axes.%s.multiple=%" PRId64,
                        name, multiple);
        }
    }
    return counterexample->declaration_count > 0 && hint_confirm(lab->judge, &variant);
}

static bool try_powers_of_two(Lab *lab, Counterexample *counterexample, size_t index)
{
    Problem variant = *lab->judge->problem;
    Axis *axis = &variant.axes[index];
    if (axis->values || axis->min == axis->max || !powerof2(axis->timed) ||
        powerof2(lab->best.shape.size[index])) {
        return false;
    }
    int64_t powers[MAX_AXIS_VALUES] = {0};
    for (int64_t power = 1; power <= axis->max; power *= 2) {
        powers[axis->value_count] = power;
        axis->value_count += power >= axis->min && power % axis->multiple == 0;
    }
    axis->values = powers;
    axis->min = powers[0];
    axis->max = powers[axis->value_count - 1];
    if (!passes_under(lab, &variant)) {
        return false;
    }
    const char *name = variant.axis_names.names[index];
    text_format(counterexample->hint, sizeof counterexample->hint,
                "passes when %s is a power of two", name);
    text_format(next_declaration(counterexample), HINT_BYTES, "axes.%s.pow2=true", name);
    return hint_confirm(lab->judge, &variant);
}

static bool typical_values_pass(Lab *lab)
{
    const Trial typical = {.family = FAMILY_TYPICAL, .argument = ALL_INPUTS};
    return lab_try_resized(lab, &typical, &lab->best.shape, RESIZE_DRAW_ANEW) == TRIED_PASSES &&
           lab_try_resized(lab, &typical, &lab->first->trial.shape, RESIZE_DRAW_ANEW) ==
               TRIED_PASSES;
}

void diagnose(Lab *lab, Counterexample *counterexample)
{
    size_t axes = lab->judge->problem->axis_names.count;
    bool by_values = typical_values_pass(lab);
    bool by_size = false;
    if (by_values) {
        text_copy(counterexample->shared, sizeof counterexample->shared,
                  "passes at these shapes on typical values");
    }
    for (size_t i = 0; !by_values && i < axes; i++) {
        by_size |=
            describe_axis(lab, (int)i, counterexample->shared, sizeof counterexample->shared);
    }
    bool hinted = lab->first->fault == FINDING_NONE &&
                  (try_zeroed(lab, counterexample) || try_precisions(lab, counterexample) ||
                   try_rounded_integers(lab, counterexample) || try_centered(lab, counterexample));
    hinted = hinted || by_values || (by_size && !is_odd_multiple(lab)) ||
             try_multiples(lab, counterexample);
    for (size_t i = 0; !hinted && i < axes; i++) {
        hinted = try_powers_of_two(lab, counterexample, i);
    }
    if (counterexample->declaration_count == 0) {
        try_tolerance(lab, counterexample);
    }
}
