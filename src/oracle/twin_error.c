/*
 * The last stage of the error bound. Jitter misses the rounding of constants, of indices and of
 * what lies inside one operator. A twin has them all, so where it errs an honest kernel may too.
 */
#include "oracle/inquiry.h"

enum { NEARBY_RUNS = 8 };

/* Another formula for the same value is a few roundings further off than the twin. */
#define MARGIN 8.0

/* A twin in a narrow type rounds after every operator, which is as bad as honest code gets. */
#define NARROW_MARGIN 4.0

/* Of the largest output. A formula that errs more has lost its result, and vouches for nothing. */
#define MOST_EXCUSED 0.005

/* Honest orders of summation reach about half of the bound, and PyTorch's blocked sums much less.
 */
#define TELLING_SHARE 0.6
#define BLOCKED_TELLING_SHARE 0.25

/* One twin beside the reference, on the trial in question. */
typedef struct {
    Inquiry *inquiry;
    TwinKind kind;
    Twin *twin;
    Values outputs;
    double *distance; /* for each output, the largest error as a share of the largest output */
    bool overflowed;
} Hearing;

static bool is_narrow(const Inquiry *inquiry, size_t output)
{
    return is_narrow_roundoff(rule_buffer_roundoff(inquiry->problem, output));
}

static double most_excused(const Inquiry *inquiry, size_t output)
{
    return fmax(MOST_EXCUSED, MARGIN * rule_buffer_roundoff(inquiry->problem, output));
}

/* On plain values no twin in C can excuse an error this large, so none is compiled. */
static bool is_hopeless(const Inquiry *inquiry)
{
    const Suspect *worst = suspects_worst(inquiry->suspects);
    size_t output = worst->argument;
    return !routine_is_python(oracle_reference(inquiry->oracle)) &&
           trial_is_plain(inquiry->trial) && isfinite(worst->error) &&
           worst->error > MARGIN * most_excused(inquiry, output) * inquiry->largest_output[output];
}

static void note_distances(Hearing *hearing, const Values *twin, const Values *expected)
{
    for (size_t i = 0; i < expected->count; i++) {
        if (expected->of[i].data) {
            double distance = twin_distance(&twin->of[i], &expected->of[i]);
            hearing->distance[i] = fmax(hearing->distance[i], distance);
        }
    }
}

/* `twin` is NULL if it raised, as a solver may: it has then lost every element. */
static void note_errors(const Hearing *hearing, const Values *twin, const Values *expected)
{
    const Inquiry *inquiry = hearing->inquiry;
    for (size_t i = 0; i < inquiry->suspects->count; i++) {
        Suspect *suspect = &inquiry->suspects->items[i];
        size_t output = suspect->argument;
        double exact = (double)tensor_get(&expected->of[output], suspect->index);
        double rounded = twin ? (double)tensor_get(&twin->of[output], suspect->index) : NAN;
        if (isfinite(exact)) {
            double error = isfinite(rounded) ? fabs(rounded - exact) : INFINITY;
            suspect->twin_error = fmax(suspect->twin_error, error);
        }
    }
}

