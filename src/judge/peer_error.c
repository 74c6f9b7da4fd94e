/*
 * A peer's PyTorch reference, run in its own types, is that peer's standard. Where it cannot keep
 * the bound itself, the bound is not asked of a rewrite.
 */
#include "judge/bound.h"

#include <math.h>

enum { JITTERED_RUNS = 8 };

/* Where the bound sees all terms, PyTorch's blocked sums use much less of it. */
#define TELLING_SHARE 0.25

static bool is_f32_throughout(const Problem *problem)
{
    bool f32 = true;
    for (size_t i = 0; i < problem->argument_count; i++) {
        Type type = problem->arguments[i].type;
        f32 &= !type_is_float(type) || type == TYPE_F32;
    }
    return f32;
}

static void note_errors(Suspects *suspects, const Values *narrow, const Values *expected)
{
    for (size_t i = 0; i < suspects->count; i++) {
        Suspect *suspect = &suspects->items[i];
        double exact = (double)tensor_get(&expected->of[suspect->argument], suspect->index);
        double rounded =
            narrow ? (double)tensor_get(&narrow->of[suspect->argument], suspect->index) : NAN;
        if (isfinite(exact)) {
            double error = isfinite(rounded) ? fabs(rounded - exact) : INFINITY;
            suspect->peer_error = fmax(suspect->peer_error, error);
        }
    }
}

/* False once nothing more can be learnt. A solver that raises has lost every element. */
static bool run_narrow(Suspects *suspects, Twin *twin, const Trial *trial, Values *outputs)
{
    bool ran = twin_evaluate(twin, &trial->inputs, outputs);
    if (ran || twin->raised) {
        note_errors(suspects, ran ? outputs : NULL, &trial->expected);
    }
    return ran;
}

/* One run may be exact by luck, so the worst of several on nearly the same inputs counts. */
static void run_nearby(Suspects *suspects, Oracle *oracle, Trial *trial)
{
    Trial nearby = {0};
    Values outputs = {0};
    bool going = trial_copy(&nearby, trial, &(Error){0});
    for (int run = 0; going && run < JITTERED_RUNS; run++) {
        trial_jitter(&nearby, trial, oracle->problem, USUAL_JITTER, 0);
        going = oracle_probe(oracle, &nearby) &&
                run_narrow(suspects, &oracle->twins[TWIN_NARROWER], &nearby, &outputs);
    }
    values_free(&outputs);
    trial_free(&nearby);
}

/* How one output of the peer's reference compares with the exact one. */
typedef struct {
    double distance; /* as a share of `largest` */
    double largest;
    double roundings;
} Standard;

/* The peer's error stands for one rounding of terms that the bound does not see. */
static double likely_error(const Standard *standard, const Suspect *suspect)
{
    return suspect->peer_error > TELLING_SHARE * suspect->bound
               ? standard->roundings * suspect->peer_error
               : 0;
}

static bool is_allowed(const Standard *standard, const Suspect *suspect)
{
    return suspect->error <= likely_error(standard, suspect) &&
           suspect->error <= MOST_OWN_ERROR * standard->largest;
}

static bool is_beyond_judging(const Standard *standard, const Trial *trial, const Suspect *suspect)
{
    double likely = likely_error(standard, suspect);
    if (trial->family <= FAMILY_SIGNED) {
        return suspect->error <= fmin(likely, OWN_ERROR_MARGIN * suspect->peer_error);
    }
    bool loses_output = standard->distance > MOST_OWN_ERROR && isfinite(standard->distance) &&
                        suspect->error <= OWN_ERROR_MARGIN * standard->distance * standard->largest;
    /* Arithmetic that has no digits left may as well give NaN. */
    bool no_digits = isinf(suspect->error) && standard->largest > 0 && likely >= standard->largest;
    return loses_output || no_digits || suspect->error <= likely;
}

static void sift(Suspects *suspects, const Trial *trial, const Standard *standards, bool by_element)
{
    size_t kept = 0;
    for (size_t i = 0; i < suspects->count; i++) {
        Suspect *suspect = &suspects->items[i];
        const Standard *standard = &standards[suspect->argument];
        suspect->peer_error = by_element ? suspect->peer_error : 0;
        if (is_allowed(standard, suspect)) {
            suspects->held_to_peer = *suspect;
        } else if (is_beyond_judging(standard, trial, suspect)) {
            suspects->unjudged++;
        } else {
            suspects->items[kept++] = *suspect;
        }
    }
    suspects->count = kept;
}

void suspects_clear_peer_error(Suspects *suspects, Oracle *oracle, Trial *trial,
                               const double roundings[MAX_ARGUMENTS])
{
    const Problem *problem = oracle->problem;
    if (suspects->count == 0 || !problem->adapter || !oracle_reference(oracle)->build.python ||
        !oracle_open_twin(oracle, TWIN_NARROWER)) {
        return;
    }
    Values outputs = {0};
    Standard standards[MAX_ARGUMENTS] = {0};
    bool ran = run_narrow(suspects, &oracle->twins[TWIN_NARROWER], trial, &outputs);
    for (size_t i = 0; i < problem->argument_count; i++) {
        const Tensor *expected = &trial->expected.of[i];
        Standard *standard = &standards[i];
        if (expected->data) {
            standard->distance =
                twin_distance(ran ? &outputs.of[i] : expected, expected, &standard->largest);
            standard->roundings = roundings[i];
        }
    }
    values_free(&outputs);
    /* In narrower types PyTorch rounds after every operator, and would excuse real faults. */
    bool by_element = is_f32_throughout(problem);
    if (ran && by_element) {
        run_nearby(suspects, oracle, trial);
    }
    sift(suspects, trial, standards, by_element);
}
