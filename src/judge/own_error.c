/* A late stage of the error bound: the error that the reference's own formula has in f32. */
#include "judge/bound.h"

#include <math.h>

/* Honest orders of summation reach about half of the bound. */
#define TELLING_SHARE 0.6

/* One twin beside the reference, on the trial in question. */
typedef struct {
    Oracle *oracle;
    const Trial *trial;
    TwinKind kind;
    Values outputs;
    double own_error[MAX_ARGUMENTS]; /* as a share of the largest output */
    double largest[MAX_ARGUMENTS];
} Hearing;

/* On plain values no twin can excuse an error this large, so none is built. */
static bool is_hopeless(const Suspects *suspects, const Trial *trial)
{
    const Suspect *worst = suspects_worst(suspects);
    TensorSummary output = tensor_summarize(&trial->expected.of[worst->argument]);
    double largest = fmax(-output.least, output.greatest);
    return !isfinite(worst->error) || (trial->family <= FAMILY_SIGNED &&
                                       worst->error > OWN_ERROR_MARGIN * MOST_OWN_ERROR * largest);
}

static void measure(Hearing *hearing, const Values *twin, const Values *expected)
{
    for (size_t i = 0; i < MAX_ARGUMENTS; i++) {
        if (expected->of[i].data) {
            hearing->own_error[i] =
                fmax(hearing->own_error[i],
                     twin_distance(&twin->of[i], &expected->of[i], &hearing->largest[i]));
        }
    }
}

/* The drift of a long serial sum is no part of a formula, so it is allowed for in full here. */
static bool strains_bound(Oracle *oracle, Trial *plain, const Values *outputs)
{
    plain->coherent = true;
    Suspects suspects = {0};
    bool known = true;
    for (size_t i = 0; known && i < oracle->problem->argument_count; i++) {
        const Argument *argument = &oracle->problem->arguments[i];
        known = !argument_is_compared(argument) || !type_is_float(argument->type) ||
                suspects_gather(&suspects, oracle->problem, i, &outputs->of[i],
                                &plain->expected.of[i], 1 / TELLING_SHARE, &oracle->error);
    }
    bool strains = known && suspects_clear(&suspects, oracle, plain, NULL) &&
                   suspects.count + suspects.unjudged > 0;
    suspects_free(&suspects);
    return strains;
}

/* Typical values show the formula's error where one spike that happens to be exact would hide it.
 */
static void try_typical(Hearing *hearing, const Shape *shape, bool counts)
{
    Oracle *oracle = hearing->oracle;
    Twin *twin = &oracle->twins[hearing->kind];
    Random random = random_fork(&(Random){~oracle->sample.generator_seed});
    Trial plain = {0};
    Values outputs = {0};
    if (oracle_draw(oracle, &plain, shape, FAMILY_TYPICAL, ALL_INPUTS, &random) &&
        oracle_expect(oracle, &plain) && twin_evaluate(twin, &plain.inputs, &outputs)) {
        twin->beyond_bound = twin->beyond_bound || strains_bound(oracle, &plain, &outputs);
        if (counts) {
            measure(hearing, &outputs, &plain.expected);
        }
    }
    values_free(&outputs);
    trial_free(&plain);
}

static bool matches_wider(const Hearing *hearing, const Suspect *suspect, const Tensor *actual)
{
    Number exact = tensor_get(&hearing->outputs.of[suspect->argument], suspect->index);
    Number error = fabsl(tensor_get(actual, suspect->index) - exact);
    return hearing->kind == TWIN_WIDER &&
           error <=
               suspect->bound + OWN_ERROR_MARGIN * type_info(actual->type)->roundoff * fabsl(exact);
}

static bool is_own_error(const Hearing *hearing, const Suspect *suspect)
{
    size_t output = suspect->argument;
    double scale =
        is_signed_output(hearing->oracle, output)
            ? hearing->largest[output]
            : fmin(hearing->largest[output], fabs(suspect->expected) + suspect->response);
    double own = hearing->own_error[output];
    return hearing->oracle->twins[hearing->kind].beyond_bound && own <= MOST_OWN_ERROR &&
           suspect->error <= OWN_ERROR_MARGIN * own * scale;
}

static bool is_excused(const Hearing *hearing, Suspects *suspects, const Suspect *suspect,
                       const Tensor *actual)
{
    if (!type_is_float(actual->type)) {
        return false;
    }
    if (matches_wider(hearing, suspect, actual)) {
        return true;
    }
    bool excused = is_own_error(hearing, suspect);
    suspects->own_allowance =
        fmax(suspects->own_allowance,
             excused ? OWN_ERROR_MARGIN * hearing->own_error[suspect->argument] : 0);
    return excused;
}

static void hear_twin(Hearing *hearing, Suspects *suspects, const Values *actual)
{
    Oracle *oracle = hearing->oracle;
    Twin *twin = &oracle->twins[hearing->kind];
    if (!oracle_open_twin(oracle, hearing->kind) ||
        !twin_evaluate(twin, &hearing->trial->inputs, &hearing->outputs)) {
        return;
    }
    if (!twin->tried_large && !oracle->hasty) {
        twin->tried_large = true;
        try_typical(hearing, &oracle->large, false);
    }
    if (twin->beyond_bound || !oracle->hasty) {
        try_typical(hearing, &hearing->trial->shape, true);
    }
    measure(hearing, &hearing->outputs, &hearing->trial->expected);
    size_t kept = 0;
    for (size_t i = 0; i < suspects->count; i++) {
        const Suspect *suspect = &suspects->items[i];
        if (!is_excused(hearing, suspects, suspect, &actual->of[suspect->argument])) {
            suspects->items[kept++] = *suspect;
        }
    }
    suspects->count = kept;
}

void suspects_clear_own_error(Suspects *suspects, Oracle *oracle, const Trial *trial,
                              const Values *actual)
{
    for (TwinKind kind = 0;
         kind < TWIN_COUNT && suspects->count > 0 && !is_hopeless(suspects, trial); kind++) {
        Hearing hearing = {.oracle = oracle, .trial = trial, .kind = kind};
        hear_twin(&hearing, suspects, actual);
        values_free(&hearing.outputs);
    }
}