/* One run may be exact by luck, so the worst of several on nearly the same inputs counts. */
static void run_nearby(const Hearing *hearing)
{
    Inquiry *inquiry = hearing->inquiry;
    Trial *nearby = &inquiry->jittered;
    Values outputs = {0};
    for (int run = 0; run < NEARBY_RUNS; run++) {
        trial_jitter(nearby, inquiry->trial, inquiry->problem, inquiry->jitter.usual, 0);
        if (!oracle_probe(inquiry->oracle, nearby)) {
            break;
        }
        bool ran = twin_evaluate(hearing->twin, &nearby->inputs, &outputs);
        if (ran || hearing->twin->raised) {
            note_errors(hearing, ran ? &outputs : NULL, &nearby->expected);
        }
    }
    values_free(&outputs);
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

/* Typical values show the formula's error where one spike that happens to be exact would not. */
static void try_typical(Hearing *hearing, const Shape *shape, bool counts)
{
    Oracle *oracle = hearing->inquiry->oracle;
    Twin *twin = hearing->twin;
    Random random = random_fork(&(Random){~oracle->sample.generator_seed});
    Trial plain = {0};
    Values outputs = {0};
    if (oracle_draw(oracle, &plain, shape, FAMILY_TYPICAL, ALL_INPUTS, &random) &&
        oracle_expect(oracle, &plain) && twin_evaluate(twin, &plain.inputs, &outputs)) {
        twin->beyond_bound = twin->beyond_bound || strains_bound(oracle, &plain, &outputs);
        if (counts) {
            note_distances(hearing, &outputs, &plain.expected);
        }
    }
    values_free(&outputs);
    trial_free(&plain);
}

/* A rounded constant, such as an angle, errs in every run alike, but its luck varies by place. */
static void look_for_formula_error(Hearing *hearing)
{
    Oracle *oracle = hearing->inquiry->oracle;
    Twin *twin = hearing->twin;
    if (!twin->tried_large && !oracle->hasty) {
        twin->tried_large = true;
        try_typical(hearing, &oracle->large, false);
    }
    if (twin->beyond_bound || !oracle->hasty) {
        try_typical(hearing, &hearing->inquiry->trial->shape, true);
    }
}

static bool matches_wider(const Hearing *hearing, const Suspect *suspect)
{
    const Tensor *actual = &hearing->inquiry->actual->of[suspect->argument];
    if (hearing->kind != TWIN_WIDER || !hearing->outputs.of[suspect->argument].data) {
        return false;
    }
    Number exact = tensor_get(&hearing->outputs.of[suspect->argument], suspect->index);
    Number error = fabsl(tensor_get(actual, suspect->index) - exact);
    return isfinite(error) &&
           error <= suspect->bound + MARGIN * type_info(actual->type)->roundoff * fabsl(exact);
}

/*
 * A standard's error at one element stands for one rounding of terms that the bound did not see.
 * In a narrow type it has all its roundings in it already.
 */
static double allowed_by_element(const Hearing *hearing, const Suspect *suspect)
{
    const Inquiry *inquiry = hearing->inquiry;
    double share = hearing->twin->is_standard ? suspect->twin_error / suspect->bound : 0;
    if (is_narrow(inquiry, suspect->argument)) {
        return share > TELLING_SHARE ? NARROW_MARGIN * suspect->twin_error : 0;
    }
    double roundings = rule_roundings(inquiry->fan_in[suspect->argument], inquiry->trial->coherent);
    return share > BLOCKED_TELLING_SHARE ? roundings * suspect->twin_error : 0;
}

/* The twin's largest error anywhere, if that speaks for all elements. */
static double allowed_by_tensor(const Hearing *hearing, const Suspect *suspect)
{
    const Inquiry *inquiry = hearing->inquiry;
    size_t output = suspect->argument;
    double distance = hearing->distance[output];
    double share = (is_narrow(inquiry, output) ? NARROW_MARGIN : MARGIN) * distance;
    double largest = inquiry->largest_output[output];
    if (distance > most_excused(inquiry, output)) {
        bool lost = hearing->twin->is_standard && !trial_is_plain(inquiry->trial);
        return lost && isfinite(distance) ? share * largest : 0;
    }
    if (!is_signed_output(inquiry->oracle, output)) {
        largest = fmin(largest, fabs(suspect->expected) + suspect->response);
    }
    return hearing->twin->beyond_bound ? share * largest : 0;
}

/*
 * Where the formula's own intermediates overflow, honest code may differ in any element. But a
 * reference may use wider floats so as not to subtract the maximum before an exponential, and a
 * kernel must then do that itself; unless the results are so large that no shift would help.
 */
static bool overflows_honestly(const Hearing *hearing, size_t output)
{
    const Inquiry *inquiry = hearing->inquiry;
    bool enormous = inquiry->largest_output[output] > sqrt((double)type_info(TYPE_F32)->highest);
    return hearing->overflowed && !trial_is_plain(inquiry->trial) &&
           (hearing->twin->is_standard || !hearing->twin->has_exponential || enormous);
}

typedef enum { SUSPECT_STAYS, SUSPECT_RIGHT, SUSPECT_EXCUSED, SUSPECT_UNJUDGED } Ruling;

static Ruling rule_on(const Hearing *hearing, const Suspect *suspect)
{
    const Inquiry *inquiry = hearing->inquiry;
    size_t output = suspect->argument;
    double largest = inquiry->largest_output[output];
    if (matches_wider(hearing, suspect)) {
        return SUSPECT_RIGHT;
    }
    double allowed =
        fmax(allowed_by_element(hearing, suspect), allowed_by_tensor(hearing, suspect));
    if (suspect->error <= allowed) {
        bool as_good = trial_is_plain(inquiry->trial) && isfinite(allowed) &&
                       suspect->error <= suspect->twin_error;
        bool vouched = !hearing->twin->is_standard || as_good ||
                       suspect->error <= most_excused(inquiry, output) * largest;
        if (vouched) {
            return SUSPECT_EXCUSED;
        }
        bool alike =
            !trial_is_plain(inquiry->trial) || suspect->error <= MARGIN * suspect->twin_error;
        return alike ? SUSPECT_UNJUDGED : SUSPECT_STAYS;
    }
    /* Arithmetic that has no digits left may as well give NaN. */
    bool no_digits = isinf(suspect->error) && largest > 0 && allowed >= largest;
    return no_digits || overflows_honestly(hearing, output) ? SUSPECT_UNJUDGED : SUSPECT_STAYS;
}

static void sift(const Hearing *hearing, TwinPowers powers)
{
    Suspects *suspects = hearing->inquiry->suspects;
    size_t kept = 0;
    for (size_t i = 0; i < suspects->count; i++) {
        const Suspect *suspect = &suspects->items[i];
        Ruling ruling = rule_on(hearing, suspect);
        if (ruling == SUSPECT_UNJUDGED && powers == TWINS_EXCUSE_OR_VOID) {
            suspects->unjudged++;
        } else if (ruling == SUSPECT_EXCUSED) {
            if (suspect->error > suspects->like_twin.error) {
                suspects->like_twin = *suspect;
            }
        } else if (ruling != SUSPECT_RIGHT) {
            suspects->items[kept++] = *suspect;
        }
    }
    suspects->count = kept;
}

static void hear_twin(Hearing *hearing, TwinPowers powers)
{
    const Trial *trial = hearing->inquiry->trial;
    bool ran = twin_evaluate(hearing->twin, &trial->inputs, &hearing->outputs);
    if (!ran && !hearing->twin->raised) {
        return;
    }
    if (hearing->twin->is_standard) {
        note_errors(hearing, ran ? &hearing->outputs : NULL, &trial->expected);
    }
    if (ran) {
        hearing->overflowed = hearing->kind == TWIN_NARROWER &&
                              values_have_nonfinite(&hearing->outputs) &&
                              !values_have_nonfinite(&trial->expected);
        note_distances(hearing, &hearing->outputs, &trial->expected);
        look_for_formula_error(hearing);
    }
    sift(hearing, TWINS_EXCUSE);
    if (powers == TWINS_EXCUSE_OR_VOID && hearing->inquiry->suspects->count > 0) {
        if (ran && hearing->twin->is_standard) {
            run_nearby(hearing);
        }
        sift(hearing, powers);
    }
}

void clear_by_twins(Inquiry *inquiry, TwinPowers powers)
{
    for (TwinKind kind = 0; kind < TWIN_COUNT; kind++) {
        if (inquiry->suspects->count > 0 && !is_hopeless(inquiry) &&
            oracle_open_twin(inquiry->oracle, kind)) {
            Hearing hearing = {
                .inquiry = inquiry,
                .kind = kind,
                .twin = &inquiry->oracle->twins[kind],
                .distance = ARENA_NEW(&inquiry->arena, double, inquiry->problem->argument_count)};
            hear_twin(&hearing, powers);
            values_free(&hearing.outputs);
        }
    }
}
